"""The switches for finding hangs and costs. They are read once, so that off they cost nothing."""

import math
import os


def _switch(name: str) -> bool:
    setting = os.environ.get(name, "")
    if setting not in ("", "0", "1"):
        raise ValueError(f"{name} must be 0 or 1, not {setting!r}")
    return setting == "1"


def _seconds(name: str) -> float:
    setting = os.environ.get(name) or "0"
    try:
        seconds = float(setting)
    except ValueError:
        seconds = math.nan
    if not seconds >= 0:
        raise ValueError(f"{name} must be a number of seconds, or 0 for no limit, not {setting!r}")
    return seconds or math.inf


CHECK = _switch("MPIARRAY_CHECK")
PROFILE = _switch("MPIARRAY_PROFILE")
TIMEOUT = _seconds("MPIARRAY_TIMEOUT")

WATCHES_WAITS = CHECK or math.isfinite(TIMEOUT)
WATCHES_CALLS = CHECK or PROFILE
