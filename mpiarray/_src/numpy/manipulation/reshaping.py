"""Reshaping, and the repetitions that are reshaped broadcast views."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...array.distarray import DistArray
from ...array.share import Share
from ...dispatch.arguments import is_stretched, placeholder_like, unwrap_scalars, with_axes
from ...dispatch.operands import Context, reduce_partials, signature_of
from ...dispatch.regularising import is_boxed, regularised, takes_boxes
from ...dispatch.results import axis_order, destination
from ...layout.layout import Layout
from ...layout.placements import Replicate, Shard
from ...layout.region import Shape, ShapeLike, as_shape
from ...layout.split import Split
from ...layout.strides import is_dense, memory_order, reshaped_strides
from ...layout.tiling import Tiling
from ...ops.arrays import move_result
from ...primitives.redistribute import aligned, write_partial
from ...primitives.reshape import flattened, reshape_into
from ...rules.default import default_tiling
from ...rules.joining import repetition_rule, without_owners
from ...rules.reshaping import matching_groups, merged_evenly, reshape_rule, view_tiling
from ..creation.filled import zeros
from ..declaring import entry_point, implements
from .axes import along, broadcast_to, expand_dims, squeeze


@implements(np.reshape)
@takes_boxes
def reshape(
    a: Any,
    /,
    shape: ShapeLike,
    order: str = "C",
    *,
    copy: bool | None = None,
    layout: Layout | None = None,
) -> DistArray:
    """A view where NumPy gives one and each sharded axis is untouched or leads a merge.

    Otherwise it is a copy, in one exchange; in two if the axes that change are sharded past
    their first both before and after. Collective.
    """
    a = Context.of((a,), layout).view(a)
    shape = placeholder_like(a).reshape(unwrap_scalars(shape), order=order).shape  # type: ignore[call-overload]
    if _is_fortran(order, a):
        result = reshape(a.T, shape[::-1], copy=copy).T
        return result if layout is None else result.redistribute(layout)
    view = None if copy or layout is not None else _view(a, shape)
    if view is None and copy is False:
        raise ValueError(f"reshaping {a!r} to {shape} needs a copy, but copy=False")
    return _copy(a, shape, layout) if view is None else view


@implements(np.ravel)
@takes_boxes
def ravel(a: Any, order: str = "C", *, layout: Layout | None = None) -> DistArray:
    """`reshape` to one axis; like NumPy's, a view only of contiguous memory."""
    a = _in_order(Context.of((a,), layout).view(a), order)
    is_contiguous = is_dense(a.shape, a.strides, a.itemsize, None)
    return reshape(a, -1, copy=None if is_contiguous else True, layout=layout)


@entry_point
@takes_boxes
def flatten(a: DistArray, order: str = "C") -> DistArray:
    return reshape(_in_order(a, order), -1, copy=True)


def _is_fortran(order: str | None, a: DistArray) -> bool:
    letter = (order or "C").upper()
    if letter != "A":
        return letter == "F"
    dense_in = [is_dense(a.shape, a.strides, a.itemsize, axis_order(o, a.ndim)) for o in "CF"]
    return dense_in == [False, True]


def _in_order(a: DistArray, order: str | None) -> DistArray:
    axis_order(order, a.ndim)
    if (order or "C").upper() == "K":
        return a.transpose(memory_order(a.shape, a._strides) or range(a.ndim))
    return a.T if _is_fortran(order, a) else a


def _without_units(shape: Shape) -> Shape:
    return tuple(length for length in shape if length != 1)


def _view(a: DistArray, shape: Shape) -> DistArray | None:
    if shape == a.shape:
        return a[...]
    if not a.size:
        return _copy(a, shape, None)  # with no element, there is no difference
    core, units = squeeze(a)[...], [axis for axis, length in enumerate(shape) if length == 1]
    if is_boxed(a):
        return expand_dims(core, units) if core.shape == _without_units(shape) else None
    old, new = matching_groups(core.shape, _without_units(shape))
    tiling = view_tiling(core._share.tiling, old, new)
    strides = reshaped_strides(core.strides, old, new)
    if tiling is None or strides is None:
        return None
    share = core._share.mapped(tiling, lambda block: block.reshape(tiling.local_shape))
    return expand_dims(DistArray(share, strides, core._access), units)


@regularised
def _copy(a: DistArray, shape: Shape, layout: Layout | None) -> DistArray:
    device = a._share.device
    if not a.size:
        return destination(default_tiling(a.mesh, shape), a.dtype, device, None, layout).result
    source = squeeze(a.copy() if is_stretched(a) else a)._share
    old, new = matching_groups(source.tiling.shape, _without_units(shape))
    core = reshape_rule(source.tiling, a.itemsize, old, new).result
    splits = iter(core.splits)
    natural = core.with_splits(
        [Split.whole(1) if length == 1 else next(splits) for length in shape]
    )

    def fill(terms: Share, target: Share) -> None:
        reshape_into(terms, old, squeeze(DistArray(target))._share, new)

    return _filled_from(source, natural, layout, fill)


