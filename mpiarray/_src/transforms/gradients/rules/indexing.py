"""Reading and writing through index arrays and masks. The work is that of the entries."""

import math
from typing import Any

import numpy as np

from ....array.distarray import DistArray
from ....numpy.creation.ranges import arange
from ....ops.indexing import copy_where, gather_entries, scatter_entries
from ..places import reshaped
from ..steps import RESULT, Step


def _gather(
    step: Step, table: DistArray, indices: Any, axes: Any, shape: Any, batch: Any = ()
) -> None:
    def add(adjoint: DistArray, g: DistArray, indices: Any) -> None:
        scatter_entries(adjoint, g, np.add, indices, axes, _rows(g, indices, shape), batch)

    step.adds(table, add, list(indices))


def _rows(values: DistArray, indices: Any, shape: Any) -> Any:
    """For a mask, `scatter_entries` takes the number of rows in place of a shape."""
    return values.shape[:1] if indices[0].dtype == bool else shape


class _Entries:
    """Of tables like that of one call. The indices are passed in, as they must be kept."""

    def __init__(self, axes: Any, shape: Any, batch: Any) -> None:
        self._axes, self._shape, self._batch = axes, shape, batch

    def read(self, table: Any, indices: Any) -> Any:
        return gather_entries(table, indices, self._axes, self._shape, self._batch)

    def write(self, table: Any, values: Any, ufunc: Any, indices: Any) -> None:
        shape = _rows(values, indices, self._shape)
        scatter_entries(table, values, ufunc, indices, self._axes, shape, self._batch)

    def take(self, adjoint: DistArray, indices: Any) -> Any:
        """Of entries that were assigned, where the last duplicate has won."""
        g = self.read(adjoint, indices)
        self.write(adjoint, np.zeros_like(g), None, indices)
        if indices[0].dtype == bool or math.prod(self._shape) < 2:
            return g
        with g.mesh:
            numbers = reshaped(arange(math.prod(self._shape), device=g.device), self._shape)
        others = [axis for axis in range(adjoint.ndim) if axis not in self._axes]
        one_each = tuple(
            slice(1) if axis in others else slice(None) for axis in range(adjoint.ndim)
        )
        winners, numbers = (
            np.empty_like(adjoint[one_each], int),
            numbers[(..., *[None] * len(others))],
        )
        self.write(winners, numbers, None, indices)
        return np.where(self.read(winners, indices) == numbers, g, 0)

    def share(self, g: Any, old: Any, values: Any, new: Any, indices: Any) -> list[Any]:
        """A maximum's or minimum's adjoint goes to all that equal it, in equal parts."""
        wins, ties = self.read(new, indices) == values, (old == new).astype(g.dtype)
        self.write(ties, wins.astype(g.dtype), np.add, indices)
        g = g / ties
        return [np.where(old == new, g, 0), np.where(wins, self.read(g, indices), 0)]


def _scatter(
    step: Step, table: DistArray, values: Any, ufunc: Any, indices: Any, *rest: Any
) -> None:
    entries, indices = _Entries(*(*rest, ())[:3]), list(indices)
    if ufunc in (np.maximum, np.minimum):
        step.flow_together([table, values], entries.share, table, values, RESULT, indices)
    elif ufunc in (None, np.add, np.subtract):
        step.flows(values, np.negative if ufunc is np.subtract else lambda g: g)
        step.takes(table, entries.take if ufunc is None else entries.read, indices)
        step.patches(
            entries.read, lambda table, old, at: entries.write(table, old, None, at), indices
        )


def _copy_where(step: Step, dst: Any, src: Any, mask: Any) -> None:
    step.flows(src, lambda g, mask: g if mask is True else np.where(mask, g, 0), mask)
    step.ignores(dst)
    if mask is not True:
        step.flows(dst, lambda g, mask: np.where(mask, 0, g), mask)


RULES: dict[Any, Any] = {
    copy_where: _copy_where,
    gather_entries: _gather,
    scatter_entries: _scatter,
}
