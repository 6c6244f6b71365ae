"""The two products, of which all others are spellings."""

from typing import Any

import numpy as np

from ...algorithms import contraction
from ...algorithms.reproducible_sums import reproducible_vdot
from ...array.distarray import DistArray
from ...array.share import AnyTiling, BoxShare, TiledShare
from ...devices import Block, Device
from ...devices.base import DType
from ...devices.monoids import check_partial
from ...dispatch.operands import Context, reduce_partials, signature_of, tiled
from ...dispatch.operation import operation
from ...dispatch.placing import spread_if_grown
from ...dispatch.results import as_result, check_out_shape, destination, finish_result
from ...layout.layout import Layout, geometry_for
from ...layout.tiling import Tiling, without_partials
from ...primitives.redistribute import aligned
from ...primitives.reshape import flattened
from ...rules.elementwise import elementwise_rule
from ...rules.product import Labels, Product, product_tiling
from ...rules.reduction import terms_tiling
from ..arrays import move_result


@operation(reads=slice(2))
def contract(
    first: Any,
    second: Any,
    inputs: tuple[Labels, ...],
    output: Labels,
    dtype: DType,
    out: Any = None,
    layout: Layout | None = None,
    like: DistArray | None = None,
) -> DistArray:
    """Multiply two arrays, and sum over the labels that both have and `output` lacks.

    Of a plain operand, a device gets only the part that it needs. `like` decides the mesh, if
    given. A bad `out` or `layout` raises before the product sends anything.
    """
    context = Context.of((like, first, second, out), layout)
    context.device.check_dtype(dtype)
    left = context.tiled(first)
    shares = left, left if second is first else context.tiled(second)
    operands = tuple([(without_partials(tiling), size) for tiling, size in signature_of(shares)])
    itemsize = contraction.accumulator(dtype).itemsize
    product = Product(context.mesh, operands, inputs, output, itemsize)
    natural = product_tiling(product)
    asked = _asked_tiling(context, natural, dtype, out, layout)
    is_direct = asked.grid is context.mesh and asked.partial_op in (None, "sum")
    target = asked if is_direct and isinstance(asked, Tiling) else natural
    factors = [*map(reduce_partials, shares)]
    result = as_result(contraction.contract(product, factors, target, dtype, context.device))
    return result if out is None and asked is target else move_result(result, out, layout)


def _asked_tiling(
    context: Context, natural: Tiling, dtype: DType, out: Any, layout: Layout | None
) -> AnyTiling:
    if out is not None:
        share = destination(natural, dtype, context.device, out, layout).share
        check_out_shape(share, natural.shape)
        # Terms that are cast one by one need not add up to the cast of their sum.
        return share.tiling if share.dtype == dtype else without_partials(share.tiling)
    if layout is None:
        return spread_if_grown(natural, dtype)
    tiling = geometry_for(layout, natural.shape)
    check_partial(tiling.partial_op, dtype)
    return tiling


@operation()
def vdot(a: Any, b: Any, dtype: DType, reproducible: bool, layout: Layout | None) -> DistArray:
    """The inner product of two arrays of one size, with `a` conjugated."""
    context = Context.of((a, b), layout)
    left, right, device = context.share(a), context.share(b), context.device
    if isinstance(left, BoxShare) and isinstance(right, BoxShare) and left.tiling is right.tiling:
        shares = [left.in_any_order(), right.in_any_order()]
    else:
        shares = [tiled(left), tiled(right)]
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
    # CuPy's is a product and a sum anyway, and may leave that to one block of threads.
    by_blas = not (tiling.replica_axes or device.is_gpu) and total.dtype == dtype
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
