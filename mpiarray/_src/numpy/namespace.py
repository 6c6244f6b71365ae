"""The names that `mpiarray` takes from NumPy in bulk."""

from types import ModuleType
from typing import Any

import numpy as np

from .elementwise.ufuncs import Ufunc

_CONSTANTS = ("e", "euler_gamma", "inf", "nan", "newaxis", "pi", "True_", "False_")
_SERIAL = (
    "ScalarType", "base_repr", "binary_repr", "broadcast_shapes", "diag_indices", "dtypes",
    "exceptions", "format_float_positional", "format_float_scientific", "get_printoptions",
    "geterr", "index_exp", "iterable", "ndindex", "printoptions", "s_", "set_printoptions",
    "seterr", "tril_indices", "triu_indices", "typecodes", "ufunc",
)  # fmt: skip
"""Settings, and small arrays that are as useful when they are plain."""
_METADATA = (
    "can_cast", "dtype", "einsum_path", "errstate", "finfo", "iinfo", "iscomplexobj", "isdtype",
    "isrealobj", "issubdtype", "ndim", "promote_types", "result_type", "shape", "size",
)  # fmt: skip


def _is_scalar_type(name: str, value: Any) -> bool:
    # `record` is ours: it logs communication.
    return isinstance(value, type) and issubclass(value, np.generic) and name != "record"


_NUMPY = {name: value for name, value in vars(np).items() if not name.startswith("_")}

FROM_NUMPY: dict[str, Any] = {
    **{name: getattr(np, name) for name in _CONSTANTS + _SERIAL + _METADATA},
    **{name: value for name, value in _NUMPY.items() if _is_scalar_type(name, value)},
    **{name: Ufunc(value) for name, value in _NUMPY.items() if isinstance(value, np.ufunc)},
}


def missing_name(module: str, namesake: ModuleType, name: str) -> Any:
    """NumPy's function, which refuses a `DistArray` by name and works on all else.

    Not so a creator, which would silently build the whole array on every rank.
    """
    value = None if name.startswith("_") else vars(namesake).get(name)
    if isinstance(value, type(np.sum) | np.ufunc):
        return value
    reason = "" if value is None else f": {namesake.__name__}.{name} has no distributed version"
    raise AttributeError(f"module {module!r} has no attribute {name!r}{reason}")
