"""Arrays from data that differs between the ranks, which must first agree on what it is."""

from typing import Any, NamedTuple

from ..comm.mesh import channel_along
from ..comm.opening import open_device
from ..core.array import Access, DistArray
from ..core.share import Share
from ..core.table import operation
from ..devices import HOST, Device
from ..devices.base import DType
from ..devices.monoids import check_partial
from ..devices.selection import adopt_gpu, as_block, can_be_own_gpu, is_gpu_array
from ..layout.grid import Grid
from ..layout.inference import infer_tiling
from ..layout.layout import Layout, checked_layout
from ..layout.region import Shape, ShapeLike, as_shape
from ..layout.strides import Strides, common_strides
from ..layout.tiling import owned_by
from .creation import mesh_of, tiling_of
from .operands import checked_root, plain_array
from .results import assign, new_array


@operation
def distribute(
    a: Any, layout: Layout | None = None, root: int = 0, *, device: str | None = None
) -> DistArray:
    """Distribute an array that only `root` has; the other ranks' `a` is ignored.

    Collective. After its shape and dtype, each rank is sent its own part.
    """
    mesh = mesh_of(layout)
    root = checked_root(root, mesh)
    whole: Any = None

    def describe() -> tuple[Shape, DType, bool] | None:
        nonlocal whole
        if mesh.rank != root:
            return None
        if a is None:
            raise TypeError(f"the root, rank {root}, must give the array, not None")
        whole = plain_array(a)
        return whole.shape, whole.dtype, is_gpu_array(whole)

    described = channel_along(mesh).poll(describe)[root]
    assert described is not None
    shape, dtype, on_gpu = described
    origin = open_device(mesh, "cuda") if on_gpu else HOST
    where = origin if on_gpu and device is None else open_device(mesh, device)
    result = new_array(tiling_of(shape, layout), dtype, where)
    at_root = owned_by(mesh, shape, root)
    block = origin.empty(at_root.local_shape, dtype) if whole is None else origin.from_host(whole)
    assign(result._share, Share(block, at_root, origin))
    return result


class _BlockInfo(NamedTuple):
    shape: Shape
    dtype: DType
    strides: Strides
    writable: bool
    gpu: int | None
    on_own_gpu: bool


@operation
def from_local(block: Any, layout: Layout, shape: ShapeLike | None = None) -> DistArray:
    """Wrap each rank's `block`, without a copy. Collective, but only metadata moves.

    A block is a NumPy or CuPy array, or anything with DLPack. The blocks may be uneven, unless
    `layout` fixes their sizes. Replicas must be equal. A rank that is not the `Owner` gives None
    or a zero-size block.
    """
    mesh = checked_layout(layout).mesh

    def describe() -> _BlockInfo | None:
        nonlocal block
        if block is None:
            return None
        block, gpu = as_block(block)
        HOST.check_dtype(block.dtype)
        writable = gpu is not None or block.flags.writeable
        own = gpu is not None and can_be_own_gpu(gpu)
        return _BlockInfo(block.shape, block.dtype, block.strides, writable, gpu, own)

    answers = channel_along(mesh).poll(lambda: (describe(), shape is not None and as_shape(shape)))
    infos = [info for info, _ in answers]
    tiling = infer_tiling(layout, [info and info.shape for info in infos])
    for rank, (_, claimed) in enumerate(answers):
        if claimed not in (False, tiling.shape):
            raise ValueError(
                f"the blocks add up to shape {tiling.shape}; rank {rank} gave {claimed}"
            )
    held = {rank: info for rank, info in enumerate(infos) if info and tiling.regions(rank)}
    dtype, device = _common_dtype(held), _common_device(held, mesh)
    device.check_dtype(dtype)
    check_partial(tiling.partial_op, dtype)
    share = (
        Share(block, tiling, device) if mesh.rank in held else Share.empty(tiling, dtype, device)
    )
    access = Access.WRITABLE if all(info.writable for info in held.values()) else Access.READ_ONLY
    forms = [(info.shape, info.strides) for info in held.values()]
    return DistArray(share, common_strides(forms, tiling.shape, dtype.itemsize), access)


def _common_device(blocks: dict[int, _BlockInfo], mesh: Grid) -> Device:
    gpus = {info.gpu for info in blocks.values()}
    if gpus == {None}:
        return HOST
    if all(info.on_own_gpu for info in blocks.values()):
        if mesh.rank in blocks:
            adopt_gpu(blocks[mesh.rank].gpu or 0)
        return open_device(mesh, "cuda")
    if len(gpus) == 1:
        return open_device(mesh, f"cuda:{gpus.pop()}")
    ranks = {info.gpu: rank for rank, info in reversed(blocks.items())}
    found = [f"{'cpu' if gpu is None else f'GPU {gpu}'} on rank {r}" for gpu, r in ranks.items()]
    raise ValueError(
        f"the blocks disagree in device: {', '.join(found)}; put them all on the host, "
        "or each on the GPU that device='cuda' gives its rank"
    )


def _common_dtype(blocks: dict[int, _BlockInfo]) -> DType:
    (first, model), *others = blocks.items()
    for rank, info in others:
        if info.dtype != model.dtype:
            raise TypeError(
                f"the blocks disagree in dtype: {model.dtype} on rank {first}, "
                f"{info.dtype} on rank {rank}"
            )
    return model.dtype
