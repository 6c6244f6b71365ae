"""Numbers that stand for a thing, and are the same on every rank.

Python's own `hash` is that for integers and their tuples, but not for text or None.
"""

import zlib
from typing import Any

import numpy as np

from .caching import cached


@cached
def digest_of_text(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


@cached
def digest_of_dtype(dtype: np.dtype[Any]) -> int:
    """Equal dtypes have the same, though `long` and `long long` differ in their `num`."""
    return digest_of_text(dtype.str)
