"""From expressions to launches: a box is cut into cells, in which each read is of one window."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..layout.region import Region, shape_of, size_of
from .expressions import Apply, Expression, Join, Load, View, postorder
from .indices import Index, broadcast, compose, of_box, preimage, within
from .program import Builder, Launch, Step, Window

Place = Callable[[Load], Expression]
"""What a load stands for: itself, or an expression of other loads."""
_Read = tuple[Expression, Index]


class Store(NamedTuple):
    """Both expressions broadcast to the loops."""

    target: Expression
    """A load, or a view of one. For a reduction it repeats along the reduced axes."""
    value: Expression
    reducer: np.ufunc | None = None


class _Seam(Exception):
    """The box has elements of several parts of a join, and is to be cut here."""


def lower(
    stores: Sequence[Store], box: Region, place: Place = lambda load: load
) -> Iterator[tuple[Region, Launch]]:
    """The cells of `box`, and their launches. Where nothing would change there is none."""
    boxes = [box] if size_of(box) else []
    while boxes:
        box = boxes.pop()
        try:
            launch = launch_in(stores, box, place)
        except _Seam as seam:
            loop, cut = seam.args
            halves = (cut, box[loop][1]), (box[loop][0], cut)
            boxes += [(*box[:loop], half, *box[loop + 1 :]) for half in halves]
        else:
            if launch is not None:
                yield box, launch


def launch_in(stores: Sequence[Store], box: Region, place: Place) -> Launch | None:
    """For a box that is one cell."""
    cell, builder = _Cell(box, place), Builder()
    changes = [(cell.read(target), cell.read(value), reducer) for target, value, reducer in stores]
    changes = [c for c in changes if c[2] or _window(c[0]) != _window(c[1])]
    values: dict[_Read, int] = {}
    for read in postorder([value for _, value, _ in changes], cell.arguments):
        node = read[0]
        if type(node) is Apply:
            arguments = tuple([values[argument] for argument in cell.arguments(read)])
            step = Step(node.function, arguments, node.dtypes, node.errors)
            values[read] = builder.apply(step) + node.which
        else:
            values[read] = builder.load(_window(read))
    for target, value, reducer in changes:
        builder.store(_window(target), values[value], reducer)
    return builder.launch(shape_of(box)) if changes else None


def _window(read: _Read) -> Window:
    node, index = read
    return Window(node.source if type(node) is Load else node, index)


class _Cell:
    """Follows views and joins down to a load or a step. Its loops count from the box's corner."""

    def __init__(self, box: Region, place: Place) -> None:
        self._box, self._place, self._index = box, place, of_box(box)
        self._loops = tuple((0, length) for length in shape_of(box))
        self._arguments: dict[_Read, list[_Read]] = {}

    def read(self, node: Expression) -> _Read:
        return self._operand(node, self._index)

    def arguments(self, read: _Read) -> list[_Read]:
        if read not in self._arguments:
            node, index = read
            self._arguments[read] = [self._operand(argument, index) for argument in node.arguments]
        return self._arguments[read]

    def _operand(self, node: Expression, index: Index) -> _Read:
        index = compose(broadcast(node.shape, len(index)), index)
        while True:
            if isinstance(node, View):
                index, node = compose(node.index, index), node.arguments[0]
            elif isinstance(node, Join):
                node, index = self._part(node, index)
            elif type(node) is Load and (placed := self._place(node)) is not node:
                node = placed
            else:
                return node, index

    def _part(self, join: Join, index: Index) -> _Read:
        for region, part in zip(join.regions, join.arguments, strict=True):
            covered = preimage(index, region, self._loops)
            if covered == self._loops:
                return part, compose(within(region), index)
            for loop, (start, stop) in enumerate(covered or ()):
                if (start, stop) != self._loops[loop]:
                    raise _Seam(loop, self._box[loop][0] + (start or stop))
        raise AssertionError(f"no part of {join.regions} has the elements {index} of {self._box}")
