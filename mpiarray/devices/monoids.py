"""The operations of reductions and of `Partial`: their ufuncs and identities."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .base import DType

UFUNCS: dict[str, np.ufunc] = {
    "sum": np.add,
    "prod": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
}
OPS: dict[np.ufunc, str] = {
    **{ufunc: op for op, ufunc in UFUNCS.items()},
    np.logical_and: "min",
    np.logical_or: "max",
}
"""For each ufunc that can reduce, the operation that combines its partial results."""
_KINDS = {"sum": "biufcm", "prod": "biufc", "min": "biufcmM", "max": "biufcmM"}


def check_partial(op: str | None, dtype: DType) -> None:
    if op is not None and dtype.kind not in _KINDS[op]:
        raise TypeError(f"an array of dtype {dtype} cannot be Partial({op!r})")


def identity(op: str, dtype: DType) -> NDArray[Any]:
    """The value that leaves any other unchanged, as a 0-d array."""
    if op in ("sum", "prod"):
        return np.array(op == "prod").astype(dtype)
    highest = op == "min"
    if dtype.kind == "b":
        return np.array(highest)
    if dtype.kind in "fc":
        edge = np.inf if highest else -np.inf
        return np.array(complex(edge, edge) if dtype.kind == "c" else edge, dtype)
    if dtype.kind in "mM":  # the lowest int64 is NaT
        return np.array(2**63 - 1 if highest else 1 - 2**63).astype(dtype)
    return np.array(np.iinfo(dtype).max if highest else np.iinfo(dtype).min, dtype)
