"""For each of NumPy's functions and ufuncs, the routes that a call on automatic arrays can take."""

import functools
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ..array.distarray import DistArray
from ..automatic.calls import Routes, call
from ..automatic.operands import mapped
from ..diagnostics.source import is_called_by
from ..numpy.creation.conversion import asarray
from ..numpy.creation.filled import empty, empty_like
from ..numpy.declaring import distributed_form, operation_for
from ..numpy.elementwise.applying import apply_along_axis
from ..numpy.elementwise.ufunc_methods import ufunc_outer
from ..numpy.elementwise.ufuncs import Ufunc
from ..numpy.fft.frequencies import fftfreq, rfftfreq
from ..numpy.protocols import METADATA_ONLY, array_function
from ..numpy.sorting.sets import unique_values
from .callbacks import without_draws


def _zeros_like(prototype: Any, *args: Any, **kwargs: Any) -> Any:
    return np.zeros_like(prototype, *args, **kwargs)


def _unique_values(x: Any, /) -> Any:
    """Sorted at any size. NumPy's need not be, and scikit-learn then swaps the classes."""
    return np.unique(x, equal_nan=False)


OVERRIDES: dict[Any, Routes] = {
    np.empty: Routes("empty", np.zeros, empty),  # replicas must be equal
    np.empty_like: Routes("empty_like", _zeros_like, empty_like),
    np.fft.fftfreq: Routes.of(np.fft.fftfreq, fftfreq),
    np.fft.rfftfreq: Routes.of(np.fft.rfftfreq, rfftfreq),
    np.apply_along_axis: Routes.of(np.apply_along_axis, without_draws(apply_along_axis)),
    np.unique_values: Routes("unique_values", _unique_values, distributed_form(unique_values)),
    np.asanyarray: Routes.of(np.asanyarray, asarray),
    # Each rank makes their result whole anyway, and they may give objects or several arrays.
    **{f: Routes.of(f, None) for f in (np.fromiter, np.genfromtxt, np.loadtxt)},
}
"""The functions and methods that have other routes than NumPy's own call and its operation."""


routes_of = functools.lru_cache(maxsize=1024)(Routes.of)


def function_routes(function: Any) -> Routes:
    return OVERRIDES.get(function) or routes_of(function, operation_for(function))


@functools.lru_cache(maxsize=1024)
def ufunc_routes(ufunc: np.ufunc, method: str) -> Routes:
    """The distributed route takes plain operands too, whose result may be large."""
    if method == "__call__":
        return Routes.of(ufunc, Ufunc(ufunc)._distributed, True)
    return Routes.of(getattr(ufunc, method), functools.partial(_ufunc_method, ufunc, method), True)


def _ufunc_method(ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
    if method == "outer":
        return ufunc_outer(ufunc, *args, **kwargs)
    return getattr(Ufunc(ufunc), method)(*args, **kwargs)


_WIDENERS = (np.atleast_1d, np.atleast_2d, np.atleast_3d)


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
