"""`pad`."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...array.distarray import DistArray
from ...dispatch.arguments import gather_parameter, in_order_of, unless_boxes, without_boxes
from ...layout.index import as_slice
from ...layout.layout import Layout
from ...layout.region import Shape
from ...ops.arrays import as_view, move_result
from ...ops.joining import join
from ..composing import positions_along
from ..declaring import implements
from .axes import along, broadcast_to, flip, moveaxis

Part = tuple[Any, Shape]
"""An array and its offset in the result."""
Widths = list[list[int]]

_COPYING = ("edge", "reflect", "symmetric", "wrap")
_NARROW = 8
"""A border that is wider than this and than the array would be too many copies of it."""
_STATISTICS = {"maximum": "max", "minimum": "min", "mean": "mean", "median": "median"}


@implements(np.pad)
def pad(
    array: Any,
    pad_width: Any,
    mode: Any = "constant",
    *,
    layout: Layout | None = None,
    **kwargs: Any,
) -> DistArray:
    """The array with a border, evenly split. Collective.

    It is one `Alltoallv`, except that ramps, statistics and odd reflections are filled in
    afterwards, and that copies wider than the array are looked up by index. A function is given
    whole lines, as by `apply_along_axis`.
    """
    array = as_view(without_boxes(array), layout=layout)
    options = {name: gather_parameter(value) for name, value in kwargs.items()}
    widths = _widths(gather_parameter(pad_width), array.ndim)
    if callable(mode):
        result = _by_function(array, widths, mode, options)
        return move_result(in_order_of(array, result), None, layout)
    sample = np.ones([min(length, 2) for length in array.shape], array.dtype)
    np.pad(sample, np.minimum(widths, 1) if array.ndim else 0, mode, **options)
    is_copied = mode in _COPYING and options.get("reflect_type") != "odd" and array.size
    if is_copied and any(
        max(w) > max(n, _NARROW) for w, n in zip(widths, array.shape, strict=True)
    ):
        return move_result(in_order_of(array, _looked_up(array, widths, mode)), None, layout)
    if is_copied:
        return _joined(array, widths, _copied_parts(array, widths, mode), layout)
    parts = _constant_parts(array, widths, options.get("constant_values", 0))
    if mode in ("constant", "empty") or not array.size:
        return _joined(array, widths, parts, layout)
    result = _joined(array, widths, parts, unless_boxes(layout))
    _fill_borders(result, widths, mode, options)
    return result if unless_boxes(layout) is layout else move_result(result, None, layout)


def _joined(
    array: DistArray, widths: Widths, parts: Iterable[Part], layout: Layout | None
) -> DistArray:
    shape = tuple(n + sum(width) for n, width in zip(array.shape, widths, strict=True))
    grown = tuple(axis for axis, width in enumerate(widths) if any(width))
    order = tuple(reversed(range(array.ndim))) if array.flags.fnc else None
    return join(list(parts), shape, grown, array.dtype, order, 1, None, layout)


def _by_function(array: DistArray, widths: Widths, fill: Any, options: dict[str, Any]) -> DistArray:
    def filled(line: Any, axis: int) -> Any:
        line = line.copy()
        fill(line, tuple(widths[axis]), axis, options)
        return line

    result: Any = pad(array, widths)
    for axis in range(array.ndim if result.size else 0):
        result[...] = np.apply_along_axis(filled, axis, result, axis)
    return result


def _widths(pad_width: Any, ndim: int) -> Widths:
    if isinstance(pad_width, dict):
        by_axis = {axis % ndim: width for axis, width in pad_width.items()}
        pad_width = [np.broadcast_to(by_axis.get(axis, 0), 2) for axis in range(ndim)]
    if np.asarray(pad_width).dtype.kind != "i":
        raise TypeError("`pad_width` must be of integral type.")
    if np.any(np.less(pad_width, 0)):
        raise ValueError("index can't contain negative values")
    return _per_side(pad_width, ndim)


def _per_side(values: Any, ndim: int) -> list[list[Any]]:
    return np.broadcast_to(values, (ndim, 2)).tolist()


def _constant_parts(array: DistArray, widths: Widths, values: Any) -> Iterator[Part]:
    """The array, then each axis's borders. They span those of the earlier axes."""
    shape, offset = list(array.shape), [before for before, _ in widths]
    yield array, tuple(offset)
    for axis, (width, pair) in enumerate(zip(widths, _per_side(values, array.ndim), strict=True)):
        for start, count, value in zip((0, width[0] + array.shape[axis]), width, pair, strict=True):
            shape[axis], offset[axis] = count, start
            yield np.broadcast_to(np.array(value).astype(array.dtype), shape), tuple(offset)
        shape[axis], offset[axis] = array.shape[axis] + sum(width), 0


