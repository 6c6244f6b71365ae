"""Copy between any two tilings, `Partial` ones included."""

from collections.abc import Callable
from typing import overload

from ..array.share import AnyTiling, Share, TiledShare
from ..comm.mesh import common_parent
from ..comm.opening import open_device
from ..layout.placements import Owner
from ..layout.tiling import Tiling, with_partials_as, without_partials
from .combine import resolve
from .transfer import transfer, transfer_parts, transferred


def copy_into(source: Share, target: Share) -> None:
    """Give `target` the values of `source`, which has its shape and device. They may overlap."""
    shared = _shared_partial_axes(source, target)
    if shared:
        assert isinstance(source, TiledShare) and isinstance(target, TiledShare)
        copy_into(source.stacked(shared), target.stacked(shared))
    elif target.tiling.partial_op:
        write_partial(target, lambda first: copy_into(source, first))
    elif source.tiling.partial_op:
        transfer(aligned(source, target.tiling), target)
    else:
        transfer(source, target)


def cross(source: Share, target: Share) -> None:
    """`copy_into` between meshes whose ranks differ: one `Alltoallv` over their common parent."""
    grids = source.tiling.grid, target.tiling.grid
    parent = common_parent(*grids)
    if parent is None:
        raise ValueError(
            f"arrays cannot move between {grids[0]} and {grids[1]}: their ranks differ, and they "
            "have no common parent. Make both with Mesh(ranks=...) from one communicator"
        )
    if target.tiling.partial_op:
        write_partial(target, lambda first: cross(source, first))
        return
    source = aligned(source, without_partials(source.tiling))
    transfer_parts(source, target, parent, open_device(parent, source.device.name))


@overload
def aligned(source: Share, tiling: Tiling) -> TiledShare: ...
@overload
def aligned(source: Share, tiling: AnyTiling) -> Share: ...
def aligned(source: Share, tiling: AnyTiling) -> Share:
    """The values of `source` in `tiling`, which is not `Partial`. For reading: it may be a view."""
    if source.tiling.partial_op:
        assert isinstance(source, TiledShare)
        combined = tiling if type(tiling) is Tiling else without_partials(source.tiling)
        source = resolve(source, combined)
    return transferred(source, tiling)


def write_partial(target: Share, write: Callable[[TiledShare], None]) -> None:
    """Let `write` fill the term at coordinate 0, and make the other terms the identity."""
    assert isinstance(target, TiledShare)
    tiling = target.tiling
    write(target.mapped(with_partials_as(tiling, Owner(0)), lambda block: block))
    if not tiling.holds_first_term:
        target.fill_with_identity()


def _shared_partial_axes(source: Share, target: Share) -> tuple[int, ...]:
    """The mesh axes along which the terms can be copied one by one."""
    first, second = source.tiling, target.tiling
    if first.partial_op is None or first.partial_op != second.partial_op:
        return ()
    if first.grid is not second.grid or source.dtype != target.dtype:
        return ()
    return tuple(axis for axis in first.partial_axes if axis in second.partial_axes)
