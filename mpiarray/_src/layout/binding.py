"""From placements to a tiling, and back."""

from numpy.lib.array_utils import normalize_axis_index

from .caching import cached, charge
from .grid import Grid
from .placements import Placement, Shard
from .region import Shape
from .split import Split, even_sizes
from .tiling import Tiling


@cached
def bind(
    grid: Grid, placements: tuple[Placement, ...], shape: Shape, nesting: Shape | None = None
) -> Tiling:
    """Tile `shape`. Mesh axes divide it in the order of `nesting`, by default their own."""
    splits = list(map(Split.whole, shape))
    for mesh_axis in nesting or range(grid.ndim):
        shard = placements[mesh_axis]
        if isinstance(shard, Shard):
            axis = normalize_axis_index(shard.axis, len(shape), f"{shard} of shape {shape}")
            _check_sizes(shard, splits[axis])
            splits[axis] = splits[axis].nested(mesh_axis, grid.shape[mesh_axis], shard.sizes)
    roles = tuple(None if isinstance(p, Shard) else p for p in placements)
    return Tiling(grid, tuple(splits), roles)


def _check_sizes(shard: Shard, outer: Split) -> None:
    if shard.sizes is not None and not outer.longest == outer.shortest == sum(shard.sizes):
        lengths = tuple(outer.sizes.tolist())
        divided = f"blocks of lengths {lengths}" if outer.mesh_axes else f"length {outer.length}"
        raise ValueError(f"the sizes of {shard} add up to {sum(shard.sizes)}, but split {divided}")


@cached
def refit(tiling: Tiling, shape: Shape) -> Tiling:
    """The same bounds for another shape, which must agree on the sharded axes."""
    splits = list(map(Split.whole, shape))
    for axis, split in enumerate(tiling.splits):
        if split.mesh_axes:
            if axis >= len(shape) or shape[axis] != split.length:
                raise ValueError(
                    f"a layout bound to shape {tiling.shape} does not fit shape {shape}: "
                    f"its sharded axis {axis} must have length {split.length}"
                )
            splits[axis] = split
    return tiling.with_splits(splits)


@cached
def placements_of(tiling: Tiling) -> tuple[Placement, ...] | None:
    """The placements that rebuild `tiling` exactly, if there are any."""
    found: dict[int, Placement] = {m: role for m, role in enumerate(tiling.roles) if role}
    for axis, split in enumerate(tiling.splits):
        found.update(_likely_shards(tiling.grid, axis, split))
    placements = tuple(found[mesh_axis] for mesh_axis in range(tiling.grid.ndim))
    try:
        rebuilt = bind(tiling.grid, placements, tiling.shape)
    except ValueError:  # nested sizes that differ from one outer block to the next
        return None
    return placements if rebuilt is tiling else None


def _likely_shards(grid: Grid, axis: int, split: Split) -> dict[int, Shard]:
    """Read each level of nesting off the first block of the level above."""
    shards, sizes = {}, split.sizes
    for mesh_axis in split.mesh_axes:
        parts = grid.shape[mesh_axis]
        blocks = sizes.reshape(parts, -1)
        level, sizes = blocks.sum(1), blocks[0]
        is_even = (level == even_sizes(int(level.sum()), parts)).all()
        charge(0 if is_even else 40 * parts)
        shards[mesh_axis] = Shard(axis, None if is_even else level.tolist())
    return shards
