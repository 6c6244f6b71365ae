"""Reshaping and repeating."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...array.distarray import DistArray
from ...dispatch.arguments import (
    is_replicated,
    mesh_axes_splitting,
    placeholder_like,
    unwrap_scalars,
    with_axes,
)
from ...layout.layout import Layout
from ...layout.placements import Replicate, Shard
from ...layout.region import ShapeLike, as_shape
from ...layout.strides import memory_order
from ...ops.arrays import as_array, as_view, move_result
from ...ops.reshaping import repeated, reshaped_copy, view_or_mirror
from ..creation.filled import zeros
from ..declaring import entry_point, implements
from .axes import along


@implements(np.reshape)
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
    a = as_view(a, layout=layout)
    shape = placeholder_like(a).reshape(unwrap_scalars(shape), order=order).shape  # type: ignore[call-overload]
    if _is_fortran(order, a):
        result = reshape(a.T, shape[::-1], copy=copy).T
        return result if layout is None else result.redistribute(layout)
    if copy is False and layout is not None:
        raise ValueError("layout= needs a copy, but copy=False")
    return (
        reshaped_copy(a, shape, layout)
        if copy or layout is not None
        else view_or_mirror(a, shape, copy)
    )


@implements(np.ravel)
def ravel(a: Any, order: str = "C", *, layout: Layout | None = None) -> DistArray:
    """`reshape` to one axis; like NumPy's, a view only of contiguous memory."""
    a = _in_order(as_view(a, layout=layout), order)
    return reshape(a, -1, copy=None if a.flags.c_contiguous else True, layout=layout)


@entry_point
def flatten(a: DistArray, order: str = "C") -> DistArray:
    return reshape(_in_order(a, order), -1, copy=True)


def _is_fortran(order: str | None, a: DistArray) -> bool:
    letter = (order or "C").upper()
    if letter != "A":
        return letter == "F"
    return a.flags.fnc


def _in_order(a: DistArray, order: str | None) -> DistArray:
    np.empty(0).ravel(order)  # type: ignore[arg-type]
    if (order or "C").upper() == "K":
        return a.transpose(memory_order(a.shape, a.strides) or range(a.ndim))
    return a.T if _is_fortran(order, a) else a


@implements(np.tile)
def tile(A: Any, reps: ShapeLike, *, layout: Layout | None = None) -> DistArray:
    """The array repeated along each axis, evenly split. Collective: one exchange."""
    A, reps = as_view(A, layout=layout), as_shape(unwrap_scalars(reps))
    A, reps = with_axes(A, len(reps)), (1,) * (A.ndim - len(reps)) + reps
    return repeated(A, reps, layout, interleaved=False)


@implements(np.repeat)
def repeat(
    a: Any, repeats: Any, axis: int | None = None, *, layout: Layout | None = None
) -> DistArray:
    """Each element repeated, evenly split. Collective.

    For one count it is one exchange. With a count for each element, the result is looked up.
    """
    a, repeats = as_view(a, repeats, layout=layout), unwrap_scalars(repeats)
    if axis is None or not a.ndim:
        a = a.reshape(-1)
    axis = normalize_axis_index(axis or 0, a.ndim)
    counts = as_array(repeats if hasattr(repeats, "dtype") else np.array(repeats, np.intp), a)
    if not np.can_cast(counts.dtype, np.intp):
        raise TypeError(f"repeats must be integers that intp can hold, not {counts.dtype}")
    if counts.shape not in ((), (1,), (a.shape[axis],)):
        raise ValueError(f"repeats of shape {counts.shape} do not fit {a.shape[axis]} elements")
    if counts.size != 1:
        return move_result(_repeated_unevenly(a, counts, repeats, axis), None, layout)
    count = int((repeats if hasattr(repeats, "item") else np.asarray(repeats)).item())
    reps = as_shape([count if number == axis else 1 for number in range(a.ndim)])
    return repeated(a, reps, layout, interleaved=True)


def _repeated_unevenly(a: DistArray, counts: Any, given: Any, axis: int) -> DistArray:
    """Look each element of the result up, so that no rank makes more than its part of it."""
    if np.less(given, 0).any():
        raise ValueError("repeats may not contain negative values.")
    if is_replicated(counts) and not mesh_axes_splitting(a, axis):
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
