"""The operations that copy elements: to another layout, dtype, shape or position."""

import functools
import itertools
from typing import Any

import numpy as np

from ....algorithms.overlap import copy_overlap
from ....array.distarray import Access, DistArray
from ....array.storage import Write
from ....automatic import results
from ....layout.extent import Extent
from ....layout.region import Shape
from ....ops import arrays, copying, creation, joining, reshaping, subscripts, views, windows
from ..adjoints import Node
from ..places import extent_at, reshaped
from ..steps import Step


def _copy(step: Step, array: DistArray, *_: Any, **__: Any) -> None:
    step.flows(array, lambda g: g)


def _assign_to(step: Step, array: DistArray, key: Any, value: Any) -> None:
    step.flows(value, lambda g: g)


def _element(step: Step, array: DistArray, key: Any) -> None:
    step.ignores(array)
    step.flows(views.index(array, key), lambda g: g)


def _fill_boxes(step: Step, array: DistArray, write: Any, in_chunks: bool = True) -> None:
    """It may leave some elements as they are, which shows on arrays of zeros and ones."""

    def kept(g: Any) -> Any:
        zeros, ones = (creation.fill_boxes(np.full_like(g, x), write, in_chunks) for x in (0, 1))
        return np.where((zeros == 0) & (ones == 1), g, 0)

    step.flows(array, kept)


def _join(step: Step, parts: Any, shape: Shape, *_: Any) -> None:
    for array, offset in parts:
        if step.is_active(array):
            lengths = array.shape if array.ndim == len(shape) else (array.size,)
            key = tuple(slice(at, at + n) for at, n in zip(offset, lengths, strict=True))
            step.flows(array, functools.partial(_part, key, array.shape))
        step.ignores(array)


def _part(key: Any, shape: Shape, g: DistArray) -> DistArray:
    return reshaped(g[key], shape)


def _roll(step: Step, a: DistArray, shifts: Any, layout: Any) -> None:
    if isinstance(shifts, int):
        step.flows(a, lambda g: np.roll(g, -shifts))
    else:
        step.flows(a, lambda g: np.roll(g, [-shift for shift in shifts], range(len(shifts))))


def _reshape(step: Step, a: DistArray, *_: Any) -> None:
    step.flows(a, functools.partial(_part, ..., a.shape))


def _repeat(step: Step, a: DistArray, reps: Shape, layout: Any, interleaved: bool) -> None:
    pairs = zip(a.shape, reps, strict=True) if interleaved else zip(reps, a.shape, strict=True)
    shape = tuple(itertools.chain(*pairs))
    step.flows(a, lambda g: reshaped(g, shape).sum(tuple(range(interleaved, len(shape), 2))))


def _windows(step: Step, x: DistArray, lengths: Shape, axes: Shape, writeable: bool) -> Any:
    """They become a copy, since an adjoint cannot have overlapping elements."""
    if writeable:
        return None

    def add(adjoint: DistArray, g: Any) -> None:
        for position in np.ndindex(lengths):
            starts = [0] * adjoint.ndim
            for axis, at in zip(axes, position, strict=True):
                starts[axis] += at
            key = tuple(slice(at, at + n) for at, n in zip(starts, g.shape, strict=False))
            adjoint[key] += g[(..., *position)]

    step.adds(x, add)
    return lambda: views.with_access(
        windows._windows(x, lengths, axes, False).copy(), Access.READ_ONLY
    )


def refresh_rule(step: Step, whole: DistArray, extent: Extent, write: Write, writer: Any) -> None:
    """For the copy that brings a stale storage, which lies at `extent` in its base, up to date."""
    assert write.source is not None
    share, strides, offset, _ = write.source
    source, written = DistArray(share), write.extent
    if isinstance(writer, Node):
        own = extent_at(offset, source.shape, strides, source.itemsize)
        step.flows_from(writer.view(own, source.dtype))
    form = share.tiling, source.dtype, source.device

    def take(adjoint: DistArray) -> DistArray:
        g, zeros = (creation.allocate(*form, "C", True) for _ in range(2))
        copy_overlap(adjoint, extent, g, written)
        copy_overlap(zeros, written, adjoint, extent)
        return g

    step.takes(whole, take)


_COPIES = (
    arrays.combine_terms, arrays.copy_result, copying.converted, copying.redistribute,
    results.replicate, results.spread,
)  # fmt: skip
RULES: dict[Any, Any] = {
    **dict.fromkeys(_COPIES, _copy),
    creation.fill_boxes: _fill_boxes,
    joining.join: _join,
    joining.roll: _roll,
    reshaping.repeated: _repeat,
    reshaping.reshaped_copy: _reshape,
    subscripts._replicated: _element,
    subscripts.assign_to: _assign_to,
    windows._windows: _windows,
}
