"""NumPy's ufuncs, with all their methods."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...array.distarray import NUMBERS, DistArray
from ...devices.selection import is_gpu_array
from ...dispatch.arguments import stacked, unsupported
from ...layout.layout import Layout
from ...ops.elementwise.ufuncs import ufunc_operation
from ..declaring import takes_automatic
from ..indexing.put import ufunc_at
from ..linalg.products.gufuncs import matmul, matvec, vecdot, vecmat
from .ufunc_methods import ufunc_accumulate, ufunc_outer, ufunc_reduce, ufunc_reduceat

_METHODS: dict[str, Callable[..., Any]] = {
    "reduce": ufunc_reduce,
    "accumulate": ufunc_accumulate,
    "reduceat": ufunc_reduceat,
}
_GUFUNCS = {getattr(np, f.__name__, None): f for f in (matmul, matvec, vecdot, vecmat)}
FAMILIAR = NUMBERS | {DistArray, np.ndarray}
"""The types of operands that are known not to override ufuncs and operators."""


class Ufunc:
    """A NumPy ufunc that also takes ``layout=``. Collective.

    An operand moves only where its layout differs from the result's.
    """

    nin: int
    nout: int
    nargs: int
    identity: Any
    signature: str | None

    def __init__(self, ufunc: np.ufunc) -> None:
        self.__wrapped__: Any = ufunc
        self.__name__ = ufunc.__name__

    def __call__(self, *args: Any, layout: Layout | None = None, **options: Any) -> DistArray:
        if layout is not None:
            return self._distributed(*args, layout=layout, **options)
        ufunc = self.__wrapped__
        return ufunc(*map(stacked, args[: ufunc.nin]), *args[ufunc.nin :], **options)

    @takes_automatic
    def _distributed(self, *args: Any, layout: Layout | None = None, **options: Any) -> DistArray:
        """The call with a `DistArray` for its result, even if all operands are plain."""
        ufunc = self.__wrapped__
        args = (*map(stacked, args[: ufunc.nin]), *args[ufunc.nin :])
        if not ufunc.nin <= len(args) <= ufunc.nargs or (args[ufunc.nin :] and "out" in options):
            return ufunc(*args, **options)  # for NumPy's own message
        out = options.pop("out", None) if len(args) == ufunc.nin else args[ufunc.nin :]
        outs = out if isinstance(out, tuple) else (out,)
        options["out"] = outs + (None,) * (ufunc.nout - len(outs))
        return apply_ufunc(ufunc, args[: ufunc.nin], options | {"layout": layout})

    def reduce(
        self,
        array: Any,
        axis: int | tuple[int, ...] | None = 0,
        dtype: DTypeLike | None = None,
        out: Any = None,
        keepdims: bool = False,
        *args: Any,
        **options: Any,
    ) -> DistArray:
        """Combine the elements along an axis. Collective, as `sum`."""
        (out,) = out if type(out) is tuple else (out,)  # which NumPy takes only by keyword
        return self.__wrapped__.reduce(stacked(array), axis, dtype, out, keepdims, *args, **options)

    def accumulate(
        self, array: Any, axis: int = 0, dtype: DTypeLike | None = None, out: Any = None
    ) -> DistArray:
        """The running results along an axis. Collective, as `cumsum`."""
        return self.__wrapped__.accumulate(stacked(array), axis, dtype, out=out)

    def reduceat(
        self,
        array: Any,
        indices: Any,
        axis: int = 0,
        dtype: DTypeLike | None = None,
        out: Any = None,
    ) -> DistArray:
        """Combine the slices between indices. Collective: a `take` and a `ufunc.at`."""
        return self.__wrapped__.reduceat(stacked(array), indices, axis, dtype, out=out)

    def outer(self, a: Any, b: Any, /, **options: Any) -> DistArray:
        """The ufunc of each element of `a` with each of `b`. Collective, as a call."""
        return self.__wrapped__.outer(a, b, **options)

    def at(self, a: Any, indices: Any, /, *b: Any) -> None:
        """Apply the ufunc in place, once for each index, duplicates included. Collective."""
        self.__wrapped__.at(a, indices, *b)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "__wrapped__"), name)

    def __repr__(self) -> str:
        return f"<mpiarray ufunc {self.__name__!r}>"


def has_own_ufuncs(value: Any) -> bool:
    """Whether `value` is another library's array, which NumPy's protocol gives its turn."""
    kind = type(value)
    handler = getattr(kind, "__array_ufunc__", np.ndarray.__array_ufunc__)
    return not (kind is DistArray or handler is np.ndarray.__array_ufunc__ or is_gpu_array(value))


def array_ufunc(
    ufunc: np.ufunc, method: str, inputs: Sequence[Any], options: dict[str, Any]
) -> Any:
    """`__array_ufunc__` for explicit arrays."""
    operands = (*inputs, *options.get("out", ()))
    if not FAMILIAR.issuperset(map(type, operands)) and any(map(has_own_ufuncs, operands)):
        return NotImplemented
    if method == "__call__":
        return apply_ufunc(ufunc, inputs, options)
    if method == "at":
        return ufunc_at(ufunc, *inputs)
    if method == "outer":
        return ufunc_outer(ufunc, *inputs, **options)
    (options["out"],) = options.pop("out", (None,))
    return _METHODS[method](ufunc, *inputs, **options)


def apply_ufunc(ufunc: np.ufunc, inputs: Sequence[Any], options: Mapping[str, Any]) -> Any:
    """Call `ufunc`. `options` are its keywords and `layout`, with `out` a tuple if given."""
    if ufunc.signature is None:
        return ufunc_operation(ufunc)(*inputs, **options)
    if ufunc not in _GUFUNCS:
        raise unsupported(ufunc.__name__)
    (out,) = options.get("out") or (None,)
    return _GUFUNCS[ufunc](*inputs, **{**options, "out": out})
