"""The names that `mpiarray` takes from NumPy in bulk."""

from typing import Any

import numpy as np

from .elementwise import Ufunc

_CONSTANTS = ("e", "euler_gamma", "inf", "nan", "newaxis", "pi", "True_", "False_")
_METADATA = (
    "can_cast", "dtype", "errstate", "finfo", "iinfo", "iscomplexobj", "isdtype", "isrealobj",
    "issubdtype", "ndim", "promote_types", "result_type", "shape", "size",
)  # fmt: skip


def _is_scalar_type(name: str, value: Any) -> bool:
    # `record` is ours: it logs communication.
    return isinstance(value, type) and issubclass(value, np.generic) and name != "record"


_NUMPY = {name: value for name, value in vars(np).items() if not name.startswith("_")}

FROM_NUMPY: dict[str, Any] = {
    **{name: _NUMPY[name] for name in _CONSTANTS + _METADATA},
    **{name: value for name, value in _NUMPY.items() if _is_scalar_type(name, value)},
    **{
        name: Ufunc(value)
        for name, value in _NUMPY.items()
        if isinstance(value, np.ufunc) and value.signature is None
    },
}
