"""What a fused function gets for an array: it notes elementwise work, and refuses the rest."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from ...array.distarray import Access, DistArray
from ...automatic.shortcuts import unwrap_small
from ...compiler import expressions
from ...compiler.expressions import Apply, Expression, current_errors, stretched
from ...compiler.program import Basic
from ...devices.base import DType, host_array
from ...devices.selection import is_gpu_array
from ...dispatch.arguments import SCALARS, is_scalar, unwrap_scalars
from ...layout.region import Shape
from ...numpy.declaring import StandIn
from ...numpy.elementwise.operators import power_shortcut
from .graph import operand

FUNCTIONS: dict[Any, Callable[..., Any]] = {}
"""Those of NumPy's that are elementwise but no ufuncs, in terms of tracers."""

_IN_PLACE = "add sub mul truediv floordiv mod pow lshift rshift and or xor"


def refuse(what: str, remedy: str = "do that outside, and pass its result in") -> NoReturn:
    raise TypeError(f"fuse takes only basic elementwise steps, and cannot fuse {what}; {remedy}")


class Tracer(NDArrayOperatorsMixin, StandIn):
    """Like an array, it changes under ``+=`` for everyone who holds it. A scalar is rebound."""

    __slots__ = ("_value", "access")

    def __init__(self, value: Expression, access: Access = Access.WRITABLE) -> None:
        self._value, self.access = value, access

    @property
    def value(self) -> Expression:
        return self._value

    @property
    def dtype(self) -> DType:
        return self.value.dtype

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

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
        return _Component(self, Basic.REAL) if self.dtype.kind == "c" else self

    @real.setter
    def real(self, values: Any) -> None:
        refuse("an assignment to .real", "compute a new complex array")

    @property
    def imag(self) -> Any:
        return _Component(self, Basic.IMAG) if self.dtype.kind == "c" else np.zeros_like(self)

    @imag.setter
    def imag(self, values: Any) -> None:
        refuse("an assignment to .imag", "compute a new complex array")

    def astype(self, dtype: DTypeLike, *args: Any, **options: Any) -> "Tracer":
        sample = np.empty(0, self.dtype)
        converted = sample.astype(dtype, *args, **options)
        return self if converted is sample else Tracer(cast(self.value, converted.dtype))

    def copy(self, order: str = "K") -> "Tracer":
        return Tracer(self.value)

    def __copy__(self, memo: Any = None) -> "Tracer":
        return self.copy()

    __deepcopy__ = __copy__

    def fill(self, value: Any) -> None:
        self[...] = value

    def conj(self) -> Any:
        return np.conjugate(self) if self.dtype.kind == "c" else self

    conjugate = conj

    def clip(self, min: Any = None, max: Any = None, out: Any = None, **options: Any) -> Any:
        return np.clip(self, min, max, out, **options)

    def round(self, decimals: int = 0, out: Any = None) -> Any:
        return np.round(self, decimals, out)

    def __pow__(self, exponent: Any) -> Any:
        shortcut = self.access is not Access.SCALAR and power_shortcut(self.dtype, exponent)
        return shortcut(self) if shortcut else np.power(self, exponent)

    def __ipow__(self, exponent: Any) -> Any:
        self.store((self**exponent).value, True, "same_kind")
        return self

    def __setitem__(self, key: Any, values: Any) -> None:
        is_mask = isinstance(key, Tracer) and key.dtype == bool and key.shape == self.shape
        if not (self._is_all(key) or (is_mask and not np.ndim(values))):
            refuse("this assignment", "use np.where")
        values = unwrap_scalars(values)
        values = np.array(values, self.dtype)[()] if isinstance(values, SCALARS) else values
        self.store(cast(value_of(values), self.dtype), key if is_mask else True, "unsafe")

    def _is_all(self, key: Any) -> bool:
        return key is ... or (type(key) is slice and key == slice(None) and self.ndim > 0)

    def store(self, value: Expression, where: Any, casting: Any) -> None:
        if self.access is not Access.WRITABLE:
            refuse("a change to an argument, a scalar, .real or .imag", "compute a new array")
        if not np.can_cast(value.dtype, self.dtype, casting):
            raise TypeError(f"cannot cast {value.dtype} to {self.dtype} by the rule {casting!r}")
        value = value if value.dtype == self.dtype else cast(value, self.dtype)
        if where is not True:
            value = np.where(where, Tracer(value), self).value  # type: ignore[attr-defined]
        if np.broadcast_shapes(value.shape, self.shape) != self.shape:
            raise ValueError(f"an output of shape {self.shape} cannot take shape {value.shape}")
        self._value = stretched(value, self.shape)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or ufunc.signature is not None:
            refuse(f"{ufunc.__name__}{f'.{method}' * (method != '__call__')}")
        outs, where = options.pop("out", (None,) * ufunc.nout), options.pop("where", True)
        if not all(isinstance(out, Tracer) or (out is None and where is True) for out in outs):
            refuse("this out= or where=", "return the result, and give out= to the fused function")
        if ufunc is np.power and where is not True:
            inputs = inputs[0], _masked_exponent(inputs[1], where)
        with np.errstate(all=None if where is True else "ignore"):  # it runs on all elements
            values = _called(ufunc, list(map(value_of, inputs)), options)
        for out, value in zip(outs, values, strict=True):
            if out is not None:
                out.store(value, where, options.get("casting", "same_kind"))
        access = Access.WRITABLE if values[0].shape else Access.SCALAR
        results = [Tracer(v, access) if t is None else t for t, v in zip(outs, values, strict=True)]
        return results[0] if ufunc.nout == 1 else tuple(results)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function not in FUNCTIONS:
            refuse(f"{function.__module__}.{function.__name__}")
        return FUNCTIONS[function](*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(DistArray, name):
            raise AttributeError(f"an array in a fused function has no attribute {name!r}")
        refuse(f"the array's {name}")

    def __getitem__(self, key: Any) -> "Tracer":
        if self._is_all(key):
            return self.copy() if self.access is Access.SCALAR else self
        if isinstance(key, Tracer) and key.dtype == bool:
            refuse("indexing with a mask", "use np.where")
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


def _rebinding_scalars(in_place: Callable[..., Any]) -> Callable[..., Any]:
    return lambda t, other: NotImplemented if t.access is Access.SCALAR else in_place(t, other)


for _name in _IN_PLACE.split():
    setattr(Tracer, f"__i{_name}__", _rebinding_scalars(getattr(Tracer, f"__i{_name}__")))


class _Component(Tracer):
    """Like NumPy's view, it follows a change to the complex array."""

    __slots__ = ("_kind", "_whole")

    def __init__(self, whole: Tracer, kind: Basic) -> None:
        self._whole, self._kind = whole, kind
        access = Access.SCALAR if whole.access is Access.SCALAR else Access.READ_ONLY
        super().__init__(self._taken(), access)

    @property
    def value(self) -> Expression:
        if self._value.arguments[0] is not self._whole.value:
            self._value = self._taken()
        return self._value

    def _taken(self) -> Expression:
        dtype = np.empty(0, self._whole.dtype).real.dtype
        return Apply(self._kind, [self._whole.value], (dtype,))


def value_of(argument: Any) -> Any:
    """An expression, or a scalar as it is."""
    if isinstance(argument, Tracer):
        return argument.value
    argument = unwrap_small(unwrap_scalars(argument))
    if isinstance(argument, SCALARS):
        return argument
    if isinstance(argument, DistArray):
        if not is_scalar(argument):
            raise TypeError(
                f"a fused function must get {argument!r} as one of its arguments; "
                "to make an array inside, use zeros_like, or a list for a small table"
            )
        return operand(argument)
    if is_gpu_array(argument):
        return operand(argument.copy())
    array = host_array(argument)
    # The steps run later, and by then the function may have changed an array of its own.
    return operand(array.copy() if array.flags.writeable else array) if array.ndim else array[()]


def cast(value: Any, dtype: DType) -> Expression:
    """Of what `value_of` gives. A number is cast as freely as an array."""
    number = value if isinstance(value, Expression) else np.asarray(value).astype(dtype)
    return expressions.cast(number, dtype, current_errors())


def sample_of(value: Any) -> Any:
    return np.empty(0, value.dtype) if isinstance(value, Expression) else value


def _masked_exponent(exponent: Any, where: Any) -> Any:
    """A negative integer would raise, and only on the ranks that hold one."""
    is_signed_array = np.ndim(exponent) and value_of(exponent).dtype.kind == "i"
    return np.where(where, exponent, 0) if is_signed_array else exponent


def _called(
    ufunc: np.ufunc, arguments: Sequence[Any], options: Mapping[str, Any]
) -> list[Expression]:
    ufunc(*map(sample_of, arguments), **options)  # for NumPy's own errors
    return expressions.apply(ufunc, arguments, current_errors(), options)
