"""The diagonals that repeated labels select."""

from collections.abc import Sequence
from string import ascii_letters
from typing import Any

from ....array.distarray import Access, DistArray
from ....array.share import TiledShare
from ....dispatch.operands import reduce_partials
from ....layout.tiling import evenly_split
from ....primitives.transfer import moved
from ....rules.product import Labels


def diagonal_of(array: DistArray, labels: Labels) -> tuple[DistArray, Labels]:
    """The elements whose indices agree wherever the labels do, and their labels.

    It is a view, unless two axes with one label are sharded. Then the array is first moved so
    that one is, and the result is read-only.
    """
    distinct = tuple(dict.fromkeys(labels))
    if distinct == labels:
        return array, labels
    share, access = array._share, array._access
    groups = [[axis for axis, other in enumerate(labels) if other == label] for label in distinct]
    for axes in groups:
        if sum(bool(share.tiling.splits[axis].mesh_axes) for axis in axes) > 1:
            share, access = _sharded_on_first(share, axes), Access.READ_ONLY
    tiling = share.tiling
    leaders = [max(axes, key=lambda axis: tiling.splits[axis].mesh_axes) for axes in groups]
    letters = [ascii_letters[distinct.index(label)] for label in labels]

    def local_diagonal(block: Any) -> Any:
        assert tiling.region is not None
        key = [slice(None)] * len(labels)
        for axes, leader in zip(groups, leaders, strict=True):
            for axis in set(axes) - {leader}:
                key[axis] = slice(*tiling.region[leader])
        signature = f"{''.join(letters)}->{ascii_letters[: len(distinct)]}"
        return share.device.xp.einsum(signature, block[tuple(key)])

    view = share.mapped(tiling.with_splits([tiling.splits[i] for i in leaders]), local_diagonal)
    strides = tuple(sum(array.strides[axis] for axis in axes) for axes in groups)
    return DistArray(view, strides, access), distinct


def _sharded_on_first(share: TiledShare, axes: Sequence[int]) -> TiledShare:
    share = reduce_partials(share)
    tiling, splits = share.tiling, list(share.tiling.splits)
    for axis in axes:
        mesh_axes = tiling.mesh_axes_of(axes) if axis == axes[0] else ()
        splits[axis] = evenly_split(tiling.grid, tiling.shape[axis], mesh_axes)
    return moved(share, tiling.with_splits(splits))
