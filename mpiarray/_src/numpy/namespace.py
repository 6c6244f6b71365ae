"""The names that `mpiarray` takes from NumPy in bulk."""

import importlib
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from ..array.distarray import DistArray
from .elementwise.ufuncs import Ufunc

_NUMPY = {name: value for name, value in vars(np).items() if not name.startswith("_")}

UFUNCS = {name: Ufunc(value) for name, value in _NUMPY.items() if isinstance(value, np.ufunc)}
SCALAR_TYPES = {
    name: value
    for name, value in _NUMPY.items()
    if isinstance(value, type) and issubclass(value, np.generic) and name != "record"  # ours logs
}

if TYPE_CHECKING:

    class UfuncOfTwoResults(Ufunc):
        def __call__(self, *args: Any, **options: Any) -> tuple[DistArray, DistArray]: ...  # type: ignore[override]


def fallback_to(namesake: ModuleType, module: str) -> Callable[[str], object]:
    """A `__getattr__` for our `module` that gives the functions of NumPy's that it lacks.

    They refuse a `DistArray` by name and work on all else. Creators are left out: they would
    silently build the whole array on every rank.
    """

    def __getattr__(name: str) -> object:
        if module == "mpiarray" and name in ("sparse", "special"):  # slow to import
            return importlib.import_module(f"mpiarray.{name}")
        value = None if name.startswith("_") else vars(namesake).get(name)
        if isinstance(value, type(np.sum) | np.ufunc):
            return value
        reason = "" if value is None else f": {namesake.__name__}.{name} has no distributed version"
        raise AttributeError(f"module {module!r} has no attribute {name!r}{reason}")

    return __getattr__
