"""NumPy's elementwise functions that are no ufuncs, on tracers."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...array.distarray import Access
from ...compiler import expressions
from ...compiler.expressions import Expression, current_errors, stretched
from ...dispatch.arguments import placeholder_like, unwrap_scalars
from ...numpy.elementwise import functions as pointwise
from ...numpy.elementwise.comparing import are_close
from ...numpy.numerical import curves
from .tracer import FUNCTIONS, Tracer, cast, refuse, sample_of, value_of


def _where(condition: Any, *choices: Any) -> Tracer:
    if len(choices) != 2:
        refuse("np.where without x and y")
    condition, *values = map(value_of, (condition, *choices))
    dtype = np.where([], *map(sample_of, values)).dtype
    first, second = (
        v if isinstance(v, Expression) else np.where(True, v, np.zeros((), dtype)) for v in values
    )
    return Tracer(expressions.where(condition, first, second, dtype, current_errors()))


def _select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Any:
    samples = ([sample_of(value_of(v)) for v in values] for values in (condlist, choicelist))
    dtype = np.select(*samples, sample_of(value_of(default))).dtype  # type: ignore[call-overload]
    result = Tracer(cast(value_of(default), dtype))
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = _where(condition, Tracer(cast(value_of(choice), dtype)), result)
    return result


def _clip(a: Any, *args: Any, **kwargs: Any) -> Any:
    traced = a if isinstance(a, Tracer) else Tracer(cast(value_of(a), np.asarray(a).dtype))
    return inspect.unwrap(pointwise.clip)(traced, *args, **kwargs)


def _copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    if not isinstance(dst, Tracer):
        refuse("a copy to a plain array", "use np.where")
    value = value_of(src)
    np.copyto(sample_of(dst.value), sample_of(value), casting)
    dst.store(cast(value, dst.dtype), where, casting)


def _full_like(
    a: Tracer, fill_value: Any, dtype: DTypeLike | None = None, order: str = "K"
) -> Tracer:
    fill = value_of(fill_value)
    element = np.full_like(
        np.empty((), a.dtype), 0 if isinstance(fill, Expression) else fill, dtype
    )
    result = Tracer(stretched(cast(element, element.dtype), a.shape))
    if isinstance(fill, Expression):
        result.store(fill, True, "unsafe")
    return result


def _filling(number: int) -> Callable[..., Tracer]:
    return lambda a, *args, **kwargs: _full_like(a, number, *args, **kwargs)


def _array(
    a: Tracer, dtype: DTypeLike | None = None, order: str | None = None, *, copy: bool | None = None
) -> Tracer:
    is_copy = bool(copy) or a.access is Access.SCALAR
    return a.astype(a.dtype if dtype is None else dtype, copy=is_copy)


def _round(a: Tracer, decimals: int = 0, out: Any = None) -> Any:
    if a.dtype.kind == "c" and decimals:
        refuse("np.round of complex numbers to decimals")
    result = inspect.unwrap(pointwise.round)(a, decimals)
    if out is not None:
        _copyto(out, result)
    return result if out is None else out


def _isclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False) -> Any:
    b = np.asarray(b) if type(b) in (list, tuple) else float(b) if isinstance(b, int) else b
    b = b.astype(np.result_type(b, 1.0), copy=False) if hasattr(b, "astype") else b
    return are_close(np, a, b, rtol, atol, equal_nan)


def _polyval(p: Any, x: Any) -> Any:
    coefficients = p if hasattr(p, "dtype") else np.asarray(unwrap_scalars(p))
    return inspect.unwrap(curves.polyval)(coefficients, x)


def _nan_to_num(
    x: Tracer, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Tracer:
    if not copy and x.access is not Access.SCALAR:
        x[...] = _nan_to_num(x, True, nan, posinf, neginf)
        return x
    if x.dtype.kind == "c":
        refuse("np.nan_to_num of complex numbers")
    if x.dtype.kind != "f":
        return x.copy()
    specials = np.array([np.nan, np.inf, -np.inf], x.dtype)
    numbers = np.nan_to_num(specials, nan=nan, posinf=posinf, neginf=neginf)
    return _select([x != x, x == np.inf, x == -np.inf], list(numbers), x)


def _on_stand_ins(name: str, *arguments: Any, **options: Any) -> Any:
    stand_ins: list[Any] = [placeholder_like(a) if isinstance(a, Tracer) else a for a in arguments]
    return getattr(np, name)(*stand_ins, **options)


_COMPOSED = ("angle", "fix", "iscomplex", "isneginf", "isposinf", "isreal", "sinc")
_WITHOUT_VALUES = ("can_cast", "iscomplexobj", "isrealobj", "ndim", "result_type", "shape", "size")

FUNCTIONS |= {getattr(np, name): inspect.unwrap(getattr(pointwise, name)) for name in _COMPOSED}
FUNCTIONS |= {getattr(np, name): functools.partial(_on_stand_ins, name) for name in _WITHOUT_VALUES}
FUNCTIONS |= {
    np.around: _round,
    np.array: functools.partial(_array, copy=True),
    np.asarray: _array,
    np.astype: Tracer.astype,
    np.clip: _clip,
    np.copy: Tracer.copy,
    np.copyto: _copyto,
    np.empty_like: _filling(0),
    np.full_like: _full_like,
    np.imag: lambda val: val.imag,
    np.isclose: _isclose,
    np.nan_to_num: _nan_to_num,
    np.ones_like: _filling(1),
    np.polyval: _polyval,
    np.real: lambda val: val.real,
    np.round: _round,
    np.select: _select,
    np.where: _where,
    np.zeros_like: _filling(0),
}
