"""Where the methods, operators and protocols of an automatic array lead."""

import functools
import itertools
import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from .. import settings
from ..array.distarray import NUMBERS, DistArray, replica
from ..array.table import OPERATIONS, has_automatic, hook
from ..diagnostics.source import is_called_by
from ..numpy.declaring import METADATA_ONLY, array_function, operation_for
from ..numpy.creation.conversion import asarray
from ..numpy.creation.filled import empty, empty_like
from ..numpy.elementwise.applying import apply_along_axis
from ..numpy.elementwise.ufuncs import Ufunc, has_own_ufuncs
from ..numpy.fft.frequencies import fftfreq, rfftfreq
from ..numpy.indexing.advanced import is_advanced
from .callbacks import without_draws
from ..automatic.calls import Routes, by_operation, call
from ..automatic.gathering import note
from ..automatic.operands import Operands, mapped
from ..automatic.results import automatic, explicit
from ..automatic.shortcuts import elementwise

_MATMUL = np.matmul
_WIDENERS = (np.atleast_1d, np.atleast_2d, np.atleast_3d)
_USUAL_METHODS = frozenset(
    {"all", "any", "copy", "flatten", "item", "max", "mean", "min", "ravel", "sum"}
)
"""Without arguments, they change nothing, and give nothing larger than the array."""


def _zeros_like(prototype: Any, *args: Any, **kwargs: Any) -> Any:
    return np.zeros_like(prototype, *args, **kwargs)


OVERRIDES: dict[Any, Routes] = {
    np.empty: Routes("empty", np.zeros, empty),  # replicas must be equal
    np.empty_like: Routes("empty_like", _zeros_like, empty_like),
    np.fft.fftfreq: Routes.of(np.fft.fftfreq, fftfreq),
    np.fft.rfftfreq: Routes.of(np.fft.rfftfreq, rfftfreq),
    np.apply_along_axis: Routes.of(np.apply_along_axis, without_draws(apply_along_axis)),
    np.asanyarray: Routes.of(np.asanyarray, asarray),
    # Each rank makes their result whole anyway, and they may give objects or several arrays.
    **{f: Routes.of(f, None) for f in (np.fromiter, np.genfromtxt, np.loadtxt)},
}
"""The functions and methods that have other routes than NumPy's own call and its operation."""


@hook
def automatic_operator(python: Callable[..., Any], ufunc: np.ufunc, left: Any, right: Any) -> Any:
    if ufunc is not _MATMUL and (result := elementwise(python, left, right)) is not None:
        return result
    routes = _routes(python, python, True)
    if has_own_ufuncs(left) or has_own_ufuncs(right):
        if getattr(right, "__array_ufunc__", ufunc) is None:
            return NotImplemented
        return ufunc(left, right, out=(left,)) if routes.writes else ufunc(left, right)
    return call(routes, (left, right), {})


_routes = functools.lru_cache(maxsize=1024)(Routes.of)


def function_routes(function: Any) -> Routes:
    return OVERRIDES.get(function) or _routes(function, operation_for(function))


@functools.lru_cache(maxsize=1024)
def ufunc_routes(ufunc: np.ufunc, method: str) -> Routes:
    """The distributed route takes plain operands too, whose result may be large."""
    if method == "__call__":
        return Routes.of(ufunc, Ufunc(ufunc)._distributed, True)
    return Routes.of(getattr(ufunc, method), functools.partial(_ufunc_method, ufunc, method), True)


def _ufunc_method(ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
    if method == "outer":
        return OPERATIONS["ufunc_outer"](ufunc, *args, **kwargs)
    return getattr(Ufunc(ufunc), method)(*args, **kwargs)


@hook
def automatic_ufunc(
    ufunc: np.ufunc, method: str, inputs: Sequence[Any], options: dict[str, Any]
) -> Any:
    is_usual = method == "__call__" and not options and ufunc.signature is None and ufunc.nin < 3
    if is_usual and (result := elementwise(ufunc, *inputs)) is not None:
        return result
    if any(map(has_own_ufuncs, (*inputs, *options.get("out", ())))):
        return NotImplemented
    return call(ufunc_routes(ufunc, method), inputs, options)


@hook
def automatic_function(
    array: DistArray,
    function: Any,
    types: Collection[type],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
) -> Any:
    if function in METADATA_ONLY or not all(issubclass(t, DistArray | np.ndarray) for t in types):
        return array_function(array, function, types, args, kwargs)
    if function in _WIDENERS and is_called_by("scipy", depth=2):  # on the way to compiled code
        return function(*mapped(np.array, args))
    # Without dispatch, which would come back here for an array in some other container.
    routes = function_routes(function)
    if routes.serial is function:
        routes = routes._replace(serial=getattr(function, "_implementation", function))
    if hasattr(function, "_implementation"):
        return call(routes, args, kwargs)
    with array.mesh:  # like=array
        return call(routes, args, {"device": array.device, **kwargs})


@hook
def automatic_method(name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    method, array = getattr(np.ndarray, name), args[0]
    if name in _USUAL_METHODS and len(args) == 1 and array._whole is not None and not kwargs:
        result = method(array._whole)
        return replica(result, array._share.tiling.grid) if type(result) is np.ndarray else result
    return call(OVERRIDES.get(method) or _routes(method, getattr(DistArray, name)), args, kwargs)


@hook
def automatic_part(function: Any, array: DistArray) -> Any:
    return call(function_routes(function), (array,), {})


@hook
def automatic_operation(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    """A function of the explicit namespace. It takes the arrays as they are, and never gathers."""
    return by_operation(Routes(function.__name__, function, function, True), Operands(args, kwargs))


_MANY_ELEMENTS = 50_000
_elements_read = itertools.count(1)
_VIEW = Routes.of(operator.getitem, operator.getitem)
_SELECTION = _VIEW._replace(name="select_by_key")
_ASSIGNMENT = Routes.of(operator.setitem, operator.setitem)


@hook
def automatic_getitem(array: DistArray, key: Any) -> Any:
    if is_advanced(key):
        return call(_SELECTION, (array, key), {})
    if array._whole is None and not has_automatic((key,)):
        found = automatic(explicit(array)[key])
        if type(found) is not DistArray:
            _count_element(array)
        return found
    return call(_VIEW, (array, key), {})


def _count_element(array: DistArray) -> None:
    if next(_elements_read) % _MANY_ELEMENTS == 0 and array.nbytes <= settings.GATHER_BYTES:
        kib = -(-array.nbytes // 1024)
        advice = f"MPIARRAY_SMALL_KIB={kib} would replicate it"
        note(array.mesh.rank, f"reads a sharded array element by element, which is slow; {advice}")


@hook
def automatic_setitem(array: DistArray, key: Any, value: Any) -> None:
    if array._whole is None and type(value) in NUMBERS and not is_advanced(key):
        explicit(array)[key] = value
    else:
        call(_ASSIGNMENT, (array, key, value), {})
