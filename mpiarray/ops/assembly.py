"""Arrays from data that differs between the ranks, which must first agree on what it is."""

from typing import Any, NamedTuple

from ..comm.mesh import channel_along
from ..core.array import Access, DistArray
from ..core.monoids import check_partial
from ..core.share import Share
from ..core.table import operation
from ..devices import HOST, device_holding, find_device
from ..devices.base import DType
from ..layout.inference import infer_tiling
from ..layout.layout import Layout, checked_layout
from ..layout.region import Shape, ShapeLike, as_shape
from ..layout.strides import Strides, common_strides
from ..layout.tiling import owned_by
from .creation import mesh_of, tiling_of
from .operands import checked_root, host_array
from .results import assign, new_array


@operation
def distribute(
    a: Any, layout: Layout | None = None, root: int = 0, *, device: str | None = None
) -> DistArray:
    """Distribute an array that only `root` has; the other ranks' `a` is ignored.

    Collective. After its shape and dtype, each rank is sent its own part.
    """
    mesh, where = mesh_of(layout), find_device(device)
    root = checked_root(root, mesh)
    whole: Any = None

    def describe() -> tuple[Shape, DType] | None:
        nonlocal whole
        if mesh.rank != root:
            return None
        if a is None:
            raise TypeError(f"the root, rank {root}, must give the array, not None")
        whole = host_array(a)
        return whole.shape, whole.dtype

    described = channel_along(mesh).poll(describe)[root]
    assert described is not None
    shape, dtype = described
    result = new_array(tiling_of(shape, layout), dtype, where)
    at_root = owned_by(mesh, shape, root)
    source = Share.empty(at_root, dtype, HOST) if whole is None else Share(whole, at_root, HOST)
    assign(result._share, source)
    return result


class _BlockInfo(NamedTuple):
    shape: Shape
    dtype: DType
    strides: Strides
    writable: bool


@operation
def from_local(block: Any, layout: Layout, shape: ShapeLike | None = None) -> DistArray:
    """Wrap each rank's `block`, without a copy. Collective, but only metadata moves.

    The blocks may be uneven, unless `layout` fixes their sizes. Replicas must be equal. A rank
    that is not the `Owner` gives None or a zero-size block.
    """
    mesh, device = checked_layout(layout).mesh, find_device(None)
    shape = None if shape is None else as_shape(shape)

    def describe() -> _BlockInfo | None:
        nonlocal block, device
        if block is None:
            return None
        device, block = device_holding(block)
        device.check_dtype(block.dtype)
        return _BlockInfo(block.shape, block.dtype, block.strides, device.is_writable(block))

    infos = channel_along(mesh).poll(describe)
    tiling = infer_tiling(layout, [info and info.shape for info in infos], shape)
    held = {rank: info for rank, info in enumerate(infos) if info and tiling.regions(rank)}
    dtype = _common_dtype(held)
    check_partial(tiling.partial_op, dtype)
    share = (
        Share.empty(tiling, dtype, device)
        if tiling.region is None
        else Share(block, tiling, device)
    )
    access = Access.WRITABLE if all(info.writable for info in held.values()) else Access.READ_ONLY
    forms = [(info.shape, info.strides) for info in held.values()]
    return DistArray(share, common_strides(forms, tiling.shape, dtype.itemsize), access)


def _common_dtype(blocks: dict[int, _BlockInfo]) -> DType:
    (first, model), *others = blocks.items()
    for rank, info in others:
        if info.dtype != model.dtype:
            raise TypeError(
                f"the blocks disagree in dtype: {model.dtype} on rank {first}, "
                f"{info.dtype} on rank {rank}"
            )
    return model.dtype
