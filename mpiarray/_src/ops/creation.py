"""Fresh arrays. Each rank builds only its own blocks."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..array.distarray import Access, DistArray
from ..array.share import AnyTiling, BoxShare, Share, TiledShare
from ..comm.opening import open_device
from ..comm.predicting import poll
from ..devices import Block, Device
from ..devices.base import DType
from ..devices.monoids import check_partial
from ..dispatch.kernel_errors import note_kernel_error
from ..dispatch.operands import Context, mixed_devices, model_tiling, writable_share
from ..dispatch.operation import operation
from ..dispatch.placing import fresh_tiling
from ..dispatch.results import assign, axis_order, check_out_shape, destination, new_array
from ..layout.binding import refit
from ..layout.boxes.tiling import BoxTiling
from ..layout.grid import Grid
from ..layout.layout import Layout
from ..layout.region import Region, Shape
from ..layout.strides import Strides
from ..layout.tiles import tiles
from ..layout.tiling import Tiling, owned_by, without_partials
from ..primitives.redistribute import write_partial
from .custom import common_dtype


@operation(reads=slice(0))
def allocate(
    tiling: AnyTiling,
    dtype: DType,
    device: str | None,
    order: str | None = "C",
    zeroed: bool = False,
    model: DistArray | None = None,
) -> DistArray:
    """An array of unset values, or of zeros. The orders "K" and "A" follow `model`."""
    memory = axis_order(order, tiling.ndim, model)
    array = new_array(tiling, dtype, open_device(tiling.grid, device), memory, zeroed)
    if zeroed and tiling.partial_op:
        write_partial(array._share, lambda first: None)
    return array


@operation(reads=slice(0))
def fill_boxes(
    array: DistArray, write: Callable[[Device, Block, Region], None], in_chunks: bool = True
) -> DistArray:
    """Call ``write(device, block, region)`` for each non-empty box of this rank.

    What it writes, and where, must depend on the indices alone. Chunks keep its temporaries small.
    """

    def fill(share: Share) -> None:
        device = share.device
        for region, block in share.boxes():
            if not in_chunks or block.size <= device.chunk_size:
                write(device, block, region)
                continue
            for tile in tiles(block.shape, device.chunk_size):
                cuts = zip(region, tile, strict=True)
                write(device, block[tile], tuple((i + c.start, i + c.stop) for (i, _), c in cuts))

    return overwrite(array, fill)


def overwrite(array: DistArray, fill: Callable[[Share], None]) -> DistArray:
    """Let `fill` write the array's share, or the first term of a `Partial` one."""
    share = writable_share(array, "the output array")
    try:
        if share.tiling.partial_op:
            write_partial(share, fill)
        else:
            fill(share)
    except Exception as error:
        note_kernel_error(error, "fill", [array])
        raise
    return array


@operation()
def wrap_blocks(
    blocks: Sequence[Block],
    tiling: AnyTiling,
    dtype: DType,
    device: str,
    strides: Strides | None,
    access: Access,
) -> DistArray:
    """An array on the memory of this rank's `blocks`, which fit `tiling`."""
    where = open_device(tiling.grid, device)
    where.check_dtype(dtype)
    check_partial(tiling.partial_op, dtype)
    if not blocks:
        return DistArray(Share.empty(tiling, dtype, where), strides, access)
    if isinstance(tiling, BoxTiling):
        return DistArray(BoxShare(blocks, tiling, where, dtype), strides, access)._escape()
    return DistArray(TiledShare(blocks[0], tiling, where), strides, access)._escape()


@operation()
def scatter_from_root(
    whole: Any, root: int, origin: str, tiling: AnyTiling, dtype: DType, device: str | None
) -> DistArray:
    """Send each rank its part of `whole`, a plain array that `root` has on the device `origin`."""
    source, target = open_device(tiling.grid, origin), open_device(tiling.grid, device)
    if target.has_values:
        source.require_values()
    result, at_root = new_array(tiling, dtype, target), owned_by(tiling.grid, tiling.shape, root)
    if source.has_values and tiling.grid.rank == root:
        assign(result._share, TiledShare(source.from_host(whole), at_root, source))
    else:
        assign(result._share, Share.empty(at_root, dtype, source))
    return result


def tiling_like(array: DistArray, shape: Shape) -> AnyTiling:
    """For a fresh array. Another shape keeps the layout only if that divides the same axes."""
    model = without_partials(model_tiling(array))
    if shape == model.shape:
        return model
    if isinstance(model, Tiling) and model.shard_axes and len(shape) == model.ndim:
        with contextlib.suppress(ValueError):
            return refit(model, shape)
    return fresh_tiling(model.grid, shape)


def mesh_and_device(
    operands: Iterable[Any], layout: Layout | None = None, device: str | None = None
) -> tuple[Grid, str]:
    """Where the operands meet. Raises if `device` asks for another one."""
    context = Context.of(operands, layout)
    if device is not None and open_device(context.mesh, device) is not context.device:
        raise mixed_devices(device, context.device.name)
    return context.mesh, context.device.name


def check_out(out: DistArray, shape: Shape, layout: Layout | None) -> None:
    """Raise unless `out` is writable, and has this shape and this layout."""
    check_out_shape(out._share, shape)
    destination(out._share.tiling, out.dtype, out._share.device, out, layout)


def agreed_dtype(device: Device, mesh: Grid, evaluate: Callable[[], DType | None]) -> DType:
    """The common dtype of the ranks' results. Collective: if `evaluate` raises, all ranks do."""
    return common_dtype(poll(device, mesh, evaluate))
