"""Where results go: fresh arrays, `out=` and `layout=`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ..array.distarray import Access, DistArray
from ..array.share import Share, TiledShare
from ..comm.mesh import is_connected
from ..comm.opening import open_device
from ..devices import HOST, Device
from ..devices.base import DType
from ..devices.monoids import check_partial
from ..devices.selection import is_gpu_array
from ..layout.boxes.tiling import BoxTiling
from ..layout.layout import Layout, geometry_for, layout_of
from ..layout.region import Shape
from ..layout.strides import Order, dense_strides, memory_order
from ..layout.tiling import Tiling, replicated
from ..primitives.blockwise import blockwise
from ..primitives.combine import resolve
from ..primitives.redistribute import aligned, copy_into, write_partial
from ..refusals import refusal
from ..rules.default import default_tiling
from ..rules.reduction import reduced_tiling
from .operands import Context, tiled, writable_share
from .placing import spread_if_grown


class Destination(NamedTuple):
    share: Share
    result: Any
    """What to return once the share is filled."""


def new_array(
    tiling: Tiling | BoxTiling,
    dtype: DType,
    device: Device,
    order: Order | None = None,
    zeroed: bool = False,
) -> DistArray:
    if not is_connected(tiling.grid):
        device = open_device(tiling.grid, device.name)
    elif device is not HOST:  # the mesh may be new to it
        open_device(tiling.grid, device.name)
    device.check_dtype(dtype)
    check_partial(tiling.partial_op, dtype)
    strides = None if order is None else dense_strides(tiling.shape, dtype.itemsize, order)
    return DistArray(Share.empty(tiling, dtype, device, order, zeroed), strides)


def as_result(share: Share) -> DistArray:
    """Wrap fresh C-contiguous memory; as a scalar where NumPy would return one."""
    is_scalar = not share.tiling.ndim and share.tiling.is_replicated
    return DistArray(share, None, Access.SCALAR if is_scalar else Access.WRITABLE)


def axis_order(order: str | None, ndim: int, model: DistArray | None = None) -> Order | None:
    """NumPy's `order=` as an order of the axes in memory. "K" and "A" follow `model`."""
    if order not in (None, *"CFAKcfak"):
        raise ValueError(f"order must be one of 'C', 'F', 'A', or 'K' (got {order!r})")
    letter, fortran = (order or "K").upper(), tuple(reversed(range(ndim)))
    if letter in "CF" or ndim < 2 or model is None or model.ndim != ndim:
        return fortran if letter == "F" and ndim > 1 else None
    kept = memory_order(model.shape, model._strides)
    return kept if letter == "K" or kept == fortran else None


def destination(
    natural: Tiling | BoxTiling,
    dtype: DType,
    device: Device,
    out: Any,
    layout: Layout | None,
    order: Order | None = None,
) -> Destination:
    """`out`, or a fresh array in `layout`, or else in the result's `natural` tiling."""
    if out is None:
        tiling = (
            spread_if_grown(natural, dtype)
            if layout is None
            else geometry_for(layout, natural.shape)
        )
        array = new_array(tiling, dtype, device, order)
        return Destination(array._share, array if tiling.ndim else as_result(array._share))
    share = _out_share(out, natural, device)
    if layout is not None and geometry_for(layout, share.tiling.shape) is not share.tiling:
        raise ValueError(f"out has {layout_of(share.tiling)}, but layout= asks for {layout}")
    return Destination(share, out)


def _out_share(out: Any, natural: Tiling | BoxTiling, device: Device) -> Share:
    if isinstance(out, DistArray):
        return writable_share(out, "the output array")
    if not (isinstance(out, np.ndarray) or is_gpu_array(out)):
        raise TypeError(f"out must be an array, not {type(out).__name__}")
    if not natural.is_replicated:
        advice = "make the output a DistArray, or gather the result with to_numpy()"
        raise refusal(TypeError(f"a plain array can take only a replicated result; {advice}"))
    if is_gpu_array(out):
        return Context(natural.grid, device).share(out)
    if not out.flags.writeable:
        raise ValueError("the output array is read-only")
    return TiledShare(np.asarray(out), replicated(natural.grid, out.shape), HOST)


def finish_result(
    terms: TiledShare, dtype: DType, out: Any = None, layout: Layout | None = None
) -> Any:
    """Return an operation's fresh result, which may still be `Partial`, as the caller asked."""
    natural = reduced_tiling(terms.tiling)
    if out is None and layout is None and terms.block.dtype == dtype:
        return as_result(resolve(terms, natural, scratch=True))
    return written_to(terms, destination(natural, dtype, terms.device, out, layout))


def written_to(source: Share, into: Destination) -> Any:
    check_out_shape(into.share, source.tiling.shape)
    assign(into.share, source)
    return into.result


def check_out_shape(out: Share, shape: Shape) -> None:
    if out.tiling.shape != shape:
        raise ValueError(f"out has shape {out.tiling.shape}; the result has {shape}")


def assign(target: Share, source: Share) -> None:
    """Write `source`, which broadcasts to `target`, from any tiling and device."""
    device, same_shape = target.device, source.tiling.shape == target.tiling.shape
    if not device.has_values:
        source = source.on(device)
    if same_shape and source.device is device:
        copy_into(source, target)
    elif source.tiling is target.tiling and source.dtype == target.dtype:
        _load(target, source)
    elif target.tiling.partial_op:
        write_partial(target, lambda first: assign(first, source))
    elif same_shape:
        _load(target, aligned(source, target.tiling))
    else:
        if source.device is HOST and device.is_gpu:  # which may lack the source's dtype
            source = source.mapped(
                source.tiling, lambda b: b.astype(target.dtype, copy=False), target.dtype
            )
        blockwise(lambda inputs, outputs: device.copy(outputs[0], inputs[0]), [source], [target])


@contextmanager
def tiled_target(share: Share, keeps_values: bool = True) -> Iterator[TiledShare]:
    """One block to write to. For a box layout it is a copy, which goes back at the end.

    Without `keeps_values`, the caller writes every element.
    """
    if isinstance(share, TiledShare):
        yield share
        return
    tiling = default_tiling(share.tiling.grid, share.tiling.shape)
    copy = tiled(share) if keeps_values else Share.empty(tiling, share.dtype, share.device)
    yield copy
    assign(share, copy)


def _load(target: Share, source: Share) -> None:
    source.device.require_values()
    for into, block in zip(target.blocks, source.blocks, strict=True):
        target.device.load(into, source.readable(block, target.device))


def common_order(
    order: str | None, inputs: Sequence[Any], result: Tiling | BoxTiling
) -> Order | None:
    """Like NumPy, keep the order that the operands have in common."""
    full = [x for x in inputs if isinstance(x, DistArray) and x.shape == result.shape]
    orders = {memory_order(result.shape, array._strides) for array in full}
    if order == "K":
        return orders.pop() if len(orders) == 1 else None
    return axis_order(order, result.ndim, full[0] if len(orders) == 1 else None)
