"""The environment's switches and limits. They are read once, so that off they cost nothing."""

import math
import os


def _switch(name: str, default: str = "0") -> bool:
    setting = os.environ.get(name) or default
    if setting not in ("0", "1"):
        raise ValueError(f"{name} must be 0 or 1, not {setting!r}")
    return setting == "1"


def _amount(name: str, default: float, meaning: str) -> float:
    setting = os.environ.get(name) or str(default)
    try:
        amount = float(setting)
    except ValueError:
        amount = math.nan
    if not amount >= 0:
        raise ValueError(f"{name} must be {meaning}, not {setting!r}")
    return amount


GUARD = _switch("MPIARRAY_GUARD", "1")
FUSE = _switch("MPIARRAY_FUSE", "1")
CHECK = _switch("MPIARRAY_CHECK")
PROFILE = _switch("MPIARRAY_PROFILE")
TIMEOUT = _amount("MPIARRAY_TIMEOUT", 0, "a number of seconds, or 0 for no limit") or math.inf

WATCHES_WAITS = CHECK or math.isfinite(TIMEOUT)

SMALL_BYTES = _amount("MPIARRAY_SMALL_KIB", 64, "a number of KiB") * 2**10
"""An automatic array of up to this size is replicated."""
GATHER_BYTES = _amount("MPIARRAY_GATHER_MIB", 256, "a number of MiB") * 2**20
"""An automatic array of up to this size is gathered unasked."""
