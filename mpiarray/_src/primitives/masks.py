"""Reading and writing through a mask. What is found stays where it is; only the counts travel.

A mask covers the first axes of a table, and is not `Partial`.
"""

import numpy as np

from ..array.share import TiledShare
from ..comm.mesh import channel_along
from ..devices import HOST, Block
from ..layout.grid import group_size, position_of
from ..layout.tiling import Tiling
from ..rules.engine import Candidate
from ..rules.reshaping import merged_in_place
from ..rules.routing import Lookup, mask_rule
from .blockwise import broadcast_block
from .lookup import gather_rows, lookup_of
from .redistribute import aligned
from .reshape import flattened, merged_first
from .scatter import scatter_rows


def gather_masked(table: TiledShare, mask: TiledShare) -> TiledShare:
    """``table[mask]``."""
    mask.device.require_values()
    choice, device, depth = _in_place(table, mask), table.device, mask.tiling.ndim
    if choice is None:
        positions = flat_positions(mask, narrow=True)
        return gather_rows(_flat(table, positions, depth), table, [positions])
    rows = merged_first(aligned(table, choice.operands[0]), depth)
    flags = flattened(aligned(mask, choice.operands[1]).on(device))
    tiling = _selected_tiling(rows.tiling, mask, flags)
    return rows.computed(tiling, lambda block: device.owned(block[flags.block]))


def scatter_masked(
    table: TiledShare,
    mask: TiledShare,
    values: TiledShare | None,
    count: int,
    ufunc: np.ufunc | None,
) -> None:
    """`scatter_rows` where `mask` holds. `values` stand for `count` rows: one, or one for each."""
    choice, device, depth = _in_place(table, mask), table.device, mask.tiling.ndim
    if choice and choice.operands[0] is table.tiling and values and not ufunc and device.has_values:
        _assign_in_place(table, mask, choice.operands[1], values, count)
        return
    if choice and not _is_on_every_host(mask):  # then what it finds need not be routed far
        mask = aligned(mask, choice.operands[1])
    positions = flat_positions(mask)
    _check_count(count, positions.tiling.size)
    scatter_rows(_flat(table, positions, depth), table, [positions], values, ufunc)


def _assign_in_place(
    table: TiledShare, mask: TiledShare, beside: Tiling, values: TiledShare, count: int
) -> None:
    """Bring each rank the values for what it finds, once the mask is `beside` the table."""
    device, shape, depth = table.device, table.tiling.shape, mask.tiling.ndim
    rows = merged_in_place(table.tiling, (shape[:depth], *((n,) for n in shape[depth:])))
    assert rows is not None
    flags = aligned(mask, beside).on(device).apart_from(table)
    selected = _selected_tiling(rows, mask, flags)
    _check_count(count, selected.shape[0])
    block = broadcast_block(values, selected, device)
    if selected.local_size:
        overlaps = device.may_overlap(block, table.block)
        table.block[flags.block] = device.clone(block) if overlaps else block


def _flat(table: TiledShare, positions: TiledShare, depth: int) -> Lookup:
    """The lookup of `positions` in the C order of the table's first `depth` axes."""
    return lookup_of(table, [positions] * depth, positions.tiling.shape)._replace(is_flat=depth > 1)


def _check_count(given: int, selected: int) -> None:
    if given not in (1, selected):
        raise ValueError(f"could not broadcast {given} values to the {selected} under the mask")


def _in_place(table: TiledShare, mask: TiledShare) -> Candidate | None:
    """Where table and mask meet, if what each rank finds there is one run of the result."""
    choice = mask_rule((table.tiling, table.block.itemsize), (mask.tiling, 1))
    return choice if merged_in_place(choice.operands[1], (mask.tiling.shape,)) else None


def _is_on_every_host(mask: TiledShare) -> bool:
    return mask.device is HOST and mask.tiling.is_replicated


def _selected_tiling(rows: Tiling, mask: TiledShare, flags: TiledShare) -> Tiling:
    """Where the selected `rows` are. `flags` is `mask`, aligned with them.

    Collective, unless each rank has the whole mask and can count for the others.
    """
    if not _is_on_every_host(mask):
        flags.device.require_values()
        return with_counts(rows, flags.device.count_true(flags.block))
    split, flat = rows.splits[0], mask.block.reshape(-1)
    spans = zip(split.starts.tolist(), split.stops.tolist(), strict=True)
    counts = [int(np.count_nonzero(flat[start:stop])) for start, stop in spans]
    return rows.with_split(0, split.resized(counts))


def flat_positions(array: TiledShare, narrow: bool = False) -> TiledShare:
    """`flatnonzero`, if `narrow` in 32 bits where that is enough. `array` is not `Partial`."""
    array.device.require_values()
    flat = flattened(array)
    found: Block = flat.device.xp.flatnonzero(flat.block)
    if flat.tiling.region is not None:
        found += flat.tiling.region[0][0]
    if narrow and flat.tiling.size < 2**31:
        found = found.astype(np.int32)
    return TiledShare(flat.device.owned(found), with_counts(flat.tiling, found.size), flat.device)


def with_counts(tiling: Tiling, count: int) -> Tiling:
    """`tiling` with `count` entries of this rank along axis 0. Collective if that is sharded."""
    split, grid = tiling.splits[0], tiling.grid
    if group_size(grid, split.mesh_axes + tiling.owner_axes) == 1:
        return tiling.with_split(0, split.resized([count]))
    position = position_of(grid, grid._coords, split.mesh_axes)
    mine = None if tiling.region is None else (position, count)
    along = sorted(split.mesh_axes + tiling.owner_axes)
    counts = dict(filter(None, channel_along(grid, along).poll(lambda: mine)))
    return tiling.with_split(0, split.resized([counts[p] for p in sorted(counts)]))
