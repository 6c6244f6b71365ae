"""What a fused function gets for an array: it notes elementwise work, and refuses the rest."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from ...core.array import Access, DistArray
from ...devices.base import DType, host_array
from ...devices.program import Basic
from ...devices.selection import is_gpu_array
from ...layout.region import Shape
from ..dispatch import plain
from ..operands import SCALARS
from ..operators import power_shortcut
from .graph import Value, applied, cast, operand

FUNCTIONS: dict[Any, Callable[..., Any]] = {}
"""Those of NumPy's that are elementwise but no ufuncs, in terms of tracers."""


def refuse(what: str, remedy: str = "do that outside, and pass its result in") -> NoReturn:
    raise TypeError(f"fuse takes elementwise functions only, and cannot fuse {what}; {remedy}")


class Tracer(NDArrayOperatorsMixin):
    """Like an array, it changes under ``+=`` for everyone who holds it."""

    __slots__ = ("is_frozen", "value")

    def __init__(self, value: Value, is_frozen: bool = False) -> None:
        self.value, self.is_frozen = value, is_frozen

    @property
    def dtype(self) -> DType:
        return self.value.dtype

    @property
    def shape(self) -> Shape:
        return self.value.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def real(self) -> "Tracer":
        return self._component(Basic.REAL) if self.dtype.kind == "c" else self

    @property
    def imag(self) -> Any:
        return self._component(Basic.IMAG) if self.dtype.kind == "c" else np.zeros_like(self)

    def _component(self, kind: Basic) -> "Tracer":
        self.is_frozen = True  # NumPy's would be a view, and follow a change
        dtype = np.empty(0, self.dtype).real.dtype
        return Tracer(applied(kind, [self.value], [dtype])[0], is_frozen=True)

    def astype(self, dtype: DTypeLike, *args: Any, **options: Any) -> "Tracer":
        sample = np.empty(0, self.dtype)
        converted = sample.astype(dtype, *args, **options)
        return self if converted is sample else Tracer(cast(self.value, converted.dtype))

    def copy(self, order: str = "K") -> "Tracer":
        return Tracer(self.value)

    def conj(self) -> Any:
        return np.conjugate(self) if self.dtype.kind == "c" else self

    conjugate = conj

    def clip(self, min: Any = None, max: Any = None, out: Any = None) -> Any:
        return np.clip(self, min, max, out)

    def round(self, decimals: int = 0) -> Any:
        return np.round(self, decimals)

    def __pow__(self, exponent: Any) -> Any:
        shortcut = power_shortcut(self.dtype, exponent)
        return shortcut(self) if shortcut else np.power(self, exponent)

    def __ipow__(self, exponent: Any) -> Any:
        self.store((self**exponent).value, True, "same_kind")
        return self

    def __setitem__(self, key: Any, values: Any) -> None:
        is_mask = isinstance(key, Tracer) and key.dtype == bool and key.shape == self.shape
        if not (key is ... or (is_mask and not np.ndim(values))):
            refuse("this assignment", "use np.where")
        values = plain(values)
        values = np.array(values, self.dtype)[()] if isinstance(values, SCALARS) else values
        self.store(cast(value_of(values), self.dtype), True if key is ... else key, "unsafe")

    def store(self, value: Value, where: Any, casting: Any) -> None:
        if self.is_frozen:
            refuse("a change to an argument, or to an array with a view", "return a new array")
        if not np.can_cast(value.dtype, self.dtype, casting):
            raise TypeError(f"cannot cast {value.dtype} to {self.dtype} by the rule {casting!r}")
        value = value if value.dtype == self.dtype else cast(value, self.dtype)
        if where is not True:
            value = np.where(where, Tracer(value), self).value  # type: ignore[attr-defined]
        if np.broadcast_shapes(value.shape, self.shape) != self.shape:
            raise ValueError(f"an output of shape {self.shape} cannot take shape {value.shape}")
        self.value = value._replace(shape=self.shape)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or ufunc.signature is not None:
            refuse(f"{ufunc.__name__}{f'.{method}' * (method != '__call__')}")
        outs, where = options.pop("out", (None,) * ufunc.nout), options.pop("where", True)
        if not all(type(out) is Tracer or (out is None and where is True) for out in outs):
            refuse("this out= or where=", "return the result, and give out= to the fused function")
        with np.errstate(all=None if where is True else "ignore"):  # it runs on all elements
            values = _called(ufunc, list(map(value_of, inputs)), options)
        for out, value in zip(outs, values, strict=True):
            if out is not None:
                out.store(value, where, options.get("casting", "same_kind"))
        results = [Tracer(v) if out is None else out for out, v in zip(outs, values, strict=True)]
        return results[0] if ufunc.nout == 1 else tuple(results)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function not in FUNCTIONS:
            refuse(f"{function.__module__}.{function.__name__}")
        return FUNCTIONS[function](*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(DistArray, name):
            raise AttributeError(f"an array in a fused function has no attribute {name!r}")
        refuse(f"the array's {name}")

    def __getitem__(self, key: Any) -> NoReturn:
        refuse("indexing", "pass each slice as an argument")

    def __iter__(self) -> NoReturn:
        refuse("a loop over an array")

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __bool__(self) -> NoReturn:
        refuse("a branch on an array's values", "use np.where")

    def _refuse_conversion(self, *args: Any, **kwargs: Any) -> NoReturn:
        refuse("a call that needs the array's values, or indexes with it", "use NumPy's ufuncs")

    __array__ = __float__ = __int__ = __complex__ = __index__ = _refuse_conversion

    def __repr__(self) -> str:
        return f"<traced {self.dtype} array of shape {self.shape}>"


def value_of(argument: Any) -> Any:
    """A `Value`, or a scalar as it is."""
    if type(argument) is Tracer:
        return argument.value
    argument = plain(argument)
    if isinstance(argument, SCALARS):
        return argument
    if isinstance(argument, DistArray):
        if argument._access is not Access.SCALAR:
            raise TypeError(f"a fused function must get {argument!r} as one of its arguments")
        return operand(argument)
    if is_gpu_array(argument):
        return operand(argument.copy())
    array = host_array(argument)
    # The steps run later, and by then the function may have changed an array of its own.
    return operand(array.copy() if array.flags.writeable else array) if array.ndim else array[()]


def sample_of(value: Any) -> Any:
    return np.empty(0, value.dtype) if type(value) is Value else value


def _called(ufunc: np.ufunc, arguments: Sequence[Any], options: Mapping[str, Any]) -> list[Value]:
    results = ufunc(*map(sample_of, arguments), **options)
    dtypes = [np.asarray(result).dtype for result in (results if ufunc.nout > 1 else (results,))]
    kept = {name: options[name] for name in ("dtype", "signature", "casting") if name in options}
    return applied(ufunc, arguments, dtypes, kept)
