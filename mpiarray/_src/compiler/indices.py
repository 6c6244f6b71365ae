"""Which element of an array each point of a loop nest takes: slices, broadcasts and transposes."""

from collections.abc import Iterable
from typing import NamedTuple

from ..layout.caching import cached
from ..layout.index import Part
from ..layout.region import Region, Shape
from ..layout.split import indices_within

FIXED = -1


class Axis(NamedTuple):
    """An array's axis is at ``start + step * i``, where `i` counts the loop with this number."""

    loop: int
    start: int
    step: int


Index = tuple[Axis, ...]
"""An `Axis` for each axis of the array. A loop that none follows repeats the elements."""


def fixed(position: int) -> Axis:
    return Axis(FIXED, position, 0)


def _following(loop: int, indices: range) -> Axis:
    """A single element has one spelling, so that equal reads are found to be equal."""
    return fixed(indices[0]) if len(indices) == 1 else Axis(loop, indices.start, indices.step)


@cached
def broadcast(shape: Shape, ndim: int) -> Index:
    """Of an operand of this shape, in so many loops."""
    return tuple(_following(loop, range(n)) for loop, n in enumerate(shape, ndim - len(shape)))


def whole(shape: Shape) -> Index:
    return broadcast(shape, len(shape))


def of_parts(parts: Iterable[Part]) -> Index:
    """Of the view that a basic key selects."""
    axes, loop = [], 0
    for part in parts:
        if isinstance(part, int):
            axes.append(fixed(part))
            continue
        if part is not None:
            axes.append(_following(loop, part))
        loop += 1
    return tuple(axes)


def of_box(box: Region) -> Index:
    return of_parts(range(*span) for span in box)


def within(box: Region) -> Index:
    """Of an array that holds just this box of a larger one, in the loops of the larger."""
    return tuple(
        fixed(0) if stop - start == 1 else Axis(loop, -start, 1)
        for loop, (start, stop) in enumerate(box)
    )


def permuted(order: Iterable[int]) -> Index:
    """Of the view whose axes are the array's in this order."""
    axes = list(order)
    return tuple(Axis(axes.index(axis), 0, 1) for axis in range(len(axes)))


def compose(outer: Index, inner: Index) -> Index:
    """`outer` makes a view of an array, and `inner` indexes that view."""
    axes = []
    for axis in outer:
        if axis.loop != FIXED:
            loop, start, step = inner[axis.loop]
            axis = Axis(loop, axis.start + axis.step * start, axis.step * step)
        axes.append(axis)
    return tuple(axes)


def inverse(index: Index, shape: Shape) -> Index:
    """Of a view of `shape`, in the loops of the box that it fills. It has no step but 1 and -1."""
    axes = [fixed(0)] * len(shape)
    for number, (loop, _, step) in enumerate(index):
        if loop != FIXED and shape[loop] > 1:
            axes[loop] = Axis(number, 0 if step > 0 else shape[loop] - 1, step)
    return tuple(axes)


def box_of(shape: Shape) -> Region:
    return tuple((0, length) for length in shape)


def ranges(index: Index, shape: Shape) -> list[range]:
    """The positions that loops of this shape take on each axis."""
    return [
        range(start, start + 1) if loop == FIXED else range(start, start + step * shape[loop], step)
        for loop, start, step in index
    ]


def have_common(first: range, second: range) -> bool:
    if not (first and second):
        return False
    shared = indices_within(first, (min(second[0], second[-1]), max(second[0], second[-1]) + 1))
    return any(position in second for position in shared[: abs(second.step)])


def image(index: Index, box: Region) -> Region:
    """The smallest region of the array that has all that a non-empty box of the loops takes."""
    spans = []
    for loop, start, step in index:
        first, stop = (0, 1) if loop == FIXED else box[loop]
        ends = start + step * first, start + step * (stop - 1)
        spans.append((min(ends), max(ends) + 1))
    return tuple(spans)


def preimage(index: Index, region: Region, box: Region) -> Region | None:
    """The part of a box of the loops that takes its elements from a region of the array."""
    spans = list(box)
    for (loop, start, step), span in zip(index, region, strict=True):
        if loop == FIXED:
            if not span[0] <= start < span[1]:
                return None
            continue
        first, stop = spans[loop]
        taken = indices_within(range(start + step * first, start + step * stop, step), span)
        if not taken:
            return None
        first = (taken.start - start) // step
        spans[loop] = first, first + len(taken)
    return tuple(spans)
