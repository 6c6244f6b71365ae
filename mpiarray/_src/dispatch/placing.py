"""Where fresh arrays go while an operation works for automatic arrays.

The rules stay pure, and know only the explicit default. Their choice is changed here, afterwards.
"""

import math
from contextvars import ContextVar
from typing import TypeVar

from .. import settings
from ..comm.mesh import Mesh, default_mesh, folded
from ..devices.base import DType
from ..layout.boxes.tiling import BoxTiling
from ..layout.caching import cached
from ..layout.grid import Grid
from ..layout.layout import Layout, checked_layout, geometry_for
from ..layout.region import Shape
from ..layout.tiling import Tiling
from ..rules.default import automatic_tiling, default_tiling, rounded_down

Geometry = TypeVar("Geometry", bound=Tiling | BoxTiling)

largest_operand: ContextVar[int | None] = ContextVar("largest_operand", default=None)
"""The elements of the largest array in an automatic call: 0 if all are small, None outside one."""

_MOST_MESH_AXES = 4
_FEWEST_PER_RANK = 16
"""A smaller share is not worth a mesh with more axes."""


def is_automatic_call() -> bool:
    return largest_operand.get() is not None


def mesh_of(layout: Layout | None) -> Mesh:
    return default_mesh() if layout is None else checked_layout(layout).mesh


def tiling_of(shape: Shape, layout: Layout | None) -> Tiling | BoxTiling:
    return fresh_tiling(default_mesh(), shape) if layout is None else geometry_for(layout, shape)


def fresh_tiling(mesh: Grid, shape: Shape) -> Tiling:
    """How to split an array when nothing else decides."""
    return spread_tiling(mesh, shape) if is_automatic_call() else default_tiling(mesh, shape)


def spread_tiling(mesh: Grid, shape: Shape) -> Tiling:
    """The automatic default. If no axis has a part for each rank, it is on a mesh of more axes."""
    rough = tuple(map(rounded_down, shape))  # so that shapes a few cells apart get one mesh
    most = (
        min(len(shape), _MOST_MESH_AXES) if math.prod(rough) >= _FEWEST_PER_RANK * mesh.size else 1
    )
    for lengths in (rough, shape):
        for ndim in range(1, most + 1):
            grid = folded(mesh, ndim) if ndim > 1 else mesh
            if grid and _uses_all_ranks(automatic_tiling(grid, lengths)):
                return automatic_tiling(grid, shape)
    return automatic_tiling(mesh, shape)


def spread_if_grown(natural: Geometry, dtype: DType) -> Geometry | Tiling:
    """A large result that has outgrown its operands must not stay on their few ranks."""
    largest = largest_operand.get()
    if largest is None or natural.size <= largest or not isinstance(natural, Tiling):
        return natural
    if natural.partial_op or is_small(natural.shape, natural.size * dtype.itemsize):
        return natural
    is_chosen = natural is not default_tiling(natural.grid, natural.shape)
    return (
        natural
        if is_chosen and _uses_all_ranks(natural)
        else spread_tiling(natural.grid, natural.shape)
    )


def is_small(shape: Shape, nbytes: int) -> bool:
    """Whether an automatic array of this size is replicated."""
    return nbytes <= settings.SMALL_BYTES or not shape


@cached
def _uses_all_ranks(tiling: Tiling) -> bool:
    is_full = (s.occupancy == s.parts for s in tiling.splits)
    return len(tiling.shard_axes) == tiling.grid.ndim and all(is_full)
