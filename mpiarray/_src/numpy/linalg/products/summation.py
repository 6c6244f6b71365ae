"""`einsum`: simplify each operand, then multiply them two at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....array.distarray import DistArray
from ....devices.base import DType
from ....dispatch.arguments import unwrap_scalars
from ....dispatch.operands import Context, tiny_like
from ....layout.layout import Layout
from ....ops.diagonals import diagonal_of
from ....rules.product import Labels
from .order import product_order
from ...declaring import implements
from . import subscripts
from .pairwise import Factor, in_order, lengths_of, multiplied, tiny_out, unbroadcast


@implements(np.einsum)
def einsum(
    *operands: Any,
    out: Any = None,
    optimize: Any = False,
    layout: Layout | None = None,
    **kwargs: Any,
) -> Any:
    """Collective: each pair of operands moves as in `matmul`.

    The pairs are taken in the order that needs the fewest multiplications, whatever `optimize`
    says. One operand with nothing to sum gives a view.
    """
    is_text = isinstance(operands[0], str | bytes)
    places = slice(1, None) if is_text else slice(0, len(operands) // 2 * 2, 2)
    context = Context.of([*operands[places], out], layout)
    shares, call = (
        [context.share(value) for value in operands[places]],
        list(unwrap_scalars(operands)),
    )
    call[places] = map(tiny_like, shares)
    dtype = _result_dtype(call, out, kwargs)
    if is_text:
        sublists = subscripts.from_text(call[0])
    else:
        sublists = [list(sublist) for sublist in call[1::2]], call[-1] if len(call) % 2 else None
    inputs, output = subscripts.labelled(*sublists, [share.tiling.ndim for share in shares])
    factors = list(map(Factor, shares, inputs))
    for factor in factors:
        lengths_of([factor], exact=factor.labels)
    lengths = lengths_of(factors)
    if len(factors) == 1:
        array = context.view(operands[places][0])
        return _of_one(*diagonal_of(array, inputs[0]), output, dtype, out, layout)
    factors = [unbroadcast(_without_repeats(factor), lengths) for factor in factors]
    factors = _without_lone_labels(factors, output, dtype)
    order = product_order(tuple(f.labels for f in factors), output, tuple(lengths.items()))
    for first, second, labels in order[:-1]:
        pair = factors.pop(first), factors.pop(second - 1)
        factors.append(Factor(multiplied(context, pair, labels, dtype)._share, labels))
    result = multiplied(context, factors, output, dtype, out, layout)
    arrays = [value for value in operands[places] if hasattr(value, "flags")]
    is_fortran = all(a.flags.f_contiguous for a in arrays) and kwargs.get("order") in ("A", "a")
    return in_order(result, "F" if is_fortran else kwargs.get("order"), out)


def _result_dtype(call: Sequence[Any], out: Any, kwargs: dict[str, Any]) -> DType:
    dtype = np.einsum(*call, **kwargs).dtype
    if out is None:
        return dtype
    np.einsum(*call, out=tiny_out(out), **kwargs)
    return np.result_type(dtype, out.dtype) if kwargs.get("dtype") is None else dtype


def _of_one(
    array: DistArray, labels: Labels, output: Labels, dtype: DType, out: Any, layout: Layout | None
) -> Any:
    summed = [axis for axis, label in enumerate(labels) if label not in output]
    array = array.transpose([*map(labels.index, output), *summed])
    if output and not summed and out is None and layout is None:
        return array
    return array.sum(tuple(range(len(output), array.ndim)), dtype, out, layout=layout)


def _without_lone_labels(factors: Sequence[Factor], output: Labels, dtype: DType) -> list[Factor]:
    """Sum each factor over the labels that nothing else has."""
    used = [*output, *(label for factor in factors for label in factor.labels)]
    simpler = []
    for share, labels in factors:
        lone = tuple(axis for axis, label in enumerate(labels) if used.count(label) == 1)
        total = DistArray(share).sum(lone, dtype)._share if lone else share
        simpler.append(Factor(total, tuple(label for label in labels if used.count(label) > 1)))
    return simpler


def _without_repeats(factor: Factor) -> Factor:
    array, labels = diagonal_of(DistArray(factor.share), factor.labels)
    return Factor(array._share, labels)
