"""Users' own functions, run on blocks or on lines."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..array.distarray import DistArray
from ..array.share import Share, TiledShare
from ..comm.predicting import poll
from ..devices import Block, Device
from ..devices.base import DType, NoValuesError
from ..devices.meta import META
from ..devices.monoids import check_partial
from ..dispatch.callbacks import call_alone
from ..dispatch.operands import Context, signature_of
from ..dispatch.operation import operation
from ..dispatch.results import as_result, finish_result
from ..layout.layout import Layout
from ..layout.placements import Partial
from ..layout.region import Shape
from ..layout.split import Split
from ..layout.tiling import Tiling
from ..primitives.redistribute import aligned
from ..primitives.transfer import transferred
from ..rules.default import spread
from ..rules.labelled import labelled_rule
from .indexing import tiled_shares

_LARGEST_SAMPLE = 2**20


@operation()
def blockwise(
    func: Callable[..., Any],
    signature: str,
    *arrays: Any,
    reduce: str | None = None,
    whole: str = "",
    dtype: DTypeLike | None = None,
    layout: Layout | None = None,
) -> DistArray:
    """Align `arrays` by axis labels, as in ``"ij,jk->ik"``, and run `func` on each rank's blocks.

    A label that the output lacks is whole on each rank, unless `reduce` ("sum", "prod", "min" or
    "max") says how to combine the ranks' results. Labels in `whole` are never split. `func` must
    not change its arguments, and is not called on a rank that gets no part of a non-empty one.

    Collective. Without `dtype`, the ranks agree on it, and all raise if `func` does on any.
    """
    context = Context.of(arrays, layout)
    shares = tiled_shares(context, *arrays)
    inputs, output = _parsed(signature, [share.tiling.shape for share in shares], whole)
    op = None if reduce is None else Partial(reduce).op
    unsplit = _unsplit_labels(inputs, output, whole, reduces=op is not None)
    choice = labelled_rule(signature_of(shares), inputs, output, unsplit, op)
    operands = [share.on(context.device) for share in map(aligned, shares, choice.operands)]
    terms = _evaluated(func, operands, choice.result, dtype, context.device)
    return finish_result(terms, terms.dtype, None, layout)


def _unsplit_labels(inputs: Sequence[str], output: str, whole: str, reduces: bool) -> str:
    repeated = [label for labels in inputs for label in labels if labels.count(label) > 1]
    dropped = [] if reduces else [label for label in "".join(inputs) if label not in output]
    return "".join(sorted({*whole, *repeated, *dropped}))


def _evaluated(
    func: Callable[..., Any], operands: list[TiledShare], tiling: Tiling, dtype: Any, device: Device
) -> TiledShare:
    values = None

    def evaluate() -> DType | None:
        nonlocal values
        if not device.has_values:
            return _dtype_on_samples(func, operands) if dtype is None else None
        if any(share.tiling.size and not share.tiling.local_size for share in operands):
            return None
        values = device.from_host(call_alone(func, *(device.read_only(s.block) for s in operands)))
        if values.shape != tiling.local_shape:
            raise ValueError(f"func must give shape {tiling.local_shape} here, not {values.shape}")
        return values.dtype

    if dtype is None:
        dtype = common_dtype(poll(device, tiling.grid, evaluate))
    else:
        evaluate()
    return _as_terms(values, tiling, np.dtype(dtype), device)


def _dtype_on_samples(func: Callable[..., Any], operands: Sequence[TiledShare]) -> DType:
    """The split axes have length 1. So have the others, if they would make a large sample."""
    axes = [zip(s.tiling.shape, s.tiling.splits, strict=True) for s in operands]
    shapes = [[min(n, 1) if split.mesh_axes else n for n, split in pairs] for pairs in axes]
    if max(map(math.prod, shapes)) > _LARGEST_SAMPLE:
        shapes = [[min(n, 1) for n in shape] for shape in shapes]
    try:
        with np.errstate(all="ignore"):
            samples = map(np.ones, shapes, [share.dtype for share in operands])
            return META.from_host(call_alone(func, *samples)).dtype
    except (ValueError, IndexError) as error:
        raise NoValuesError(
            f"without values, blockwise tries func on ones of shapes {shapes} to learn its dtype, "
            f"which failed ({error}); give dtype="
        ) from error


def common_dtype(found: Sequence[DType | None]) -> DType:
    dtypes = {dtype for dtype in found if dtype is not None}
    return dtypes.pop() if len(dtypes) == 1 else np.result_type(*dtypes)


def _as_terms(values: Block | None, tiling: Tiling, dtype: DType, device: Device) -> TiledShare:
    device.check_dtype(dtype)
    check_partial(tiling.partial_op, dtype)
    terms = Share.empty(tiling, dtype, device)
    if values is not None:
        device.copy(terms.block, values)
    elif tiling.partial_op:
        terms.fill_with_identity()
    return terms


def _parsed(signature: str, shapes: Sequence[Shape], whole: str) -> tuple[tuple[str, ...], str]:
    match = re.fullmatch(r"([a-zA-Z,]*)->([a-zA-Z]*)", signature.replace(" ", ""))
    if match is None:
        raise ValueError(
            f"a signature has a letter for each axis, as in 'ij,jk->ik', not {signature!r}"
        )
    inputs, output = tuple(match[1].split(",")), match[2]
    if [len(labels) for labels in inputs] != [len(shape) for shape in shapes]:
        raise ValueError(f"{signature!r} does not fit arrays of shapes {list(shapes)}")
    lengths: dict[str, int] = {}
    for label, length in zip("".join(inputs), sum(shapes, ()), strict=True):
        if lengths.setdefault(label, length) != length:
            raise ValueError(f"label {label!r} has lengths {lengths[label]} and {length}")
    if len(set(output)) < len(output) or not {*output, *whole} <= lengths.keys():
        raise ValueError(
            f"the output of {signature!r} and whole= need distinct labels of the inputs"
        )
    return inputs, output


@operation()
def map_lines(function: Callable[[Block], Any], array: DistArray, axis: int) -> DistArray:
    """`function` of each line along `axis`. The axes of its results follow the other axes.

    Collective. The array has several axes. An error in `function` is raised on every rank.
    """
    share = Context.of((array,)).values(array._escape())  # `function` may write to its line
    tiling, device = share.tiling, share.device
    others, length = [a for a in range(tiling.ndim) if a != axis], tiling.shape[axis]
    unsplit = tiling.with_split(axis, Split.whole(length))
    whole = spread(unsplit, tiling.splits[axis].mesh_axes, others)
    lines, results = transferred(share, whole).transposed((*others, axis)), {}

    def evaluate() -> tuple[Shape, DType] | None:
        if not device.has_values:
            found = call_alone(function, np.ones(length, lines.dtype))
            return np.shape(found), META.from_host(found).dtype
        for index in np.ndindex(lines.block.shape[:-1] if lines.tiling.region else 0):
            results[index] = device.from_host(call_alone(function, lines.block[index]))
        return next(((first.shape, first.dtype) for first in results.values()), None)

    shapes, dtypes = zip(*filter(None, poll(device, tiling.grid, evaluate)), strict=True)
    if len(set(shapes)) > 1:
        raise ValueError(f"func1d must give results of one shape, not {sorted(set(shapes))}")
    splits = [*lines.tiling.splits[:-1], *map(Split.whole, shapes[0])]
    result = Share.empty(lines.tiling.with_splits(splits), common_dtype(dtypes), device)
    for index, values in results.items():
        device.copy(result.block[(*index, ...)], values)
    return as_result(result)
