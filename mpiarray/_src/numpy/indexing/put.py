"""Writing through indices. The values go to their owners, and the target keeps its layout."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...array.distarray import DistArray
from ...diagnostics.recording import call_as
from ...dispatch.arguments import plain_array, unstretched, unwrap_scalars
from ...dispatch.assignment import assignable, broadcastable
from ...dispatch.operands import Context, writable_share
from ...dispatch.regularising import changes, regularised, takes_boxes
from ...dispatch.results import assign
from ..declaring import extension, implements
from ..manipulation.editing import repeated_to
from ..manipulation.reshaping import ravel
from .advanced import Selection, is_advanced
from .take import AlongAxis, checked_flat, cropped_to, flat_key


@contextmanager
def _target(array: Any, context: Context) -> Iterator[DistArray]:
    """`array` for writing in place. A plain one counts as replicated."""
    if isinstance(array, DistArray):
        writable_share(array, "the target")
        yield array
        return
    if not hasattr(array, "flags"):
        raise TypeError(f"the target must be an array, not {type(array).__name__}")
    if not getattr(array.flags, "writeable", True):
        raise ValueError("the target is read-only")
    share = context.share(array)
    target = share.on(context.device)
    yield DistArray(target)
    if target is not share:
        assign(share, target)


def ufunc_at(ufunc: np.ufunc, a: Any, indices: Any, b: Any = None) -> None:
    call_as(f"{ufunc.__name__}.at", _apply_at, (ufunc, a, indices, b), {})


@regularised
@changes("a")
def _apply_at(ufunc: np.ufunc, a: Any, indices: Any, b: Any) -> None:
    context = Context.of([a, b, *(indices if isinstance(indices, tuple) else [indices])])
    values = _operand(b)
    with _target(a, context) as target:
        _check_at(ufunc, target, values)
        if is_advanced(indices):
            Selection(target, indices).update(ufunc, values)
        else:
            key = indices if isinstance(indices, tuple) else (indices,)
            view = target[key if any(entry is ... for entry in key) else (*key, ...)]
            ufunc(view, *([] if values is None else [values]), out=view, casting="unsafe")


def _operand(value: Any) -> Any:
    return (
        value
        if value is None or isinstance(value, DistArray)
        else plain_array(unwrap_scalars(value))
    )


def _check_at(ufunc: np.ufunc, target: DistArray, values: Any) -> None:
    samples = [np.ones(1, array.dtype) for array in (target, values) if array is not None]
    with np.errstate(all="ignore"):
        ufunc.at(samples[0], [0], *samples[1:])
    target._share.device.check_ufunc(ufunc, samples, {})


@implements(np.put)
@changes("a")
def put(a: Any, ind: Any, v: Any, mode: str = "raise") -> None:
    """Assign `v`, repeated as needed, at flat positions. Collective."""
    context = Context.of((a, ind, v))
    with _target(a, context) as target:
        ind = ind if hasattr(ind, "dtype") else np.array(ind, np.intp)
        values = ravel(assignable(v, target, None))
        if not values.size:
            return
        values = values if values.size == 1 else repeated_to(values, ind.size)
        target = target if target.ndim else target[None]
        target[flat_key(ravel(ind), target.shape, mode, context)] = values


@implements(np.put_along_axis)
@changes("arr")
def put_along_axis(arr: Any, indices: Any, values: Any, axis: int | None) -> None:
    """For each line along `axis`, assign at that line's `indices`. Collective."""
    context = Context.of((arr, indices, values))
    with _target(arr, context) as target:
        if axis is None:
            target[flat_key(checked_flat(indices), target.shape, "raise", context)] = values
        else:
            _update_along(target, indices, values, axis, None, context)


@regularised
@changes("target")
def _update_along(
    target: DistArray,
    indices: Any,
    values: Any,
    axis: int,
    ufunc: np.ufunc | None,
    context: Context,
) -> None:
    if ufunc is None:
        values = assignable(values, target, None)
    else:
        values = _operand(values)
        _check_at(ufunc, target, values)
    places = AlongAxis(target, indices, axis, context)
    places.update(ufunc, context.share(unstretched(broadcastable(values, places.shape))))


@extension
@takes_boxes
def scatter(x: Any, axis: int, index: Any, src: Any) -> DistArray:
    """PyTorch's `scatter`: a copy of `x` with `src` written along `axis`. Collective.

    `index` may be smaller than `x` on the other axes, and than `src`, which may be a scalar.
    """
    return _scattered(x, axis, index, src, None)


@extension
@takes_boxes
def scatter_add(x: Any, axis: int, index: Any, src: Any) -> DistArray:
    """`scatter` that adds every value. Collective: indices and values go to their owners."""
    return _scattered(x, axis, index, src, np.add)


def _scattered(x: Any, axis: int, index: Any, src: Any, ufunc: np.ufunc | None) -> DistArray:
    context, index = Context.of((x, index, src)), _operand(index)
    result = context.fresh_copy(x)
    src = cropped_to(_operand(src), index.shape, "src") if np.ndim(src) else src
    _update_along(cropped_to(result, index.shape, "x", axis), index, src, axis, ufunc, context)
    return result


@extension
@takes_boxes
def index_put(x: Any, indices: Sequence[Any], values: Any, accumulate: bool = False) -> DistArray:
    """A copy of `x` with `values` assigned at, or added to, ``x[tuple(indices)]``. Collective."""
    if not isinstance(indices, list | tuple):
        raise TypeError("indices must be a tuple or list, with an entry for each indexed axis")
    result = Context.of((x, *indices, values)).fresh_copy(x)
    if accumulate:
        _apply_at(np.add, result, tuple(indices), values)
    else:
        result[tuple(indices)] = values
    return result
