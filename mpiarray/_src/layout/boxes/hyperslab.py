"""The indices that a part of an array has along one axis."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..caching import cached
from ..region import Key, Span

ONCE = 2**62
"""The period of a single run."""
UNCUT = 1
"""The period of an axis that every part has whole, whatever its length."""


class Hyperslab(NamedTuple):
    """The indices below `length` that lie in a run of `width`, at `start` and every `period`.

    They are stored in ascending order, without gaps. `start` and `width` may be arrays, to ask
    about many parts at once.
    """

    start: Any
    width: Any
    period: int
    length: int

    @property
    def size(self) -> Any:
        return self.before(self.length)

    @property
    def is_one_run(self) -> bool:
        return self.period in (ONCE, UNCUT)

    @property
    def span(self) -> Span:
        """From the first index to past the last, if there is one run."""
        return (0, self.length) if self.period == UNCUT else (self.start, self.start + self.width)

    def before(self, index: Any) -> Any:
        """How many of the indices are below `index`, which is also where it would be stored."""
        return self._since_start(index) - self._since_start(0)

    def _since_start(self, index: Any) -> Any:
        turns, rest = divmod(index - self.start, self.period)
        return turns * self.width + rest - (rest > self.width) * (rest - self.width)

    def at(self, position: Any) -> Any:
        """The index that is stored at `position`."""
        turns, rest = divmod(position + self._since_start(0), self.width)
        return self.start + turns * self.period + rest

    def holds(self, index: Any) -> Any:
        return (index - self.start) % self.period < self.width

    def runs(self) -> Iterator[Span]:
        starts = [self.span[0]] if self.is_one_run else self._starts_of_runs()
        width = self.length if self.period == UNCUT else self.width
        spans = ((max(start, 0), min(start + width, self.length)) for start in starts)
        return ((start, stop) for start, stop in spans if start < stop)

    def _starts_of_runs(self) -> range:
        return range(self.start - self.period, self.length, self.period)


def run(span: Span, length: int) -> Hyperslab:
    return Hyperslab(span[0], span[1] - span[0], ONCE, length)


class Picks(NamedTuple):
    """Where `own` stores the indices that `other` has too, if no slice selects them."""

    own: Hyperslab
    other: Hyperslab

    def positions(self) -> NDArray[np.intp]:
        """Computed when needed, so that a plan's size does not grow with the array."""
        own, other = self
        if own.is_one_run:
            return other.at(np.arange(*map(other.before, own.span))) - own.span[0]
        return np.flatnonzero(other.holds(own.at(np.arange(own.size))))


class FancyKey(NamedTuple):
    """A key in which some axis has `Picks`."""

    axes: tuple[slice | Picks, ...]


class Common(NamedTuple):
    """The indices that two hyperslabs share."""

    hull: Span
    size: int
    key: slice | Picks


@cached
def common(own: Hyperslab, other: Hyperslab) -> Common:
    """With the key that selects them from the storage of `own`."""
    if other.is_one_run or other == own:
        first, stop = (0, own.size) if other == own else map(own.before, other.span)
        return _common(own, first, stop - 1, stop - first, slice(first, stop))
    if own.is_one_run:
        begin, end = map(other.before, own.span)
        first, last = (other.at(position) - own.span[0] for position in (begin, end - 1))
        if other.width == 1:
            return _common(own, first, last, end - begin, slice(first, last + 1, other.period))
        return _common(own, first, last, end - begin, Picks(own, other))
    found = Picks(own, other).positions()
    first, last = found[[0, -1]].tolist() if found.size else (0, 0)
    return _common(own, first, last, found.size, Picks(own, other))


def key_of(own: Sequence[Hyperslab], other: Sequence[Hyperslab]) -> Key | FancyKey:
    """What selects the elements that two parts share from the storage of `own`."""
    axes: Any = tuple(shared.key for shared in map(common, own, other))
    return FancyKey(axes) if Picks in map(type, axes) else (*axes, ...)


def _common(own: Hyperslab, first: int, last: int, size: int, key: slice | Picks) -> Common:
    if size <= 0:
        return Common((0, 0), 0, slice(0, 0))
    is_gapless = last - first + 1 == size
    hull = own.at(first), own.at(last) + 1
    return Common(hull, size, slice(first, last + 1) if is_gapless else key)


def overlaps(own: Hyperslab, others: Hyperslab) -> NDArray[np.int64]:
    """How many indices `own` shares with each of many hyperslabs."""
    if others.period == UNCUT:
        return np.full(others.start.shape, own.size)
    if own.is_one_run and others.is_one_run:
        (start, stop), (starts, stops) = own.span, others.span
        return np.maximum(np.minimum(stops, stop) - np.maximum(starts, start), 0)
    if own.is_one_run or others.is_one_run:
        repeating, (start, stop) = (others, own.span) if own.is_one_run else (own, others.span)
        return repeating.before(stop) - repeating.before(start)
    # The runs of a repeating axis all have one width.
    phases, first, inverse = np.unique(others.start, return_index=True, return_inverse=True)
    distinct = zip(phases.tolist(), others.width[first].tolist(), strict=True)
    sizes = [common(own, Hyperslab(*pair, *others[2:])).size for pair in distinct]
    return np.array(sizes, np.int64)[inverse]
