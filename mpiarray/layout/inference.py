"""The tiling that a set of ready-made blocks forms."""

from collections.abc import Sequence

from .grid import coords_of, position_of
from .layout import Layout, fixed_mesh_axes, tiling_for, without_bounds
from .region import Shape, shape_of
from .split import Split
from .tiling import Tiling


def infer_tiling(layout: Layout, blocks: Sequence[Shape | None]) -> Tiling:
    """Fit `layout` to the block shape of each rank, or say why they disagree."""
    outline = _outline(without_bounds(layout), blocks)
    held = {rank: block for rank, block in enumerate(blocks) if outline.regions(rank)}
    present = _checked_presence(held, blocks, outline.ndim)
    tiling = outline.with_splits([_split_along(outline, a, present) for a in range(outline.ndim)])
    fixed = fixed_mesh_axes(layout)
    if not fixed:
        return tiling
    wanted = tiling_for(layout, tiling.shape)
    splits = [
        prescribed if fixed.intersection(prescribed.mesh_axes) else found
        for prescribed, found in zip(wanted.splits, tiling.splits, strict=True)
    ]
    return _checked_against(tiling.with_splits(splits), present)


def _outline(layout: Layout, blocks: Sequence[Shape | None]) -> Tiling:
    """Which mesh axes split which array axes. A block with data knows the dimensions best."""
    shapes = sorted((block for block in blocks if block is not None), key=lambda block: 0 in block)
    if not shapes:
        raise ValueError("no rank gave a block")
    return tiling_for(layout, (0,) * len(shapes[0]))


def _checked_presence(
    held: dict[int, Shape | None], blocks: Sequence[Shape | None], ndim: int
) -> dict[int, Shape]:
    present = {}
    for rank, block in enumerate(blocks):
        if rank not in held:
            if block is not None and 0 not in block:
                raise ValueError(f"rank {rank} is not the Owner, but gave a block of shape {block}")
        elif block is None:
            raise ValueError(f"rank {rank} holds a part of this layout, but gave no block")
        elif len(block) != ndim:
            raise ValueError(f"rank {rank} gave a block of shape {block}; others have {ndim} axes")
        else:
            present[rank] = block
    return present


def _split_along(outline: Tiling, axis: int, blocks: dict[int, Shape]) -> Split:
    grid, mesh_axes = outline.grid, outline.splits[axis].mesh_axes
    first_at: dict[int, int] = {}
    for rank, block in blocks.items():
        first = first_at.setdefault(position_of(grid, coords_of(grid, rank), mesh_axes), rank)
        if blocks[first][axis] != block[axis]:
            raise ValueError(
                f"the blocks of ranks {first} and {rank} must agree on axis {axis}, "
                f"but have shapes {blocks[first]} and {block}"
            )
    return Split.of_sizes(mesh_axes, (blocks[first_at[p]][axis] for p in sorted(first_at)))


def _checked_against(tiling: Tiling, blocks: dict[int, Shape]) -> Tiling:
    for rank, block in blocks.items():
        wanted = shape_of(tiling.regions(rank)[0])
        if block != wanted:
            raise ValueError(f"rank {rank} gave a block of shape {block}; the layout has {wanted}")
    return tiling
