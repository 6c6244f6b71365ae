"""How an operation that needs placements serves box layouts: through the default layout."""

import functools
import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, cast

import numpy as np

from ..array.distarray import Access, DistArray
from ..array.share import BoxShare
from ..layout.layout import Layout, has_boxes
from ..primitives.transfer import moved
from ..rules.default import default_tiling
from .arguments import with_axes
from .operands import writable_share
from .operation import Function
from .results import assign, destination, new_array, written_to


def changes(parameter: str) -> Callable[[Function], Function]:
    """Mark an operation that writes to this argument."""
    return _marking("changes", parameter)


def ignores_order(*parameters: str) -> Callable[[Function], Function]:
    """Mark a reduction of these arguments. Of the whole array, it leaves the boxes in place."""
    return _marking("ignores_order", parameters)


def _marking(name: str, value: Any) -> Callable[[Function], Function]:
    def mark(function: Function) -> Function:
        setattr(function, name, value)
        return function

    return mark


def through_default_layout(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    call = inspect.signature(function).bind(*args, **kwargs)
    given = call.arguments
    layout = given.get("layout")
    out: Any = given.get("out")
    late_layout = layout if layout and (has_boxes(layout) or is_boxed(out)) else None
    if late_layout:
        given["layout"] = None
    if late_layout and out is not None:  # raises unless the two agree
        destination(out._share.tiling, out.dtype, out._share.device, out, late_layout)
    written = getattr(function, "changes", "out")
    target: Any = given.get(written)
    if is_boxed(target):
        writable_share(target, "the output array" if written == "out" else "the target")
    if is_boxed(out):
        given["out"] = new_array(default_tiling(out.mesh, out.shape), out.dtype, out._share.device)
    given.update(_unordered(getattr(function, "ignores_order", ()), given))
    copies: dict[int, DistArray] = {}
    given.update({name: _regular(value, copies) for name, value in given.items()})
    for copy in copies.values():  # a write to a view of it would not reach the original
        copy._access = Access.WRITABLE if copy is given.get(written) else Access.READ_ONLY
    with late_layout.mesh if late_layout else nullcontext():
        result = function(*call.args, **call.kwargs)
    if is_boxed(target):
        assign(target._share, given[written]._share)
    if out is None and late_layout:
        s = result._share
        return written_to(s, destination(s.tiling, s.dtype, s.device, None, late_layout))
    return result if out is None else out


def _unordered(names: Sequence[str], given: Mapping[str, Any]) -> dict[str, Any]:
    """For a reduction of all elements: each array with its ranks' elements along the last axis."""
    arrays = [given[name] for name in names]
    if not (arrays and all(is_boxed(a) and a.layout is arrays[0].layout for a in arrays)):
        return {}
    ndim, axis = arrays[0].ndim, given.get("axis")
    is_whole = axis is None or np.size(axis) == ndim
    is_plain = given.get("where", True) is True and given.get("mean") is None
    if not (is_whole and is_plain and (ndim == 1 or given.get("ord") in (None, "fro"))):
        return {}
    vectors = (DistArray(array._share.in_any_order()) for array in arrays)
    return {name: with_axes(vector, ndim) for name, vector in zip(names, vectors, strict=True)}


def _regular(value: Any, copies: dict[int, DistArray]) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_regular(item, copies) for item in value)
    if not is_boxed(value):
        return value
    if id(value) not in copies:
        share = moved(value._share, default_tiling(value.mesh, value.shape))
        copies[id(value)] = DistArray(share)
    return copies[id(value)]


def takes_boxes(function: Function) -> Function:
    """Mark an operation that works on box layouts as they are. Any other is `regularised`."""
    function.takes_boxes = True  # type: ignore[attr-defined]
    return function


def regularised(function: Function) -> Function:
    """Let `function` meet only layouts of placements: arrays in others are moved there and back."""
    if os.environ.get("NO_FALLBACK"):
        return function

    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        if _has_boxes(args) or (kwargs and _has_boxes(kwargs.values())):
            return through_default_layout(function, args, kwargs)
        return function(*args, **kwargs)

    return cast(Function, run)


def _has_boxes(values: Iterable[Any]) -> bool:
    for value in values:
        kind = type(value)
        if kind in _PLAIN:
            continue
        if kind is Layout:
            if has_boxes(value):
                return True
        elif kind in _CONTAINERS:
            if _has_boxes(value):
                return True
        elif type(getattr(value, "_share", None)) is BoxShare:
            return True
    return False


def is_boxed(value: Any) -> bool:
    return type(getattr(value, "_share", None)) is BoxShare


_CONTAINERS = (list, tuple)
_PLAIN = frozenset({int, float, bool, str, slice, type(None)})
