"""Floating-point sums in integers, whose order cannot matter.

The largest term of a sum fixes a few *bins*: adjacent ranges of binary places below it. Each term
is cut into one integer for each bin, and loses what lies below the last.

Adding the *anchor* ``1.5 * 2**52 * unit`` to a value rounds it to a multiple of `unit`, and leaves
the multiple in the low bits of the result. So the results' bit patterns are added up as they are,
modulo ``2**64``, and the anchors' own bits are taken off at the end.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..devices import Block
from ..devices.base import DType

_SPARE_BITS = 24
"""All that a sum loses is this many places below the last one of its largest term."""
_SMALLEST_EXPONENT = -1074
_HUGE_EXPONENT, _HUGE_SHIFT = 960, 64
"""Above this exponent an anchor could overflow, so the terms are scaled down first."""


class Bins(NamedTuple):
    number: int
    width: int
    """In bits."""

    @staticmethod
    def for_sum(terms: int, dtype: DType) -> "Bins":
        """As wide as 64-bit totals allow, for this many terms and an initial value."""
        growth, precision = terms.bit_length(), np.finfo(dtype).nmant + 1
        width = min(50, 62 - growth)
        needed = -(-(precision + _SPARE_BITS + growth) // width)
        return Bins(max(needed, 3 if precision > 24 else 2), width)


class Ruler:
    """The bins of each of an array of sums, from the largest magnitude among its terms."""

    def __init__(self, xp: Any, bins: Bins, peak: Block) -> None:
        self._xp, self._bins = xp, bins
        _, top = xp.frexp(xp.where(xp.isfinite(peak), peak, 0.0))
        self._shift = (top > _HUGE_EXPONENT).astype(np.int32) * _HUGE_SHIFT
        self._is_scaled = bool(xp.count_nonzero(self._shift))
        self._last = xp.maximum(top - self._shift - bins.number * bins.width, _SMALLEST_EXPONENT)
        self._anchors = [
            xp.ldexp(np.float64(1.5), self._last + (52 + place * bins.width))
            for place in reversed(range(bins.number))
        ]

    def cut(self, terms: Block, rounded: Block, rest: Block) -> Iterator[Block]:
        """The bit patterns to add to each bin, from the highest. Each overwrites the one before.

        `rounded` and `rest` are scratch memory of the terms' shape; `rest` may be `terms`.
        """
        xp = self._xp
        if self._is_scaled:
            terms = xp.multiply(terms, xp.ldexp(np.float64(1), -self._shift), out=rest)
        for anchor in self._anchors[:-1]:
            yield xp.add(terms, anchor, out=rounded).view(np.uint64)
            xp.subtract(rounded, anchor, out=rounded)
            terms = xp.subtract(terms, rounded, out=rounded)  # in place is faster
            rounded, rest = rest, rounded
        yield xp.add(terms, self._anchors[-1], out=terms).view(np.uint64)

    def value(self, totals: list[Block], terms: int) -> Block:
        """The sums as float64, from each bin's total of this many bit patterns."""
        pairs = zip(totals, self._anchors, strict=True)
        digits = [(t - a.view(np.uint64) * np.uint64(terms)).view(np.int64) for t, a in pairs]
        # After carrying, no digit can cancel the one above, so adding upwards rounds just once.
        width, carry, below = self._bins.width, 0, 0.0
        for digit in reversed(digits[1:]):
            digit = digit + carry
            carry = (digit + 2 ** (width - 1)) >> width
            below = ((digit - carry * 2**width).astype(np.float64) + below) * 2.0**-width
        top = digits[0] + carry
        leading = top.astype(np.float64)
        total = leading + ((top - leading.astype(np.int64)).astype(np.float64) + below)
        return self._xp.ldexp(total, self._last + self._shift + (len(digits) - 1) * width)
