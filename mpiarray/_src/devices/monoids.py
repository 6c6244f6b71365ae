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
_ASSOCIATIVE = (
    np.add, np.multiply, np.minimum, np.maximum, np.fmin, np.fmax,
    np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.logical_and, np.logical_or, np.logical_xor,
)  # fmt: skip
_KINDS = {"sum": "biufcm", "prod": "biufc", "min": "biufcmM", "max": "biufcmM"}


def check_partial(op: str | None, dtype: DType) -> None:
    if op is not None and dtype.kind not in _KINDS[op]:
        raise TypeError(f"an array of dtype {dtype} cannot be Partial({op!r})")


def is_associative(ufunc: np.ufunc, dtype: DType) -> bool:
    """Whether the bracketing of a reduction changes at most the rounding."""
    also = (np.logaddexp, np.logaddexp2, np.hypot, np.gcd, np.lcm)
    return ufunc in _ASSOCIATIVE + also or (dtype.kind == "b" and ufunc in (np.equal, np.not_equal))


def can_merge(ufunc: np.ufunc, values: DType, target: DType) -> bool:
    """Whether values cast to `target` may be combined with each other before `ufunc.at`."""
    if ufunc not in _ASSOCIATIVE or target.kind not in "biufc":
        return False
    if ufunc is np.multiply and target.kind in "fc":
        return False  # the factors alone can overflow where the running product does not
    narrowing_is_harmless = target.kind in "fc" or ufunc in (np.add, np.multiply)
    return np.can_cast(values, target, "same_kind" if narrowing_is_harmless else "safe")


def commutes(ufunc: np.ufunc, values: DType, target: DType) -> bool:
    """Whether the order of the values in `ufunc.at` changes at most the rounding."""
    return can_merge(np.add if ufunc is np.subtract else ufunc, values, target)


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