def _looked_up(array: DistArray, widths: Widths, mode: str) -> DistArray:
    for axis, (before, after) in enumerate(widths):
        length = array.shape[axis]
        if before or after:
            at = positions_along(array, axis, -before, length + after)
            array = array[along(axis, _sources_of(at, length, mode))]
    return array


def _sources_of(at: Any, length: int, mode: str) -> Any:
    """The index that each position copies. Positions count from the array's first element."""
    if mode == "edge" or length == 1:
        return np.minimum(np.maximum(at, 0), length - 1)
    period = _period(length, mode)
    phase = at % period
    return np.where(phase < length, phase, period - phase - (mode == "symmetric"))


def _period(length: int, mode: str) -> int:
    return {"wrap": length, "symmetric": 2 * length, "reflect": 2 * length - 2}[mode]


class _Run(NamedTuple):
    """A stretch of a padded axis that is a slice of the original, or one element repeated."""

    start: int
    length: int
    key: slice


def _copied_parts(array: DistArray, widths: Widths, mode: str) -> Iterator[Part]:
    """The array itself comes first."""
    per_axis = [
        [_Run(width[0], length, slice(None)), *_border_runs(mode, length, *width)]
        for length, width in zip(array.shape, widths, strict=True)
    ]
    for runs in itertools.product(*per_axis):
        source = array[(*(run.key for run in runs), ...)]
        part = broadcast_to(source, [run.length for run in runs])
        yield part, tuple(run.start for run in runs)


def _border_runs(mode: str, length: int, before: int, after: int) -> Iterator[_Run]:
    for at, stop, edge in ((-before, 0, slice(1)), (length, length + after, slice(-1, None))):
        if at < stop and (mode == "edge" or length == 1):
            yield _Run(at + before, stop - at, edge)
            continue
        while at < stop:
            indices = _sources_from(at, length, mode)[: stop - at]
            yield _Run(at + before, len(indices), as_slice(indices))
            at += len(indices)


def _sources_from(at: int, length: int, mode: str) -> range:
    """The original indices of position `at` and those after it, until they turn or wrap."""
    period = _period(length, mode)
    phase = at % period
    if phase < length:
        return range(phase, length)
    return range(length)[period - phase - (mode == "symmetric") :: -1][: period - phase]


def _fill_borders(result: DistArray, widths: Widths, mode: str, options: dict[str, Any]) -> None:
    given = options.get("end_values", 0) if mode == "linear_ramp" else options.get("stat_length")
    settings = _per_side(given, result.ndim)
    cores = [slice(before, -after or None) for before, after in widths]
    for axis, (before, after) in enumerate(widths):
        lines = moveaxis(result[(*along(axis, slice(None)), *cores[axis + 1 :])], axis, 0)
        if mode in _COPYING:
            _reflect_oddly(lines, (before, after), mode == "symmetric")
            continue
        core, (first, last) = lines[cores[axis]], settings[axis]
        if before:
            lines[:before] = _border(core, before, mode, first)
        if after:
            lines[::-1][:after] = _border(core[::-1], after, mode, last)


def _border(core: Any, width: int, mode: str, setting: Any) -> Any:
    """The border before `core` on axis 0. `setting` is its end value, or its `stat_length`."""
    if mode == "linear_ramp":
        steps = np.arange(width).reshape((-1,) + (1,) * (core.ndim - 1))
        slope = (core[:1].astype(np.result_type(core.dtype, float)) - setting) / width
        ramp = steps * slope + setting
        return np.floor(ramp) if core.dtype.kind in "iu" else ramp
    nearest = core[: setting and round(setting)]
    value = getattr(np, _STATISTICS[mode])(nearest, axis=0, keepdims=True)
    return np.rint(value) if value.dtype.kind == "f" and core.dtype.kind in "iu" else value


def _reflect_oddly(lines: Any, width: Sequence[int], repeats_edge: bool) -> None:
    """Mirror about the edge's value. A wide border is built from the parts done so far."""
    length, skip = len(lines) - sum(width), int(not repeats_edge)
    for view, missing in zip((lines, flip(lines, 0)), width, strict=True):
        done = length - skip
        while missing:
            count = min(missing, done) if length > 1 else missing
            mirrored = view[missing + skip :][:count] if length > 1 else view[missing]
            view[missing - count : missing][::-1] = 2 * view[missing] - mirrored
            missing, done = missing - count, 2 * done
