"""Putting arrays side by side. Each is one exchange into an evenly split result."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from ...array.distarray import DistArray
from ...array.share import Share
from ...devices.base import DType
from ...dispatch.arguments import with_axes
from ...dispatch.operands import Context, reduce_partials, signature_of
from ...dispatch.results import assign, axis_order, check_out_shape, destination
from ...layout.layout import Layout
from ...layout.region import Shape
from ...layout.strides import Order
from ...layout.tiling import without_partials
from ...primitives.redistribute import write_partial
from ...primitives.reshape import flattened
from ...primitives.transfer import join
from ...rules.joining import join_rule
from ..declaring import implements
from .axes import expand_dims

Part = tuple[Share, Shape]
"""An array and its offset in the result."""


def joined(
    parts: Sequence[Part],
    shape: Shape,
    along: Sequence[int],
    dtype: DType,
    context: Context,
    out: Any = None,
    layout: Layout | None = None,
    leaders: int | None = None,
    order: Order | None = None,
) -> Any:
    """The array that `parts` tile. Its placements are those of one of the first `leaders`."""
    shares, offsets = zip(*parts, strict=True)
    rule_input = signature_of(shares), offsets, shape, tuple(along), leaders or len(parts)
    natural = join_rule(*rule_input).result
    termwise = out is None and layout is None and _are_terms_alike(shares, dtype)
    target, result = destination(
        natural if termwise else without_partials(natural),
        dtype,
        context.device,
        out,
        layout,
        order,
    )
    check_out_shape(target, shape)
    if termwise:
        fill([(share.as_replicas(), offset) for share, offset in parts], target.as_replicas())
    elif target.tiling.partial_op:
        write_partial(target, lambda first: fill(parts, first))
    else:
        fill(parts, target)
    return result


def _are_terms_alike(shares: Sequence[Share], dtype: DType) -> bool:
    kinds = {(s.tiling.grid, s.tiling.partial_op, s.tiling.partial_axes, s.dtype) for s in shares}
    return len(kinds) == 1 and shares[0].tiling.partial_op is not None and shares[0].dtype == dtype


def fill(parts: Sequence[Part], target: Share) -> None:
    device, moving = target.device, []
    apart = [(share.apart_from(target), offset) for share, offset in parts if share.tiling.size]
    for share, offset in apart:
        if share.tiling.is_replicated or share.tiling.partial_op or share.device is not device:
            key = (*(slice(a, a + n) for a, n in zip(offset, share.tiling.shape, strict=True)), ...)
            assign(DistArray(target)[key]._share, share)
        else:
            moving.append((share, offset))
    if moving:
        join(moving, target)


@implements(np.concatenate)
def concatenate(
    arrays: Any,
    /,
    axis: int | None = 0,
    out: Any = None,
    *,
    dtype: DTypeLike | None = None,
    casting: Any = "same_kind",
    layout: Layout | None = None,
) -> DistArray:
    """Join arrays along an axis. Collective: one `Alltoallv` of the elements that change rank."""
    arrays = list(arrays)
    context = Context.of([*arrays, out], layout)
    shares = [context.share(array) for array in arrays]
    dtype = _joined_dtype(arrays, shares, out, dtype, casting)
    if axis is None:
        shares, axis = [flattened(reduce_partials(share)) for share in shares], 0
    shapes = [share.tiling.shape for share in shares]
    if () in shapes:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    axis = normalize_axis_index(axis, len(shapes[0]))
    if len(set(map(len, shapes))) > 1:
        raise ValueError(f"all the input arrays must have same number of dimensions: {shapes}")
    if len({(shape[:axis], shape[axis + 1 :]) for shape in shapes}) > 1:
        raise ValueError(f"the arrays must agree in shape except on axis {axis}, but have {shapes}")
    *starts, length = itertools.accumulate((shape[axis] for shape in shapes), initial=0)
    offsets = [_with((0,) * len(shapes[0]), axis, start) for start in starts]
    parts = list(zip(shares, offsets, strict=True))
    shape = _with(shapes[0], axis, length)
    return joined(
        parts, shape, [axis], dtype, context, out, layout, order=_shared_order(arrays, shape)
    )


def _shared_order(arrays: Sequence[Any], shape: Shape) -> Order | None:
    """Like NumPy, Fortran's order if some array has it, and none has any other."""
    if len(shape) < 2 or not all(hasattr(a, "strides") for a in arrays):
        return None
    steps = [[abs(s) for s, n in zip(a.strides, a.shape, strict=True) if n > 1] for a in arrays]
    telling = [strides for strides in steps if len(strides) > 1]
    is_fortran = telling and all(a < b for s in telling for a, b in itertools.pairwise(s))
    return axis_order("F", len(shape)) if is_fortran else None


def _joined_dtype(
    arrays: list[Any], shares: list[Share], out: Any, dtype: Any, casting: Any
) -> DType:
    samples = [
        array if type(array) in (int, float, complex) else np.empty(0, share.dtype)
        for array, share in zip(arrays, shares, strict=True)
    ]
    room = np.empty(sum(map(np.size, samples)), out.dtype) if hasattr(out, "dtype") else out
    return np.concatenate(samples, None, room, dtype=dtype, casting=casting).dtype


def _with(values: Shape, axis: int, value: int) -> Shape:
    return (*values[:axis], value, *values[axis + 1 :])


@implements(np.stack)
def stack(
    arrays: Any,
    axis: int = 0,
    out: Any = None,
    *,
    dtype: DTypeLike | None = None,
    casting: Any = "same_kind",
    layout: Layout | None = None,
) -> DistArray:
    """Join arrays along a new axis. Collective; nothing moves if they have one layout."""
    arrays = [with_axes(array, 0) for array in arrays]
    if len({array.shape for array in arrays}) > 1:
        raise ValueError("all input arrays must have the same shape")
    slabs = [expand_dims(array, axis) for array in arrays]
    return concatenate(slabs, axis, out, dtype=dtype, casting=casting, layout=layout)


@implements(np.vstack)
def vstack(
    tup: Any,
    *,
    dtype: DTypeLike | None = None,
    casting: Any = "same_kind",
    layout: Layout | None = None,
) -> DistArray:
    """`concatenate` rows. Collective."""
    rows = [with_axes(array, 2) for array in tup]
    return concatenate(rows, 0, dtype=dtype, casting=casting, layout=layout)


@implements(np.hstack)
def hstack(
    tup: Any,
    *,
    dtype: DTypeLike | None = None,
    casting: Any = "same_kind",
    layout: Layout | None = None,
) -> DistArray:
    """`concatenate` columns, or vectors end to end. Collective."""
    parts = [with_axes(array, 1) for array in tup]
    return concatenate(
        parts, min(parts[0].ndim - 1, 1), dtype=dtype, casting=casting, layout=layout
    )
