"""Numbers that stand for a thing, and are the same on every rank.

Python's own `hash` is that for integers and their tuples, but not for text or None.
"""

import zlib

from .caching import cached


@cached
def digest_of_text(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))
