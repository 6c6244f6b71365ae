"""`Halo`: ghost cells for users' own kernels."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..algorithms.halo import PaddedShare
from ..array.distarray import DistArray
from ..comm.definition import as_flags
from ..devices import Block
from ..dispatch.arguments import unstretched
from ..dispatch.operands import model_tiling, writable_share
from ..dispatch.operation import operation
from ..dispatch.results import assign
from ..dispatch.sites import holders
from ..layout.boxes.ghosts import Widths
from ..layout.region import Box
from ..layout.strides import dense_strides
from ..layout.tiling import Tiling, without_partials


class Halo:
    """A copy of `x` with ghost cells around each block. Not collective, unless `x` is `Partial`.

    `width` is a number, or has for each axis a number or a pair ``(before, after)``. An axis
    wraps round if the mesh axis that splits it is periodic, or as `periodic` says for each array
    axis. The ghost cells start as zeros. Those past an edge that does not wrap are never touched.
    """

    def __init__(
        self,
        x: DistArray,
        width: int | Sequence[int | Sequence[int]],
        periodic: bool | Sequence[bool] | None = None,
    ) -> None:
        if not isinstance(x, DistArray):
            raise TypeError(f"a halo needs a DistArray, not {type(x).__name__}")
        if not x.ndim:
            raise ValueError("a 0-d array has no neighbours, and so no halo")
        self._width = _checked_widths(width, x.ndim)
        wraps = _wraps(x) if periodic is None else as_flags(periodic, x.ndim, "array")
        geometry = without_partials(model_tiling(x))
        self._padded = PaddedShare(geometry, x.dtype, x._share.device, self._width, wraps)
        self._array = DistArray(self._padded.interior, dense_strides(x.shape, x.itemsize, gap=1))
        _fill(self._array, x)
        self._array._automatic = x._automatic

    @property
    def width(self) -> tuple[tuple[int, int], ...]:
        """For each axis, the ghost cells before and after a block."""
        return self._width

    @property
    def array(self) -> DistArray:
        """The blocks without their ghost cells: a view, with the boxes of `x`."""
        return self._array

    @array.setter
    def array(self, values: Any) -> None:
        """Write to the interior; `h.array += 1` ends here."""
        if values is not self._array:
            self._array[...] = values

    @property
    def local(self) -> Block:
        """This rank's block with its ghost cells, C-contiguous. Zero-size if it has no block."""
        self._array._hand_out()
        return DistArray(self._padded.whole).local

    @local.setter
    def local(self, values: Any) -> None:
        self._array._escape()
        DistArray(self._padded.whole).local = values

    @property
    def blocks(self) -> list[tuple[Box, Block]]:
        """Each of this rank's non-empty boxes, and its block with ghost cells."""
        self._array._hand_out()
        pairs = DistArray(self._padded.whole).blocks
        inner = ((_without_ghosts(box, self._width), block) for box, block in pairs)
        return [(box, block) for box, block in inner if 0 not in box.shape]

    def exchange(self) -> None:
        """Fill the ghost cells, corners included. Collective; only neighbours exchange messages."""
        _exchange(self._padded, self._array)

    def accumulate(self) -> None:
        """Add each ghost cell to the cell that it stands for, then zero it. Collective."""
        sample = np.empty(0, self._array.dtype)
        np.add(sample, sample, out=sample)  # a dtype without addition raises on every rank
        _accumulate(self._padded, self._array)

    def __repr__(self) -> str:
        return f"Halo({self._array!r}, width={self._width})"


holders.add(Halo)


@operation("Halo")
def _fill(interior: DistArray, x: DistArray) -> None:
    assign(interior._share, unstretched(DistArray(x._share, x._strides))._share)


@operation("exchange")
def _exchange(padded: PaddedShare, interior: DistArray) -> None:
    padded.exchange()


@operation("accumulate", updates=True)
def _accumulate(padded: PaddedShare, interior: DistArray) -> None:
    writable_share(interior, "the halo")
    padded.accumulate()


def _without_ghosts(box: Box, widths: Widths) -> Box:
    shape = tuple(length - sum(width) for length, width in zip(box.shape, widths, strict=True))
    return Box(box.offset, shape, box.rank)


def _checked_widths(width: Any, ndim: int) -> Widths:
    entries = list(width) if np.iterable(width) else [width] * ndim
    pairs = [tuple(entry) if np.iterable(entry) else (entry, entry) for entry in entries]
    if len(pairs) != ndim or any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"width needs a number or a pair for each of {ndim} axes, not {width}")
    widths = tuple((operator.index(before), operator.index(after)) for before, after in pairs)
    if min(map(min, widths)) < 0:
        raise ValueError(f"a halo's width cannot be negative: {width}")
    return widths


def _wraps(x: DistArray) -> tuple[bool, ...]:
    """Where mesh axes nest, the outermost is the one that ends at the array's edges."""
    tiling, periodic = model_tiling(x), x.mesh.periodic
    if isinstance(tiling, Tiling):
        return tuple(bool(s.mesh_axes) and periodic[s.mesh_axes[0]] for s in tiling.splits)
    if any(periodic):
        raise ValueError("a box layout ties no array axis to a periodic mesh axis; give periodic=")
    return (False,) * x.ndim
