"""Writing through indices. The values go to their owners, and the target keeps its layout."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...array.distarray import DistArray
from ...diagnostics.recording import call_as
from ...dispatch.arguments import check_writable, plain_array, unwrap_scalars
from ...dispatch.assignment import assignable, broadcastable
from ...ops.arrays import as_view, fresh_copy, move_result
from ...ops.indexing import scatter_entries
from ..declaring import extension, implements
from ..manipulation.editing import repeated_to
from ..manipulation.reshaping import ravel
from .advanced import Selection, is_advanced, normalised
from .take import along_axis, checked_flat, cropped_to, flat_key


@contextmanager
def _target(array: Any, *others: Any) -> Iterator[DistArray]:
    """`array` for writing in place. A plain one counts as replicated, beside `others`."""
    if isinstance(array, DistArray):
        check_writable(array, "the target")
    elif not hasattr(array, "flags"):
        raise TypeError(f"the target must be an array, not {type(array).__name__}")
    elif not getattr(array.flags, "writeable", True):
        raise ValueError("the target is read-only")
    target = as_view(array, *others)
    yield target
    if isinstance(array, np.ndarray) and target is not array:  # on a GPU it is a copy
        move_result(target, array, None)


def ufunc_at(ufunc: np.ufunc, a: Any, indices: Any, b: Any = None) -> None:
    call_as(f"{ufunc.__name__}.at", _apply_at, (ufunc, a, indices, b), {})


def _apply_at(ufunc: np.ufunc, a: Any, indices: Any, b: Any) -> None:
    values = _operand(b)
    with _target(a, b, *(indices if isinstance(indices, tuple) else [indices])) as target:
        _check_at(ufunc, target, values)
        if is_advanced(key := normalised(indices)):
            Selection(target, key).update(ufunc, values)
        else:
            view = target[key if any(entry is ... for entry in key) else (*key, ...)]
            ufunc(view, *([] if values is None else [values]), out=view, casting="unsafe")


def _operand(value: Any) -> Any:
    is_ready = value is None or isinstance(value, DistArray)
    return value if is_ready else plain_array(unwrap_scalars(value))


def _check_at(ufunc: np.ufunc, target: DistArray, values: Any) -> None:
    samples = [np.ones(1, array.dtype) for array in (target, values) if array is not None]
    with np.errstate(all="ignore"):
        ufunc.at(samples[0], [0], *samples[1:])


@implements(np.put)
def put(a: Any, ind: Any, v: Any, mode: str = "raise") -> None:
    """Assign `v`, repeated as needed, at flat positions. Collective."""
    with _target(a, ind, v) as target:
        ind = ind if hasattr(ind, "dtype") else np.array(ind, np.intp)
        values = ravel(assignable(v, target, None))
        if not values.size:
            return
        values = values if values.size == 1 else repeated_to(values, ind.size)
        target = target if target.ndim else target[None]
        target[flat_key(target, ravel(ind), mode)] = values


@implements(np.put_along_axis)
def put_along_axis(arr: Any, indices: Any, values: Any, axis: int | None) -> None:
    """For each line along `axis`, assign at that line's `indices`. Collective."""
    with _target(arr, indices, values) as target:
        if axis is None:
            target[flat_key(target, checked_flat(indices), "raise")] = values
        else:
            _update_along(target, indices, values, axis, None)


def _update_along(
    target: DistArray, indices: Any, values: Any, axis: int, ufunc: np.ufunc | None
) -> None:
    if ufunc is None:
        values = assignable(values, target, None)
    else:
        values = _operand(values)
        _check_at(ufunc, target, values)
    indices, axes, shape, batch = along_axis(target, indices, axis)
    scatter_entries(target, broadcastable(values, shape), ufunc, indices, axes, shape, batch)


@extension
def scatter(x: Any, axis: int, index: Any, src: Any) -> DistArray:
    """PyTorch's `scatter`: a copy of `x` with `src` written along `axis`. Collective.

    `index` may be smaller than `x` on the other axes, and than `src`, which may be a scalar.
    """
    return _scattered(x, axis, index, src, None)


@extension
def scatter_add(x: Any, axis: int, index: Any, src: Any) -> DistArray:
    """`scatter` that adds every value. Collective: indices and values go to their owners."""
    return _scattered(x, axis, index, src, np.add)


def _scattered(x: Any, axis: int, index: Any, src: Any, ufunc: np.ufunc | None) -> DistArray:
    result, index = fresh_copy(x, index, src), _operand(index)
    src = cropped_to(_operand(src), index.shape, "src") if np.ndim(src) else src
    _update_along(cropped_to(result, index.shape, "x", axis), index, src, axis, ufunc)
    return result


@extension
def index_put(x: Any, indices: Sequence[Any], values: Any, accumulate: bool = False) -> DistArray:
    """A copy of `x` with `values` assigned at, or added to, ``x[tuple(indices)]``. Collective."""
    if not isinstance(indices, list | tuple):
        raise TypeError("indices must be a tuple or list, with an entry for each indexed axis")
    result = fresh_copy(x, *indices, values)
    if accumulate:
        _apply_at(np.add, result, tuple(indices), values)
    else:
        result[tuple(indices)] = values
    return result