def _filled_from(
    source: Share, natural: Tiling, layout: Layout | None, fill: Callable[[Share, Share], None]
) -> DistArray:
    """A fresh array that `fill` makes of `source` by moving elements, and so term by term."""
    target = destination(natural, source.dtype, source.device, None, layout).share
    if target.tiling is natural:
        fill(source.as_replicas(), target.as_replicas())
    elif target.tiling.partial_op:
        write_partial(target, lambda first: fill(reduce_partials(source), first))
    else:
        fill(reduce_partials(source), target)
    return DistArray(target)


@implements(np.tile)
def tile(A: Any, reps: ShapeLike, *, layout: Layout | None = None) -> DistArray:
    """The array repeated along each axis, evenly split. Collective: one exchange."""
    A, reps = Context.of((A,), layout).view(A), as_shape(unwrap_scalars(reps))
    A, reps = with_axes(A, len(reps)), (1,) * (A.ndim - len(reps)) + reps
    return _repeated(A, reps, layout, interleaved=False)


@implements(np.repeat)
def repeat(
    a: Any, repeats: Any, axis: int | None = None, *, layout: Layout | None = None
) -> DistArray:
    """Each element repeated, evenly split. Collective.

    For one count it is one exchange. With a count for each element, the result is looked up.
    """
    context, repeats = Context.of((a, repeats), layout), unwrap_scalars(repeats)
    a = context.view(a)
    if axis is None or not a.ndim:
        a = _flat(a)
    axis = normalize_axis_index(axis or 0, a.ndim)
    counts: Any = context.array(
        repeats if hasattr(repeats, "dtype") else np.array(repeats, np.intp)
    )
    if not np.can_cast(counts.dtype, np.intp):
        raise TypeError(f"repeats must be integers that intp can hold, not {counts.dtype}")
    if counts.shape not in ((), (1,), (a.shape[axis],)):
        raise ValueError(f"repeats of shape {counts.shape} do not fit {a.shape[axis]} elements")
    if counts.size != 1:
        return move_result(_repeated_unevenly(a, counts, repeats, axis), None, layout)
    count = int((repeats if hasattr(repeats, "item") else np.asarray(repeats)).item())
    reps = as_shape([count if number == axis else 1 for number in range(a.ndim)])
    return _repeated(a, reps, layout, interleaved=True)


def _flat(a: DistArray) -> DistArray:
    terms = flattened(a._share.as_replicas())
    return DistArray(terms.retiled(a._share.tiling.with_splits(terms.tiling.splits)))


def _repeated(a: DistArray, reps: Shape, layout: Layout | None, interleaved: bool) -> DistArray:
    """Merge into each axis a broadcast one, which comes first unless the copies are interleaved."""
    step = -1 if interleaved else 1
    old = tuple((n,) if r == 1 else (r, n)[::step] for n, r in zip(a.shape, reps, strict=True))
    key = [entry for group in old for entry in (None, slice(None))[-len(group) :][::step]]

    def stretched(share: Share) -> Share:
        return broadcast_to(DistArray(share)[(*key, ...)], sum(old, ()))._share

    def fill(source: Share, target: Share) -> None:
        if target.tiling.size:
            choice = repetition_rule(signature_of([source])[0], reps, interleaved, target.tiling)
            source = stretched(aligned(source, choice.operands[0]))
            new = tuple((length,) for length in target.tiling.shape)
            reshape_into(source, old, target, new, stretched=True)

    natural = without_owners(merged_evenly(stretched(a._share).tiling, old))
    return _filled_from(a._share, natural, layout, fill)


def _repeated_unevenly(a: DistArray, counts: Any, given: Any, axis: int) -> DistArray:
    """Look each element of the result up, so that no rank makes more than its part of it."""
    if np.less(given, 0).any():
        raise ValueError("repeats may not contain negative values.")
    if counts._share.tiling.is_replicated and not a._share.tiling.splits[axis].mesh_axes:
        layout = Layout(a.mesh, [Replicate()] * a.mesh.ndim)
    else:
        layout = Layout(a.mesh, [Shard(0)] * a.mesh.ndim)
    ends = counts.redistribute(layout).cumsum(dtype=np.intp)
    total = int(np.sum(given, dtype=np.intp))
    # The source index goes up by one wherever an element's copies end.
    steps: Any = zeros(total + 1, np.intp, layout=layout, device=a.device)
    np.add.at(steps, ends, 1)
    steps = steps[:-1].rebalance()
    return a[along(axis, steps.cumsum())]
