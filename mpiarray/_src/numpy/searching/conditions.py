"""Finding, choosing and copying elements by a condition."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...array.distarray import Access, DistArray
from ...array.share import Share
from ...dispatch.arguments import (
    SCALARS,
    as_mask,
    plain_array,
    stacked,
    truth_of,
    unstretched,
    unwrap_scalars,
)
from ...dispatch.assignment import assignable, broadcastable
from ...dispatch.operands import Context, writable_share
from ...dispatch.regularising import takes_boxes
from ...dispatch.results import assign, destination
from ...layout.grid import includes, same_members
from ...layout.layout import Layout, layout_of
from ...layout.tiling import replicated, without_partials
from ...ops.arrays import move_result
from ...ops.elementwise.aligning import Elementwise
from ...primitives.crossing import cross
from ...primitives.masks import flat_positions
from ...rules.default import default_tiling
from ..declaring import implements
from ..indexing.advanced import copy_where, nonzero_of
from ..manipulation.axes import along
from ..manipulation.editing import repeated_to
from ..manipulation.reshaping import ravel


@implements(np.flatnonzero)
def flatnonzero(a: DistArray) -> DistArray:
    """The flat indices of the nonzero elements. Collective.

    They stay where they are found. An array sharded past its first axis is flattened first.
    """
    return DistArray(flat_positions(_truth(a)))


@implements(np.nonzero)
def nonzero(a: DistArray) -> tuple[DistArray, ...]:
    """`flatnonzero`, as one array of indices for each axis. Collective."""
    if not a.ndim:
        raise ValueError("Calling nonzero on 0d arrays is not allowed.")
    return tuple(map(DistArray, nonzero_of(_truth(a))))


def _truth(a: DistArray) -> Share:
    return Context.of((a,)).values(truth_of(a))


@implements(np.where)
@takes_boxes
def where(condition: Any, x: Any = ..., y: Any = ..., /, *, layout: Layout | None = None) -> Any:
    """Elements of `x` where `condition` holds, else of `y`; alone, `nonzero`. Collective."""
    context = Context.of((condition, x, y), layout)
    if x is ... and y is ...:
        return nonzero(context.view(condition))
    if x is ... or y is ...:
        raise ValueError("either both or neither of x and y should be given")
    x, y = unwrap_scalars(x), unwrap_scalars(y)
    dtype = np.where([], *(context.sample(value) for value in (x, y))).dtype
    x, y = (np.where(True, v, np.zeros((), dtype)) if isinstance(v, SCALARS) else v for v in (x, y))
    result = Elementwise(context, (condition, x, y)).mapped(context.device.xp.where, dtype, layout)
    return result[...]


@implements(np.compress)
def compress(
    condition: Any,
    a: Any,
    axis: int | None = None,
    out: Any = None,
    *,
    layout: Layout | None = None,
) -> Any:
    """The slices along `axis` for which `condition` holds. Collective; they stay where they are."""
    context = Context.of((condition, a, out), layout)
    a, mask = (
        context.view(a),
        condition if isinstance(condition, DistArray) else plain_array(condition),
    )
    if mask.ndim != 1:
        raise ValueError("condition must be a 1-d array")
    a, axis = (ravel(a), 0) if axis is None else (a, normalize_axis_index(axis, a.ndim))
    mask, length = mask.astype(bool, copy=False), a.shape[axis]
    if mask.size > length and mask[length:].any():
        raise IndexError(f"condition is true past the end of axis {axis} with size {length}")
    return move_result(a[along(axis, slice(mask.size))][along(axis, mask[:length])], out, layout)


@implements(np.copyto)
@takes_boxes
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    """Assign with broadcasting. Collective; between equal layouts, `Partial` too, it is local.

    It also crosses between meshes whose ranks differ, collectively over their common parent.
    """
    src = stacked(src)
    if _crosses(src, dst) or _crosses(where, dst):
        _copy_across(dst, src, casting, where)
        return
    context = Context.of((dst, src, where))
    source = context.operand(src)
    natural = source.tiling if isinstance(source, Share) else replicated(context.mesh, ())
    if not hasattr(dst, "dtype"):
        raise TypeError(f"copyto() argument 1 must be an array, not {type(dst).__name__}")
    target = destination(natural, dst.dtype, context.device, dst, None).share
    mask = as_mask(where)
    np.copyto(np.empty(0, dst.dtype), context.sample(src), casting, np.empty(0, mask.dtype))
    if not isinstance(source, Share):
        np.copyto(src := np.empty((), dst.dtype), source, casting)
    src = broadcastable(src if hasattr(src, "dtype") else np.asarray(src), dst.shape)
    if where is True:
        assign(target, context.share(unstretched(src)))
    else:
        copy_where(target, src, mask, context)


@implements(np.putmask)
@takes_boxes
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    """Assign `values`, repeated over the flattened array, where `mask` holds. Collective."""
    context = Context.of((a, mask, values))
    mask, values = context.array(mask).astype(bool, copy=False), ravel(assignable(values, a, None))
    if mask.size != a.size:
        raise ValueError("putmask: mask and data must be the same size")
    if values.size > 1:
        values = repeated_to(values, a.size).reshape(a.shape)
    if values.size:
        copyto(a, values, "unsafe", mask.reshape(a.shape))


@implements(np.place)
@takes_boxes
def place(arr: Any, mask: Any, vals: Any) -> None:
    """Assign the first of `vals`, repeated as needed, where `mask` holds. Collective."""
    if not hasattr(arr, "flags"):
        raise TypeError(f"argument 1 must be an array, not {type(arr).__name__}")
    mask = Context.of((arr, mask, vals)).array(mask).astype(bool, copy=False)
    values = ravel(assignable(vals, arr, None))
    if mask.size != arr.size:
        raise ValueError("place: mask and data must be the same size")
    if count := int(mask.sum()):
        if not values.size:
            raise ValueError("Cannot insert from an empty array!")
        arr[mask.reshape(arr.shape)] = repeated_to(values, count)


def _crosses(value: Any, dst: Any) -> bool:
    if not (isinstance(value, DistArray) and isinstance(dst, DistArray)):
        return False
    is_known = value._access is Access.SCALAR and includes(value.mesh, dst.mesh)
    return not (is_known or same_members(value.mesh, dst.mesh))


def _copy_across(dst: DistArray, src: Any, casting: Any, where: Any) -> None:
    Context.of((dst, src, where))  # raises if their devices differ
    target = writable_share(dst, "the output array")
    if where is True and src.shape == dst.shape:
        np.copyto(np.empty(0, dst.dtype), np.empty(0, src.dtype), casting)
        cross(src._share, target)
    else:
        copyto(dst, _beside(src, dst), casting, _beside(where, dst))


def _beside(value: Any, dst: DistArray) -> Any:
    """`value` on the mesh of `dst`."""
    if not _crosses(value, dst):
        return value
    tiling = without_partials(dst._share.tiling)
    return value.redistribute(
        layout_of(tiling if value.shape == dst.shape else default_tiling(dst.mesh, value.shape))
    )
