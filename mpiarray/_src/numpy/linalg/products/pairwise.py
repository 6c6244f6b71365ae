"""The one product of two labelled arrays, of which the others are spellings."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ....algorithms.contraction import accumulator, contract
from ....array.distarray import DistArray
from ....array.share import TiledShare
from ....devices.base import DType
from ....devices.monoids import check_partial
from ....dispatch.operands import Context, reduce_partials, signature_of, tiny_like
from ....dispatch.placing import spread_if_grown
from ....dispatch.results import as_result, check_out_shape, destination
from ....layout.layout import Layout, geometry_for
from ....layout.tiling import Tiling, without_partials
from ....ops.arrays import move_result
from ....rules.product import Labels, Product, product_tiling


class Factor(NamedTuple):
    share: TiledShare
    labels: Labels


def lengths_of(factors: Sequence[Factor], exact: Labels = ()) -> dict[int, int]:
    """The length of each label. Axes of length 1 broadcast, unless their label is in `exact`."""
    lengths: dict[int, int] = {}
    for share, labels in factors:
        for label, length in zip(labels, share.tiling.shape, strict=True):
            known = lengths.setdefault(label, length)
            if known != length and (label in exact or 1 not in (known, length)):
                shapes = " and ".join(str(factor.share.tiling.shape) for factor in factors)
                raise ValueError(f"shapes {shapes} are not aligned: {known} != {length}")
            lengths[label] = length if known == 1 else known
    return lengths


def unbroadcast(factor: Factor, lengths: dict[int, int]) -> Factor:
    """A view without the axes along which it would be broadcast."""
    share, labels = factor
    kept = [n == lengths[label] for label, n in zip(labels, share.tiling.shape, strict=True)]
    if all(kept):
        return factor
    view = DistArray(share)[(*(slice(None) if keep else 0 for keep in kept), ...)]
    return Factor(view._share, tuple(x for x, keep in zip(labels, kept, strict=True) if keep))


def multiplied(
    context: Context,
    factors: Sequence[Factor],
    output: Labels,
    dtype: DType,
    out: Any = None,
    layout: Layout | None = None,
) -> Any:
    """Multiply two factors, and sum over the labels that both have and `output` lacks.

    Collective. A bad `out` or `layout` raises before anything is sent.
    """
    context.device.check_dtype(dtype)
    shares = [factor.share for factor in factors]
    operands = tuple([(without_partials(tiling), size) for tiling, size in signature_of(shares)])
    inputs = tuple([factor.labels for factor in factors])
    product = Product(context.mesh, operands, inputs, output, accumulator(dtype).itemsize)
    natural = product_tiling(product)
    asked = _asked_tiling(context, natural, dtype, out, layout)
    target = asked if asked.grid is context.mesh and asked.partial_op in (None, "sum") else natural
    result = as_result(
        contract(product, [*map(reduce_partials, shares)], target, dtype, context.device)
    )
    return result if out is None and asked is target else move_result(result, out, layout)


def _asked_tiling(
    context: Context, natural: Tiling, dtype: DType, out: Any, layout: Layout | None
) -> Tiling:
    if out is not None:
        share = destination(natural, dtype, context.device, out, layout).share
        check_out_shape(share, natural.shape)
        # Terms that are cast one by one need not add up to the cast of their sum.
        return share.tiling if share.dtype == dtype else without_partials(share.tiling)
    tiling = (
        spread_if_grown(natural, dtype) if layout is None else geometry_for(layout, natural.shape)
    )
    assert isinstance(tiling, Tiling)
    check_partial(tiling.partial_op, dtype)
    return tiling


def tiny_out(out: Any) -> Any:
    """A stand-in for `out=`, with which NumPy checks the cast."""
    if isinstance(out, DistArray):
        return tiny_like(out._share)
    if hasattr(out, "shape") and hasattr(out, "dtype"):
        return np.zeros([min(length, 1) for length in out.shape], out.dtype)
    return out


def in_order(result: Any, order: str | None, out: Any) -> Any:
    """Products are computed in C order, and copied if Fortran's is asked for."""
    return result.copy("F") if out is None and order in ("F", "f") and result.ndim > 1 else result
