"""The transfer primitive: copy regions between tilings in at most one exchange."""

from collections.abc import Sequence
from typing import TypeVar, overload

from ..array.share import AnyTiling, Share, TiledShare
from ..devices import Block, Device
from ..layout.boxes.conversion import as_box_tiling
from ..layout.boxes.plan import plan_parts
from ..layout.grid import Grid, rank_map
from ..layout.plans.traffic import Routine
from ..layout.plans.transfer import Plan, plan_join, plan_transfer
from ..layout.region import Shape
from ..layout.tiling import Tiling
from .exchange import Exchange

AnyShare = TypeVar("AnyShare", bound=Share)


def transfer(source: Share, target: Share) -> None:
    """Copy `source` into `target`, casting if need be. The two may overlap in memory."""
    if not (isinstance(source, TiledShare) and isinstance(target, TiledShare)):
        rank_map(source.tiling.grid, target.tiling.grid)  # raises if their ranks differ
        transfer_parts(source, target, target.tiling.grid, target.device)
    elif source.tiling is target.tiling:
        target.device.copy(target.block, source.block)
    else:
        block, tiling = source.block, source.tiling
        plan = plan_transfer(tiling, target.tiling, block.itemsize, tiling.grid._rank)
        Exchange(plan, (block,), (target.block,), block.dtype, source.device).run()


def transfer_parts(source: Share, target: Share, grid: Grid, device: Device) -> None:
    """`transfer` between any two layouts, as box tilings on a `grid` that has the ranks of both."""
    if source.tiling is target.tiling:
        pairs = zip(target.blocks, safe_to_read(source, target).blocks, strict=True)
        for into, block in pairs:
            device.copy(into, block)
        return
    held, wanted = (as_box_tiling(share.tiling, grid) for share in (source, target))
    plan = plan_parts(held, wanted, source.dtype.itemsize, grid._rank, Routine.ALLTOALLV)
    Exchange(plan, source.apart_from(target).blocks, target.blocks, source.dtype, device).run()


def safe_to_read(source: AnyShare, target: Share) -> AnyShare:
    """`source`, or a copy if writing `target` block by block could change it before it is read."""
    is_alike = source.tiling is target.tiling and source.device is target.device
    if is_alike and all(map(source.device.is_same_view, source.blocks, target.blocks)):
        return source
    return source.apart_from(target)


def join(parts: Sequence[tuple[TiledShare, Shape]], target: TiledShare) -> None:
    """Copy each part to its offset in `target`, which overlaps none of them."""
    placed = tuple((share.tiling, offset) for share, offset in parts)
    plan = plan_join(placed, target.tiling, target.dtype.itemsize, target.tiling.grid._rank)
    join_as_planned(plan, [share.block for share, _ in parts], target)


def join_as_planned(plan: Plan, blocks: Sequence[Block], target: TiledShare) -> None:
    Exchange(plan, blocks, (target.block,), target.block.dtype, target.device).run()


@overload
def transferred(source: Share, tiling: Tiling) -> TiledShare: ...
@overload
def transferred(source: Share, tiling: AnyTiling) -> Share: ...
def transferred(source: Share, tiling: AnyTiling) -> Share:
    """`source` in `tiling`. If nothing has to move, it is a view."""
    if source.tiling is tiling:
        return source
    if isinstance(source, TiledShare) and type(tiling) is Tiling:
        plan = plan_transfer(source.tiling, tiling, source.block.itemsize, source.tiling.grid._rank)
        if plan.routine is Routine.LOCAL and (plan.kept or not source.device.has_values):
            return source.mapped(tiling, lambda block: block[plan.kept[0][0].key])
    return moved(source, tiling)


@overload
def moved(source: Share, tiling: Tiling) -> TiledShare: ...
@overload
def moved(source: Share, tiling: AnyTiling) -> Share: ...
def moved(source: Share, tiling: AnyTiling) -> Share:
    """`source` itself if it is in `tiling`, else a C-contiguous copy that is."""
    if source.tiling is tiling:
        return source
    target = Share.empty(tiling, source.dtype, source.device)
    transfer(source, target)
    return target
