"""The inner product of whole arrays."""

from typing import Any

import numpy as np

from ...algorithms.reproducible_sums import reproducible_vdot
from ...array.share import TiledShare
from ...devices import Block, Device
from ...devices.base import DType
from ...dispatch.operands import Context, reduce_partials, signature_of
from ...dispatch.regularising import ignores_order
from ...dispatch.results import finish_result
from ...layout.layout import Layout
from ...numpy.declaring import implements
from ...numpy.reductions.reproducible import takes_reproducible
from ...primitives.redistribute import aligned
from ...primitives.reshape import flattened
from ...rules.elementwise import elementwise_rule
from ...rules.reduction import terms_tiling


@takes_reproducible
@implements(np.vdot)
@ignores_order("a", "b")
def vdot(a: Any, b: Any, /, *, reproducible: bool = False, layout: Layout | None = None) -> Any:
    """The inner product of the flattened arrays, `a` conjugated. Collective."""
    context = Context.of((a, b), layout)
    shares, device = [context.share(a), context.share(b)], context.device
    dtype = np.vdot(*(np.zeros(0, share.dtype) for share in shares)).dtype
    if shares[0].tiling.size != shares[1].tiling.size:
        raise ValueError(f"vdot needs equal sizes, not {[share.tiling.size for share in shares]}")
    if shares[0].tiling.shape != shares[1].tiling.shape:
        shares = [flattened(reduce_partials(share)) for share in shares]
    tiling = elementwise_rule(signature_of(shares)).result
    shares = [aligned(share, tiling).on(device) for share in shares]
    if reproducible and dtype.kind in "fc":
        return finish_result(reproducible_vdot(shares[0], shares[1], dtype), dtype, None, layout)
    first, second = (share.block for share in shares)
    terms = terms_tiling(tiling, tuple(range(tiling.ndim)), False, "sum")
    total = device.zeros(terms.local_shape, np.dtype(np.float32) if dtype == np.float16 else dtype)
    # BLAS rounds by its thread count, which replicas need not share.
    by_blas = not tiling.replica_axes and total.dtype == dtype
    is_dense = by_blas and first.flags.c_contiguous and second.flags.c_contiguous
    for key in [...] if is_dense else device.chunks(first.shape):  # vdot copies what is not dense
        term = _dot(device, first[key], second[key], total.dtype, by_blas)
        device.apply(np.add, (total, term), (total,), {})
    return finish_result(TiledShare(total, terms, device), dtype, None, layout)


def _dot(device: Device, first: Block, second: Block, dtype: DType, by_blas: bool) -> Block:
    if by_blas:
        return device.xp.vdot(first, second)
    first = first.conj() if first.dtype.kind == "c" else first
    products = device.empty(first.shape, dtype)
    device.apply(np.multiply, (first, second), (products,), {"dtype": dtype})
    return device.reduce(np.add, products, tuple(range(first.ndim)), dtype, {})
