"""Finding, choosing and copying elements by a condition."""

from typing import Any, overload

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...array.distarray import DistArray
from ...dispatch.arguments import (
    SCALARS,
    as_mask,
    check_writable,
    dtype_sample,
    is_scalar,
    plain_array,
    stacked,
    truth_of,
    unwrap_scalars,
    without_boxes,
)
from ...dispatch.assignment import assignable, broadcastable
from ...dispatch.placing import fresh_tiling
from ...layout.grid import includes, same_members
from ...layout.layout import Layout, geometry_for, layout_of
from ...layout.region import unravelled
from ...layout.tiling import without_partials
from ...ops.arrays import as_array, as_view, move_result
from ...ops.elementwise.mapping import select_elements
from ...ops.indexing import copy_where
from ...ops.searching import find_true
from ..declaring import implements
from ..manipulation.axes import along
from ..manipulation.editing import repeated_to
from ..manipulation.reshaping import ravel


@implements(np.flatnonzero)
def flatnonzero(a: DistArray) -> DistArray:
    """The flat indices of the nonzero elements. Collective.

    They stay where they are found. An array sharded past its first axis is flattened first.
    """
    return find_true(truth_of(a))


@implements(np.nonzero)
def nonzero(a: DistArray) -> tuple[DistArray, ...]:
    """`flatnonzero`, as one array of indices for each axis. Collective."""
    if not a.ndim:
        raise ValueError("Calling nonzero on 0d arrays is not allowed.")
    return tuple(unravelled(find_true(truth_of(a)), a.shape))


@overload
def where(condition: Any, /) -> tuple[DistArray, ...]: ...
@overload
def where(condition: Any, x: Any, y: Any, /, *, layout: Layout | None = None) -> DistArray: ...
@implements(np.where)
def where(
    condition: Any, x: Any = ..., y: Any = ..., /, *, layout: Layout | None = None
) -> DistArray | tuple[DistArray, ...]:
    """Elements of `x` where `condition` holds, else of `y`; alone, `nonzero`. Collective."""
    if x is ... and y is ...:
        return nonzero(as_view(condition, layout=layout))
    if x is ... or y is ...:
        raise ValueError("either both or neither of x and y should be given")
    if isinstance(condition, DistArray):  # it gives the mesh, so the scalars can be plain ones
        condition, x, y = as_view(condition, x, y), unwrap_scalars(x), unwrap_scalars(y)
    dtype = np.where([], dtype_sample(x), dtype_sample(y)).dtype
    x, y = (np.where(True, v, np.zeros((), dtype)) if isinstance(v, SCALARS) else v for v in (x, y))
    return select_elements(dtype, condition, x, y, layout=layout)[...]


@implements(np.compress)
def compress(
    condition: Any,
    a: Any,
    axis: int | None = None,
    out: Any = None,
    *,
    layout: Layout | None = None,
) -> DistArray:
    """The slices along `axis` for which `condition` holds. Collective; they stay where they are."""
    a = as_view(a, condition, out, layout=layout)
    mask = condition if isinstance(condition, DistArray) else plain_array(condition)
    if mask.ndim != 1:
        raise ValueError("condition must be a 1-d array")
    a = ravel(without_boxes(a)) if axis is None else a
    axis = normalize_axis_index(0 if axis is None else axis, a.ndim)
    mask, length = mask.astype(bool, copy=False), a.shape[axis]
    if mask.size > length and mask[length:].any():
        raise IndexError(f"condition is true past the end of axis {axis} with size {length}")
    return move_result(a[along(axis, slice(mask.size))][along(axis, mask[:length])], out, layout)


@implements(np.copyto)
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    """Assign with broadcasting. Collective; between equal layouts, `Partial` too, it is local.

    It also crosses between meshes whose ranks differ, collectively over their common parent.
    """
    if not hasattr(dst, "dtype"):
        raise TypeError(f"copyto() argument 1 must be an array, not {type(dst).__name__}")
    if isinstance(dst, DistArray):
        check_writable(dst, "the output array")
    src, mask = stacked(src), as_mask(where)
    np.copyto(np.empty(0, dst.dtype), dtype_sample(src), casting, np.empty(0, mask.dtype))
    if isinstance(src, SCALARS):  # a number must fit
        np.copyto(element := np.empty((), dst.dtype), src, casting)
        src = element
    src = broadcastable(src if isinstance(src, DistArray) else plain_array(src), dst.shape)
    if where is True and _crosses(src, dst) and (src.shape, src.dtype) == (dst.shape, dst.dtype):
        src.redistribute(dst.layout, out=dst)
    elif where is True and isinstance(dst, DistArray):
        dst[...] = _on_mesh_of(src, dst)
    else:
        copy_where(dst, _on_mesh_of(src, dst), where is True or _on_mesh_of(mask, dst))


def _crosses(value: Any, dst: Any) -> bool:
    if not (isinstance(value, DistArray) and isinstance(dst, DistArray)):
        return False
    is_known = is_scalar(value) and includes(value.mesh, dst.mesh)
    return not (is_known or same_members(value.mesh, dst.mesh))


def _on_mesh_of(value: Any, dst: DistArray) -> Any:
    if not _crosses(value, dst):
        return value
    if value.shape != dst.shape:
        return value.redistribute(layout_of(fresh_tiling(dst.mesh, value.shape)))
    return value.redistribute(layout_of(without_partials(geometry_for(dst.layout, dst.shape))))


@implements(np.putmask)
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    """Assign `values`, repeated over the flattened array, where `mask` holds. Collective."""
    mask = as_array(mask, a, values).astype(bool, copy=False)
    values = ravel(assignable(values, a, None))
    if mask.size != a.size:
        raise ValueError("putmask: mask and data must be the same size")
    if values.size > 1:
        values = repeated_to(values, a.size).reshape(a.shape)
    if values.size:
        copyto(a, values, "unsafe", mask.reshape(a.shape))


@implements(np.place)
def place(arr: Any, mask: Any, vals: Any) -> None:
    """Assign the first of `vals`, repeated as needed, where `mask` holds. Collective."""
    if not hasattr(arr, "flags"):
        raise TypeError(f"argument 1 must be an array, not {type(arr).__name__}")
    mask = as_array(mask, arr, vals).astype(bool, copy=False)
    values = ravel(assignable(vals, arr, None))
    if mask.size != arr.size:
        raise ValueError("place: mask and data must be the same size")
    if count := int(mask.sum()):
        if not values.size:
            raise ValueError("Cannot insert from an empty array!")
        arr[mask.reshape(arr.shape)] = repeated_to(values, count)
