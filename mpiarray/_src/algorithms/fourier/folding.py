"""The last axis of an array, folded in C order into the last two of a column-sharded one."""

from ...array.share import Share, TiledShare
from ...layout.flat import Groups
from ...layout.split import Split
from ...layout.tiling import Tiling, evenly_split
from ...primitives.reshape import reshape_into
from ..slicing import sliced, swapped


def folded(lines: TiledShare, rows: int, columns: int) -> TiledShare:
    """Fresh matrices that hold `lines`, then zeros. Collective: one exchange of `lines`."""
    *batch, split = lines.tiling.splits
    by_columns = evenly_split(lines.tiling.grid, columns, split.mesh_axes)
    tiling = lines.tiling.with_splits([*batch, Split.whole(rows), by_columns])
    matrices = Share.empty(tiling, lines.dtype, lines.device, zeroed=split.length < rows * columns)
    source = _padded(lines, _in_full_rows(lines.tiling, -1, columns))
    target = sliced(matrices, -2, 0, source.tiling.shape[-1] // columns)
    reshape_into(source, _groups(source, 1), target, _groups(target, 2))
    return matrices


def unfolded(matrices: TiledShare, result: Tiling, axis: int) -> TiledShare:
    """The first elements of the matrices, along `axis` of `result`. Collective: one exchange.

    `axis` has changed places with the last in `matrices`.
    """
    columns = matrices.tiling.shape[-1]
    padded = Share.empty(_in_full_rows(result, axis, columns), matrices.dtype, matrices.device)
    target = swapped(padded, axis, -1)
    source = sliced(matrices, -2, 0, padded.tiling.shape[axis] // columns)
    reshape_into(source, _groups(source, 2), target, _groups(target, 1))
    return sliced(padded, axis, 0, result.shape[axis]).retiled(result)


def _in_full_rows(tiling: Tiling, axis: int, columns: int) -> Tiling:
    """The last block along `axis` made longer, so that the axis ends with a row."""
    split = tiling.splits[axis]
    sizes = split.sizes
    sizes[split.occupied[-1]] += -split.length % columns
    return tiling.with_split(axis % tiling.ndim, split.resized(sizes))


def _padded(lines: TiledShare, tiling: Tiling) -> TiledShare:
    if tiling.local_shape == lines.tiling.local_shape:
        return lines.retiled(tiling)
    result = Share.empty(tiling, lines.dtype, lines.device, zeroed=True)
    lines.device.copy(result.block[..., : lines.block.shape[-1]], lines.block)
    return result


def _groups(share: TiledShare, merged: int) -> Groups:
    shape = share.tiling.shape
    return (*((length,) for length in shape[:-merged]), shape[-merged:])
