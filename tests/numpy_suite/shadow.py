"""Each result is compared with NumPy's, also where the test itself would not look."""

from collections.abc import Iterator

import numpy as np

import mpiarray as mpa

FREE = {
    "argpartition", "argsort", "eig", "eigh", "empty", "empty_like", "may_share_memory",
    "partition", "qr", "shares_memory", "svd", "unique_values",
}  # fmt: skip
"""Several results are right, or they are about the operands' memory."""


def can_repeat(name, args, kwargs):
    """Whether a second call must give the same: it uses up nothing, and leaves nothing unset."""
    values = []
    mapped(values.append, (args, kwargs))
    return name != "vectorize" and not any(
        isinstance(value, Iterator | np.ma.MaskedArray)
        or (callable(value) and not isinstance(value, type))
        or (isinstance(value, str) and value == "empty")
        or (isinstance(value, mpa.DistArray) and value.nbytes > 2**30)
        for value in values
    )


def mapped(function, value):
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(mapped(function, item) for item in value)
    if type(value) in (list, tuple):
        return type(value)(mapped(function, item) for item in value)
    if type(value) is dict:
        return {key: mapped(function, item) for key, item in value.items()}
    return function(value)


def _whole(value):
    if not isinstance(value, mpa.DistArray):
        return value
    return value.to_numpy()[() if mpa.isscalar(value) else ...]


def gathered(value):
    return mapped(_whole, value)


def disagreement(name, found, expected):
    """How the two differ, in words; None if only by rounding."""
    if isinstance(expected, list | tuple) and isinstance(found, list | tuple):
        if len(found) != len(expected):
            return f"{name} gives {len(found)} results, not {len(expected)}"
        return next(filter(None, map(disagreement, [name] * len(found), found, expected)), None)
    if name in FREE or not isinstance(expected, np.ndarray | np.generic | int | float | complex):
        return None
    found, expected = np.asarray(found), np.asarray(expected)
    if (found.shape, found.dtype) != (expected.shape, expected.dtype):
        return f"{name} gives {found.dtype} {found.shape}, not {expected.dtype} {expected.shape}"
    return None if _are_close(found, expected) else f"{name} gives {found!r}, not {expected!r}"


def _are_close(found, expected):
    if expected.dtype.kind not in "fc":
        return expected.dtype.hasobject or np.array_equal(
            found, expected, expected.dtype.kind in "mM"
        )
    with np.errstate(all="ignore"):
        scale = max(float(abs(expected[np.isfinite(expected)]).max(initial=0)), 1e-3)
        tolerance = min(200 * float(np.finfo(expected.dtype).eps), 0.01) + 1e-11
        return np.allclose(
            found, expected, 0, min(tolerance * scale, np.finfo(expected.dtype).max), equal_nan=True
        )
