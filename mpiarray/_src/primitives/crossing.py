"""Copy between meshes whose ranks differ."""

from ..array.share import Share
from ..comm.mesh import common_parent
from ..comm.opening import open_device
from ..layout.tiling import without_partials
from .redistribute import aligned, write_partial
from .transfer import transfer_parts


def cross(source: Share, target: Share) -> None:
    """`copy_into` in one `Alltoallv` over the common parent, whose other ranks take part too."""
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
