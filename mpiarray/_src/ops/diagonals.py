"""The diagonals that repeated labels select."""

from collections.abc import Sequence
from string import ascii_letters

from ..array.distarray import Access, DistArray
from ..devices import Block
from ..dispatch.mirrors import as_mirror
from ..dispatch.operands import tiled
from ..dispatch.operation import operation
from ..layout.layout import layout_of
from ..layout.tiling import Tiling, evenly_split, without_partials
from ..rules.default import default_tiling
from ..rules.product import Labels
from .views import with_access

Groups = Sequence[Sequence[int]]
"""For each axis of the result, the axes whose indices must agree."""


def diagonal_of(array: DistArray, labels: Labels) -> tuple[DistArray, Labels]:
    """The elements whose indices agree wherever the labels do, and their labels.

    It is a view, unless two axes with one label are sharded, or the layout is of boxes. Then it is
    a read-only view of a mirror in which only one is.
    """
    distinct = tuple(dict.fromkeys(labels))
    if distinct == labels:
        return array, labels
    groups = [[axis for axis, other in enumerate(labels) if other == label] for label in distinct]
    held = array._share.tiling
    tiling = held if isinstance(held, Tiling) else default_tiling(array.mesh, array.shape)
    for axes in groups:
        if sum(bool(tiling.splits[axis].mesh_axes) for axis in axes) > 1:
            tiling = _sharded_on_first(without_partials(tiling), axes)
    if tiling is not held:
        copy = array.redistribute(layout_of(tiling))
        array = with_access(as_mirror(copy, array, array._extent()), Access.READ_ONLY)
    return _diagonal(array, groups), distinct


def as_diagonal(copy: DistArray, square: DistArray) -> DistArray:
    """Let a fresh `copy` stand for NumPy's read-only view of the last two axes' diagonal."""
    extent = square._extent()
    *outer, down, across = extent.strides
    diagonal = extent._replace(shape=copy.shape, strides=(*outer, down + across))
    return with_access(as_mirror(copy, square, diagonal), Access.READ_ONLY)


def _sharded_on_first(tiling: Tiling, axes: Sequence[int]) -> Tiling:
    splits = list(tiling.splits)
    for axis in axes:
        mesh_axes = tiling.mesh_axes_of(axes) if axis == axes[0] else ()
        splits[axis] = evenly_split(tiling.grid, tiling.shape[axis], mesh_axes)
    return tiling.with_splits(splits)


@operation("diagonal", reads=slice(0))
def _diagonal(array: DistArray, groups: Groups) -> DistArray:
    share = tiled(array._share)
    tiling = share.tiling
    leaders = [max(axes, key=lambda axis: tiling.splits[axis].mesh_axes) for axes in groups]
    group_of = {axis: number for number, axes in enumerate(groups) for axis in axes}
    letters = "".join(ascii_letters[group_of[axis]] for axis in range(array.ndim))

    def local_diagonal(block: Block) -> Block:
        assert tiling.region is not None
        key = [slice(None)] * array.ndim
        for axes, leader in zip(groups, leaders, strict=True):
            for axis in set(axes) - {leader}:
                key[axis] = slice(*tiling.region[leader])
        return share.device.xp.einsum(
            f"{letters}->{ascii_letters[: len(groups)]}", block[tuple(key)]
        )

    view = share.mapped(tiling.with_splits([tiling.splits[i] for i in leaders]), local_diagonal)
    return array._view(view, tuple(sum(array.strides[axis] for axis in axes) for axes in groups))
