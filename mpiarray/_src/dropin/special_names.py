"""The names of `mpiarray.numpy` that are more than NumPy's function with a distributed form."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..array.distarray import DistArray
from ..automatic.calls import call
from ..layout.region import ShapeLike, as_shape
from ..numpy.creation import grids
from ..numpy.manipulation import joining
from . import generators
from .namespace import Function, Indexed, Roll, Wrapper, facade, vectorize
from .routes import function_routes


def top_level_names(module: str) -> dict[str, Any]:
    return {
        "fromfunction": Wrapper(np.fromfunction, module, _fromfunction),
        "nditer": Function(np.nditer, module),
        "ndarray": _ndarray_class(),
        "roll": Roll(np.roll, module),
        "vectorize": vectorize,
        **{name: Indexed(name, getattr(grids, name)) for name in ("mgrid", "ogrid")},
        **{name: Indexed(name, getattr(joining, name)) for name in ("r_", "c_")},
    }


def _fromfunction(
    function: Callable[..., Any],
    shape: ShapeLike,
    *,
    dtype: Any = float,
    layout: Any = None,
    device: Any = None,
    like: Any = None,
    **kwargs: Any,
) -> Any:
    """The function gets whole index arrays, so it may reduce and index, as in NumPy."""
    shape, where = as_shape(shape), {"layout": layout, "device": device}
    lines = call(function_routes(np.indices), (shape, dtype, True), {"device": device})
    grids = [call(function_routes(np.full), (shape, line), where) for line in lines]
    return function(*grids, **kwargs)


def _ndarray_class() -> Any:
    ndarray = facade(np.ndarray, _new_array, DistArray)
    for name in dir(np.ndarray):  # as in ndarray.flatten(x)
        if not name.startswith("_") and callable(getattr(np.ndarray, name)):
            setattr(ndarray, name, functools.partialmethod(_unbound, name))
    return ndarray


def _new_array(*args: Any, **kwargs: Any) -> Any:
    is_empty = len(args) < 3 and kwargs.keys().isdisjoint(("buffer", "offset", "strides"))
    return call(function_routes(np.empty if is_empty else np.ndarray), args, kwargs)


def _unbound(array: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    array = array if isinstance(array, DistArray) else np.asarray(array)
    return getattr(array, name)(*args, **kwargs)


def random_names(module: str) -> dict[str, Any]:
    return {name: _random_twin(name, module) for name in np.random.__all__}


def _random_twin(name: str, module: str) -> Any:
    namesake = getattr(np.random, name)
    if name in ("Generator", "RandomState", "default_rng"):
        return getattr(generators, name)
    if not isinstance(namesake, type):
        method = "random_sample" if name in ("ranf", "sample") else name
        return Wrapper(namesake, module, getattr(generators.GLOBAL, method))
    return namesake if name == "BitGenerator" else facade(namesake, _seeded(namesake))


def _seeded(kind: Any) -> Callable[..., Any]:
    keyword = "entropy" if kind is np.random.SeedSequence else "seed"

    def make(*args: Any, **kwargs: Any) -> Any:
        if kwargs.get("key") is not None:  # Philox's other way to start
            return kind(*args, **kwargs)
        seed = generators.agreed(args[0] if args else kwargs.pop(keyword, None))
        return kind(seed, *args[1:], **kwargs)

    return make
