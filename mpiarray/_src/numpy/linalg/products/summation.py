"""`einsum`: simplify each operand, then multiply them two at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....array.distarray import DistArray
from ....devices.base import DType
from ....dispatch.arguments import unwrap_scalars
from ....layout.layout import Layout
from ....ops.arrays import as_view
from ....ops.diagonals import diagonal_of
from ....ops.linalg.products import contract
from ...declaring import implements
from . import subscripts
from .order import product_order
from .pairwise import (
    Factor,
    Labels,
    as_operand,
    conformed,
    in_order,
    lengths_of,
    model_for,
    tiny_like,
)


@implements(np.einsum)
def einsum(
    *operands: Any,
    out: Any = None,
    optimize: Any = False,
    layout: Layout | None = None,
    **kwargs: Any,
) -> DistArray:
    """Collective: each pair of operands moves as in `matmul`.

    The pairs are taken in the order that needs the fewest multiplications, whatever `optimize`
    says. One operand with nothing to sum gives a view.
    """
    is_text = isinstance(operands[0], str | bytes)
    places = slice(1, None) if is_text else slice(0, len(operands) // 2 * 2, 2)
    arrays, call = list(map(as_operand, operands[places])), list(unwrap_scalars(operands))
    call[places] = map(tiny_like, arrays)
    dtype, like = _result_dtype(call, out, kwargs), model_for(*arrays, out, layout=layout)
    if is_text:
        sublists = subscripts.from_text(call[0])
    else:
        sublists = [list(sublist) for sublist in call[1::2]], call[-1] if len(call) % 2 else None
    inputs, output = subscripts.labelled(*sublists, [array.ndim for array in arrays])
    factors = list(map(Factor, arrays, inputs))
    for factor in factors:
        lengths_of([factor], exact=factor.labels)
    if len(factors) == 1:
        return _of_one(
            *diagonal_of(as_view(arrays[0], like), inputs[0]), output, dtype, out, layout
        )
    factors = [_without_repeats(factor, like) for factor in conformed(factors)]
    factors = _without_lone_labels(factors, output, dtype)
    lengths = tuple(lengths_of(factors).items())
    for i, j, labels in product_order(tuple(f.labels for f in factors), output, lengths):
        (a, first), (b, second) = factors.pop(i), factors.pop(j - 1)
        into, asked = (None, None) if factors else (out, layout)
        result = contract(a, b, (first, second), labels, dtype, into, asked, like)
        factors.append(Factor(result, labels))
    given = [value for value in operands[places] if hasattr(value, "flags")]
    is_fortran = kwargs.get("order") in ("A", "a") and all(a.flags.f_contiguous for a in given)
    return in_order(result, "F" if is_fortran else kwargs.get("order"), out)


def _result_dtype(call: Sequence[Any], out: Any, kwargs: dict[str, Any]) -> DType:
    dtype = np.einsum(*call, **kwargs).dtype
    if out is None:
        return dtype
    np.einsum(*call, out=tiny_like(out), **kwargs)
    return np.result_type(dtype, out.dtype) if kwargs.get("dtype") is None else dtype


def _of_one(
    array: DistArray, labels: Labels, output: Labels, dtype: DType, out: Any, layout: Layout | None
) -> DistArray:
    summed = [axis for axis, label in enumerate(labels) if label not in output]
    array = array.transpose([*map(labels.index, output), *summed])
    if output and not summed and out is None and layout is None:
        return array
    return array.sum(tuple(range(len(output), array.ndim)), dtype, out, layout=layout)


def _without_lone_labels(factors: Sequence[Factor], output: Labels, dtype: DType) -> list[Factor]:
    """Sum each factor over the labels that nothing else has."""
    used = [*output, *(label for factor in factors for label in factor.labels)]
    simpler = []
    for array, labels in factors:
        lone = tuple(axis for axis, label in enumerate(labels) if used.count(label) == 1)
        total = array.sum(lone, dtype) if lone else array
        simpler.append(Factor(total, tuple(label for label in labels if used.count(label) > 1)))
    return simpler


def _without_repeats(factor: Factor, like: DistArray) -> Factor:
    if len(set(factor.labels)) == len(factor.labels):
        return factor
    return Factor(*diagonal_of(as_view(factor.array, like), factor.labels))
