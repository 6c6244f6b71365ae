"""NumPy's elementwise functions that are no ufuncs, on tracers."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...devices.program import Basic
from .. import pointwise
from .graph import Value, applied, cast
from .tracer import FUNCTIONS, Tracer, refuse, sample_of, value_of


def _where(condition: Any, *choices: Any) -> Tracer:
    if len(choices) != 2:
        refuse("np.where without x and y")
    condition, *values = map(value_of, (condition, *choices))
    dtype = np.where([], *map(sample_of, values)).dtype
    values = [v if type(v) is Value else np.where(True, v, np.zeros((), dtype))[()] for v in values]
    return Tracer(applied(Basic.WHERE, [condition, *values], [dtype])[0])


def _select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Any:
    samples = ([sample_of(value_of(v)) for v in values] for values in (condlist, choicelist))
    dtype = np.select(*samples, sample_of(value_of(default))).dtype  # type: ignore[call-overload]
    result = Tracer(cast(value_of(default), dtype))
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = _where(condition, Tracer(cast(value_of(choice), dtype)), result)
    return result


def _clip(a: Any, *args: Any, **kwargs: Any) -> Any:
    traced = a if type(a) is Tracer else Tracer(cast(value_of(a), np.asarray(a).dtype))
    return inspect.unwrap(pointwise.clip)(traced, *args, **kwargs)


def _copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    if type(dst) is not Tracer:
        refuse("a copy to a plain array", "use np.where")
    value = value_of(src)
    np.copyto(sample_of(dst.value), sample_of(value), casting)
    dst.store(cast(value, dst.dtype), where, casting)


def _full_like(a: Tracer, fill_value: Any, dtype: DTypeLike | None = None) -> Tracer:
    element = np.full_like(np.empty((), a.dtype), value_of(fill_value), dtype)
    return Tracer(cast(element[()], element.dtype)._replace(shape=a.shape))


def _nan_to_num(x: Tracer, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Tracer:
    if x.dtype.kind == "c":
        refuse("np.nan_to_num of complex numbers")
    if x.dtype.kind != "f":
        return x.copy()
    specials = np.array([np.nan, np.inf, -np.inf], x.dtype)
    numbers = np.nan_to_num(specials, nan=nan, posinf=posinf, neginf=neginf)
    return _select([x != x, x == np.inf, x == -np.inf], list(numbers), x)


def _from_outline(function: Callable[..., Any], *arguments: Any) -> Any:
    def outline(a: Any) -> Any:
        return np.broadcast_to(np.zeros((), a.dtype), a.shape) if type(a) is Tracer else a

    return function(*map(outline, arguments))


_COMPOSED = ("angle", "fix", "iscomplex", "isneginf", "isposinf", "isreal", "round", "sinc")
_WITHOUT_VALUES = (np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isrealobj)

FUNCTIONS |= {getattr(np, name): inspect.unwrap(getattr(pointwise, name)) for name in _COMPOSED}
FUNCTIONS |= {function: functools.partial(_from_outline, function) for function in _WITHOUT_VALUES}
FUNCTIONS |= {
    np.around: FUNCTIONS[np.round],
    np.astype: Tracer.astype,
    np.clip: _clip,
    np.copy: Tracer.copy,
    np.copyto: _copyto,
    np.empty_like: lambda a, dtype=None: _full_like(a, 0, dtype),
    np.full_like: _full_like,
    np.imag: lambda val: val.imag,
    np.nan_to_num: _nan_to_num,
    np.ones_like: lambda a, dtype=None: _full_like(a, 1, dtype),
    np.real: lambda val: val.real,
    np.select: _select,
    np.where: _where,
    np.zeros_like: lambda a, dtype=None: _full_like(a, 0, dtype),
}
