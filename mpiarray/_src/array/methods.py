"""The methods of `DistArray`, as type checkers see them.

Their bodies and docstrings are in `methods/`, above the functions that they call.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from types import ModuleType
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ..layout.layout import Layout
from ..layout.region import ShapeLike

if TYPE_CHECKING:
    from ...typing import Flat, Window
    from .distarray import DistArray

Axes = int | tuple[int, ...] | None


class Methods:
    __slots__ = ()

    if TYPE_CHECKING:

        @property
        def flat(self) -> Flat: ...
        @flat.setter
        def flat(self, values: ArrayLike) -> None: ...
        @property
        def T(self) -> DistArray: ...
        @property
        def mT(self) -> DistArray: ...
        @property
        def real(self) -> DistArray: ...
        @real.setter
        def real(self, value: ArrayLike) -> None: ...
        @property
        def imag(self) -> DistArray: ...
        @imag.setter
        def imag(self, value: ArrayLike) -> None: ...
        def _set_shape(self, shape: ShapeLike) -> None: ...
        def _value(self) -> Any: ...

        def redistribute(self, layout: Layout, out: DistArray | None = None) -> DistArray: ...
        def rebalance(self) -> DistArray: ...
        @overload
        def to_numpy(self, root: None = None) -> NDArray[Any]: ...
        @overload
        def to_numpy(self, root: int) -> NDArray[Any] | Any: ...  # None, except on `root`
        def to_numpy(self, root: int | None = None) -> Any: ...
        def to_device(self, device: str, /, *, stream: None = None) -> DistArray: ...
        def window(self) -> AbstractContextManager[Window]: ...

        def copy(self, order: str = "C") -> DistArray: ...
        def astype(
            self, dtype: DTypeLike, order: str = "K", casting: str = "unsafe", subok: bool = True,
            copy: bool = True,
        ) -> DistArray: ...  # fmt: skip
        def view(self, dtype: DTypeLike | None = None, type: Any = None) -> DistArray: ...
        def byteswap(self, inplace: bool = False) -> DistArray: ...
        def getfield(self, dtype: DTypeLike, offset: int = 0) -> DistArray: ...
        def setfield(self, val: ArrayLike, dtype: DTypeLike, offset: int = 0) -> None: ...
        def setflags(self, write: Any = None, align: Any = None, uic: Any = None) -> None: ...
        def fill(self, value: Any) -> None: ...
        def item(self, *index: Any) -> Any: ...
        def tolist(self) -> Any: ...
        def tobytes(self, order: str | None = "C") -> bytes: ...
        def tofile(self, fid: Any, /, sep: str = "", format: str = "") -> None: ...
        def dump(self, file: Any) -> None: ...
        def dumps(self) -> bytes: ...

        def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> DistArray: ...
        def resize(self, *new_shape: ShapeLike, refcheck: bool = True) -> None: ...
        def ravel(self, order: str = "C", *, layout: Layout | None = None) -> DistArray: ...
        def flatten(self, order: str = "C") -> DistArray: ...
        def transpose(self, *axes: ShapeLike | None) -> DistArray: ...
        def squeeze(self, axis: Axes = None) -> DistArray: ...
        def swapaxes(self, axis1: int, axis2: int) -> DistArray: ...
        def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> DistArray: ...
        def repeat(
            self, repeats: ArrayLike, axis: int | None = None, *, layout: Layout | None = None
        ) -> DistArray: ...

        def take(
            self, indices: ArrayLike, axis: int | None = None, out: Any = None, mode: str = "raise",
            *, layout: Layout | None = None,
        ) -> DistArray: ...  # fmt: skip
        def put(self, ind: ArrayLike, v: ArrayLike, mode: str = "raise") -> None: ...
        def choose(
            self, choices: ArrayLike, *more: ArrayLike, out: Any = None, mode: str = "raise"
        ) -> DistArray: ...
        def compress(
            self, condition: ArrayLike, axis: int | None = None, out: Any = None
        ) -> DistArray: ...
        def nonzero(self) -> tuple[DistArray, ...]: ...
        def searchsorted(
            self, v: ArrayLike, side: str = "left", sorter: ArrayLike | None = None,
            *, layout: Layout | None = None,
        ) -> DistArray: ...  # fmt: skip
        def sort(
            self, axis: int = -1, kind: str | None = None, order: Any = None,
            *, stable: bool | None = None, descending: bool = False, layout: Layout | None = None,
        ) -> None: ...  # fmt: skip
        def argsort(
            self, axis: int | None = -1, kind: str | None = None, order: Any = None,
            *, stable: bool | None = None, descending: bool = False, layout: Layout | None = None,
        ) -> DistArray: ...  # fmt: skip
        def partition(
            self, kth: ArrayLike, axis: int = -1, kind: str = "introselect", order: Any = None,
            *, layout: Layout | None = None,
        ) -> None: ...  # fmt: skip
        def argpartition(
            self, kth: ArrayLike, axis: int | None = -1, kind: str = "introselect",
            order: Any = None, *, layout: Layout | None = None,
        ) -> DistArray: ...  # fmt: skip

        def conj(self) -> DistArray: ...
        def clip(
            self, min: ArrayLike | None = None, max: ArrayLike | None = None, out: Any = None,
            **kwargs: Any,  # those of a ufunc
        ) -> DistArray: ...  # fmt: skip
        def round(
            self, decimals: int = 0, out: Any = None, *, layout: Layout | None = None
        ) -> DistArray: ...
        def dot(
            self, b: ArrayLike, out: Any = None, *, layout: Layout | None = None
        ) -> DistArray: ...
        def trace(
            self, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike | None = None,
            out: Any = None, *, layout: Layout | None = None,
        ) -> DistArray: ...  # fmt: skip
        def sum(
            self, axis: Axes = None, dtype: DTypeLike | None = None, out: Any = None,
            keepdims: bool = False, initial: Any = None, where: ArrayLike = True,
            *, layout: Layout | None = None, reproducible: bool = False,
        ) -> DistArray: ...  # fmt: skip
        def prod(
            self, axis: Axes = None, dtype: DTypeLike | None = None, out: Any = None,
            keepdims: bool = False, initial: Any = None, where: ArrayLike = True,
            *, layout: Layout | None = None,
        ) -> DistArray: ...  # fmt: skip
        def mean(
            self, axis: Axes = None, dtype: DTypeLike | None = None, out: Any = None,
            keepdims: bool = False,
            *, where: ArrayLike = True, layout: Layout | None = None, reproducible: bool = False,
        ) -> DistArray: ...  # fmt: skip
        def var(
            self, axis: Axes = None, dtype: DTypeLike | None = None, out: Any = None,
            ddof: float = 0, keepdims: bool = False, *, where: ArrayLike = True,
            mean: ArrayLike | None = None, correction: float | None = None,
            layout: Layout | None = None,
        ) -> DistArray: ...  # fmt: skip
        def min(
            self, axis: Axes = None, out: Any = None, keepdims: bool = False, initial: Any = None,
            where: ArrayLike = True, *, layout: Layout | None = None,
        ) -> DistArray: ...  # fmt: skip
        def any(
            self, axis: Axes = None, out: Any = None, keepdims: bool = False,
            *, where: ArrayLike = True, layout: Layout | None = None,
        ) -> DistArray: ...  # fmt: skip
        def argmin(
            self, axis: int | None = None, out: Any = None,
            *, keepdims: bool = False, layout: Layout | None = None,
        ) -> DistArray: ...  # fmt: skip
        def cumsum(
            self, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None,
            *, layout: Layout | None = None,
        ) -> DistArray: ...  # fmt: skip

        conjugate = conj
        std = var
        max = min
        all = any
        argmax = argmin
        cumprod = cumsum

        def __getitem__(self, key: Any) -> DistArray: ...
        def __setitem__(self, key: Any, value: Any) -> None: ...
        def __iter__(self) -> Iterator[DistArray]: ...
        def __contains__(self, value: Any) -> bool: ...
        def __copy__(self) -> DistArray: ...
        def __deepcopy__(self, memo: object) -> DistArray: ...
        def __array__(
            self, dtype: DTypeLike | None = None, copy: bool | None = None
        ) -> NDArray[Any]: ...
        def __array_ufunc__(
            self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any
        ) -> Any: ...
        def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any: ...
        def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType: ...
        def __dlpack__(
            self, /, *, stream: Any = None, max_version: Any = None, dl_device: Any = None,
            copy: bool | None = None,
        ) -> Any: ...  # fmt: skip
        def __dlpack_device__(self) -> tuple[int, int]: ...
        def __bytes__(self) -> bytes: ...
        def __hash__(self) -> int: ...
        def __bool__(self) -> bool: ...
        def __int__(self) -> int: ...
        def __float__(self) -> float: ...
        def __complex__(self) -> complex: ...
        def __round__(self, ndigits: int | None = None) -> Any: ...
        def __neg__(self) -> DistArray: ...
        def __add__(self, other: Any) -> DistArray: ...
        def __eq__(self, other: Any) -> DistArray: ...  # type: ignore[override]
        def __ne__(self, other: Any) -> DistArray: ...  # type: ignore[override]
        def __divmod__(self, other: Any) -> tuple[DistArray, DistArray]: ...

        __index__ = __trunc__ = __int__
        __pos__ = __abs__ = __invert__ = __neg__
        __lt__ = __le__ = __gt__ = __ge__ = __radd__ = __iadd__ = __add__
        __sub__ = __rsub__ = __isub__ = __mul__ = __rmul__ = __imul__ = __add__
        __truediv__ = __rtruediv__ = __itruediv__ = __mod__ = __rmod__ = __imod__ = __add__
        __floordiv__ = __rfloordiv__ = __ifloordiv__ = __pow__ = __rpow__ = __ipow__ = __add__
        __matmul__ = __rmatmul__ = __imatmul__ = __and__ = __rand__ = __iand__ = __add__
        __lshift__ = __rlshift__ = __ilshift__ = __rshift__ = __rrshift__ = __irshift__ = __add__
        __or__ = __ror__ = __ior__ = __xor__ = __rxor__ = __ixor__ = __add__
        __rdivmod__ = __divmod__
