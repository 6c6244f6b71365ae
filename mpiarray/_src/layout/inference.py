"""The tiling that a set of ready-made blocks forms."""

from collections.abc import Sequence
from typing import Any

from .boxes.tiling import BoxTiling, shape_of_part
from .grid import coords_of, position_of
from .layout import Layout, fixed_mesh_axes, geometry_for, has_boxes, tiling_for, without_bounds
from .placements import Shard
from .region import Shape, shape_of
from .split import Split
from .tiling import Tiling


def infer_geometry(
    layout: Layout, blocks: Sequence[Shape | None], claims: Sequence[Shape | None]
) -> Tiling | BoxTiling:
    """Fit `layout` to the block shape of each rank, or say why they disagree.

    `claims` has what each rank says that the whole shape is.
    """
    if not any(block is not None for block in blocks):
        raise ValueError("no rank gave a block")
    if has_boxes(layout):
        shape = next((claim for claim in claims if claim is not None), None)
        found: Tiling | BoxTiling = _checked_parts(_bound(layout, shape), blocks)
    else:
        found = _infer_tiling(layout, blocks)
    for rank, claim in enumerate(claims):
        if claim not in (None, found.shape):
            raise ValueError(f"the blocks add up to shape {found.shape}; rank {rank} gave {claim}")
    return found


def guess_geometry(layout: Layout, block: Shape, shape: Shape | None) -> Tiling | BoxTiling:
    """`infer_geometry` from this rank's block alone, taking the others to be alike by default."""
    if has_boxes(layout) or shape is not None:
        return _bound(layout, shape)
    outline, given = _outline(without_bounds(layout), [block]), layout.placements or ()
    lengths = [n * split.parts for n, split in zip(block, outline.splits, strict=True)]
    for axis, split in enumerate(outline.splits):
        outermost = given[split.mesh_axes[0]] if given and split.mesh_axes else None
        if split.mesh_axes and layout.shape is not None:
            lengths[axis] = layout.shape[axis]
        elif isinstance(outermost, Shard) and outermost.sizes is not None:
            lengths[axis] = sum(outermost.sizes)
    return tiling_for(layout, tuple(lengths))


def _bound(layout: Layout, shape: Shape | None) -> Any:
    shape = layout.shape if shape is None else shape
    if shape is None:
        raise ValueError(f"the blocks do not show the shape of an array in {layout}; give shape=")
    return geometry_for(layout, shape)


def _checked_parts(box_tiling: BoxTiling, blocks: Sequence[Shape | None]) -> BoxTiling:
    if box_tiling.most_parts > 1:
        raise ValueError("some rank holds several boxes of this layout; use from_blocks")
    for rank, block in enumerate(blocks):
        wanted = next(map(shape_of_part, box_tiling.parts(rank)), None)
        is_nothing = (block is None or 0 in block) and wanted is None
        if block != wanted and not is_nothing and not (block is None and 0 in (wanted or ())):
            raise ValueError(f"rank {rank} gave a block of shape {block}; the layout has {wanted}")
    return box_tiling


def _infer_tiling(layout: Layout, blocks: Sequence[Shape | None]) -> Tiling:
    outline = _outline(without_bounds(layout), blocks)
    present = _checked_presence(outline, blocks)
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
    return tiling_for(layout, (0,) * len(shapes[0]))


def _checked_presence(outline: Tiling, blocks: Sequence[Shape | None]) -> dict[int, Shape]:
    """The blocks of the ranks that are to have one."""
    present, ndim = {}, outline.ndim
    for rank, block in enumerate(blocks):
        if not outline.regions(rank):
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
    return Split.of_sizes(mesh_axes, [blocks[first_at[p]][axis] for p in sorted(first_at)])


def _checked_against(tiling: Tiling, blocks: dict[int, Shape]) -> Tiling:
    for rank, block in blocks.items():
        wanted = shape_of(tiling.regions(rank)[0])
        if block != wanted:
            raise ValueError(f"rank {rank} gave a block of shape {block}; the layout has {wanted}")
    return tiling
