"""Where results go: fresh arrays, `out=` and `layout=`."""

from typing import Any, NamedTuple

import numpy as np

from ..comm.opening import open_device
from ..core.array import Access, DistArray
from ..core.blockwise import blockwise
from ..core.combine import resolve
from ..core.redistribute import aligned, copy_into, write_partial
from ..core.share import Share
from ..devices import HOST, Device
from ..devices.base import DType
from ..devices.monoids import check_partial
from ..layout.layout import Layout, layout_of, tiling_for
from ..layout.strides import Order, Strides, dense_strides, inverse, memory_order
from ..layout.tiling import Tiling, replicated, transposed
from ..rules.reduction import reduced_tiling
from .operands import writable_share


class Destination(NamedTuple):
    share: Share
    result: Any
    """What to return once the share is filled."""


def new_array(
    tiling: Tiling, dtype: DType, device: Device, order: Order | None = None, zeroed: bool = False
) -> DistArray:
    if device is not HOST:  # the mesh may be new to it
        open_device(tiling.grid, device.name)
    device.check_dtype(dtype)
    check_partial(tiling.partial_op, dtype)
    allocate = device.zeros if zeroed else device.empty
    if order is None:
        return DistArray(Share(allocate(tiling.local_shape, dtype), tiling, device))
    block = allocate(transposed(tiling, order).local_shape, dtype).transpose(inverse(order))
    strides = dense_strides(tiling.shape, dtype.itemsize, order)
    return DistArray(Share(block, tiling, device), strides)


def as_result(share: Share) -> DistArray:
    """Wrap fresh C-contiguous memory; as a scalar where NumPy would return one."""
    is_scalar = not share.tiling.ndim and share.tiling.is_replicated
    return DistArray(share, None, Access.SCALAR if is_scalar else Access.WRITABLE)


def strides_of(array: DistArray) -> Strides:
    return dense_strides(array.shape, array.itemsize) if array._strides is None else array._strides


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
    natural: Tiling,
    dtype: DType,
    device: Device,
    out: Any,
    layout: Layout | None,
    order: Order | None = None,
) -> Destination:
    """`out`, or a fresh array in `layout`, or else in the result's `natural` tiling."""
    if out is None:
        tiling = natural if layout is None else tiling_for(layout, natural.shape)
        array = new_array(tiling, dtype, device, order)
        return Destination(array._share, array if tiling.ndim else as_result(array._share))
    share = _out_share(out, natural)
    if layout is not None and tiling_for(layout, share.tiling.shape) is not share.tiling:
        raise ValueError(f"out has {layout_of(share.tiling)}, but layout= asks for {layout}")
    return Destination(share, out)


def _out_share(out: Any, natural: Tiling) -> Share:
    if isinstance(out, DistArray):
        return writable_share(out, "the output array")
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be an array, not {type(out).__name__}")
    if not natural.is_replicated:
        raise TypeError(
            "a NumPy array can take only a replicated result; "
            "make the output a DistArray, or gather the result with to_numpy()"
        )
    if not out.flags.writeable:
        raise ValueError("the output array is read-only")
    return Share(np.asarray(out), replicated(natural.grid, out.shape), HOST)


def deliver(terms: Share, dtype: DType, out: Any = None, layout: Layout | None = None) -> Any:
    """Return an operation's fresh result, which may still be `Partial`, as the caller asked."""
    natural = reduced_tiling(terms.tiling)
    if out is None and layout is None and terms.block.dtype == dtype:
        return as_result(resolve(terms, natural, scratch=True))
    target, result = destination(natural, dtype, terms.device, out, layout)
    if target.tiling.shape != natural.shape:
        raise ValueError(f"out has shape {target.tiling.shape}; the result has {natural.shape}")
    assign(target, terms)
    return result


def assign(target: Share, source: Share) -> None:
    """Write `source`, which broadcasts to `target`, from any tiling and device."""
    device, same_shape = target.device, source.tiling.shape == target.tiling.shape
    if same_shape and source.device is device:
        copy_into(source, target)
    elif source.tiling is target.tiling and source.dtype == target.dtype:
        device.load(target.block, source.device.to_host(source.block))
    elif target.tiling.partial_op:
        write_partial(target, lambda first: assign(first, source))
    elif same_shape:
        device.load(target.block, source.device.to_host(aligned(source, target.tiling).block))
    else:
        blockwise(lambda inputs, outputs: device.copy(outputs[0], inputs[0]), [source], [target])
