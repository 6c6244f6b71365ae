"""`einsum`: simplify each operand, then multiply them two at a time."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ....array.distarray import DistArray
from ....devices.base import DType
from ....dispatch.arguments import unwrap_scalars
from ....layout.layout import Layout
from ....layout.region import Shape
from ....ops.arrays import as_view
from ....ops.diagonals import diagonal_of
from ....ops.linalg.products import contract
from ...declaring import implements
from .order import product_order
from .pairwise import Labels, as_operand, in_order, lengths_of, tiled_once, tiny_like, unbroadcast

Factor = tuple[Any, Labels]
"""An array and its labels."""
Sublist = Sequence[Any]
"""An operand's labels as `einsum` takes them: none is negative, and one may be an ellipsis."""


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
    dtype, shapes = _result_dtype(call, out, kwargs), tuple(array.shape for array in arrays)
    inputs, output = _labels(*_sublists(call), shapes)
    for shape, labels in zip(shapes, inputs, strict=True):
        lengths_of((shape,), (labels,), exact=labels)
    like = as_view([], *arrays, out, layout=layout)  # which has the call's mesh and device
    if len(arrays) == 1:
        array, labels = diagonal_of(as_view(arrays[0], like), inputs[0])
        return _of_one(array, labels, output, dtype, out, layout)
    lengths = lengths_of(shapes, inputs)
    factors = [unbroadcast(*pair, lengths) for pair in zip(tiled_once(arrays), inputs, strict=True)]
    factors = _simplified(factors, output, dtype, like)
    steps = product_order(tuple(labels for _, labels in factors), output, tuple(lengths.items()))
    for i, j, labels in steps:
        (a, first), (b, second) = factors.pop(i), factors.pop(j - 1)
        into, asked = (None, None) if factors else (out, layout)
        result = contract(a, b, (first, second), labels, dtype, into, asked, like)
        factors.append((result, labels))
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


def _simplified(
    factors: list[Factor], output: Labels, dtype: DType, like: DistArray
) -> list[Factor]:
    """Take each factor's diagonal where labels repeat, and sum over those that only it has."""
    used = [*output, *(label for _, labels in factors for label in set(labels))]
    simpler = []
    for array, labels in factors:
        if len(set(labels)) < len(labels):
            array, labels = diagonal_of(as_view(array, like), labels)
        lone = tuple(axis for axis, label in enumerate(labels) if used.count(label) == 1)
        total = array.sum(lone, dtype) if lone else array
        simpler.append((total, tuple(label for label in labels if used.count(label) > 1)))
    return simpler


def _sublists(call: Sequence[Any]) -> tuple[list[Sublist], Sublist | None]:
    """Those of the operands, and of the output if it is given. NumPy has checked the notation."""
    if not isinstance(call[0], str | bytes):
        return list(map(list, call[1::2])), call[-1] if len(call) % 2 else None
    text = call[0].decode() if isinstance(call[0], bytes) else call[0]
    inputs, arrow, output = text.replace(" ", "").replace("...", ".").partition("->")

    def sublist(letters: str) -> Sublist:
        return [... if letter == "." else ord(letter) for letter in letters]

    return [sublist(letters) for letters in inputs.split(",")], sublist(output) if arrow else None


def _labels(
    inputs: Sequence[Sublist], output: Sublist | None, shapes: Sequence[Shape]
) -> tuple[tuple[Labels, ...], Labels]:
    """A label for every axis. Those of an ellipsis count down from -1, from the right."""
    counts = [len(shape) - len(sublist) + 1 for sublist, shape in zip(inputs, shapes, strict=True)]
    operands = tuple(map(_expanded, inputs, counts))
    used = list(itertools.chain(*operands))
    if output is None:
        output = [..., *sorted(label for label in used if label >= 0 and used.count(label) == 1)]
    return operands, _expanded(output, -min([0, *used]))


def _expanded(sublist: Sublist, count: int) -> Labels:
    parts = (range(-count, 0) if entry is ... else [int(entry)] for entry in sublist)
    return tuple(itertools.chain(*parts))
