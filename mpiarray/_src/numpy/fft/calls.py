"""From NumPy's arguments to checked steps, and from their result to where the caller wants it."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...algorithms.fourier.lines import conjugated
from ...algorithms.fourier.stages import result_tiling, transformed_by
from ...array.distarray import DistArray
from ...array.share import TiledShare
from ...devices.base import DType
from ...dispatch.arguments import scalar_values
from ...dispatch.operands import Context, reduce_partials
from ...dispatch.placing import is_automatic_call, spread_if_grown
from ...dispatch.results import as_result, check_out_shape, destination
from ...dispatch.warning import warn
from ...layout.caching import cached
from ...layout.layout import Layout, geometry_for
from ...layout.region import Shape
from ...ops.arrays import move_result
from ...rules.fourier import Step
from ..manipulation.padding import pad

_HERMITIAN = {"hfft": "irfft", "ihfft": "rfft"}
"""Each is the other with its complex side conjugated and the opposite norm."""
_OPPOSITE = {"backward": "forward", "ortho": "ortho", "forward": "backward"}


def along_axis(name: str, a: Any, n: Any, axis: Any, norm: Any, out: Any, layout: Any) -> Any:
    context = Context.of((a, out), layout)
    share = context.share(a)
    steps = _steps(share.tiling.shape, [(_HERMITIAN.get(name, name), axis, n)])
    return _run(name, context, share, steps, norm, out, layout)


def along_axes(kind: str, a: Any, s: Any, axes: Any, norm: Any, out: Any, layout: Any) -> Any:
    """`kind` along the last of `axes`, and its complex counterpart along the others."""
    context = Context.of((a, out), layout)
    share = context.share(a)
    pairs = _axes_and_lengths(share.tiling.shape, s, axes, kind)
    if not pairs and kind in ("fft", "ifft"):
        return move_result(as_result(context.values(a).copied(share.dtype)), out, layout)
    last = (kind, *pairs[-1])
    others = [(kind.replace("r", ""), *pair) for pair in pairs[:-1]]
    ordered = [*others, last] if kind == "irfft" else [last, *reversed(others)]
    return _run(kind, context, share, _steps(share.tiling.shape, ordered), norm, out, layout)


def _axes_and_lengths(shape: Shape, s: Any, axes: Any, kind: str) -> list[tuple[int, Any]]:
    if axes is None and s is not None:
        _deprecated("`axes` should not be `None` if `s` is not `None`")
    axes = range(-len(shape if s is None else s), 0) if axes is None else axes
    axes = [normalize_axis_index(scalar_values(axis), len(shape)) for axis in axes]
    lengths = [-1] * len(axes) if s is None else [scalar_values(n) for n in s]
    if len(lengths) != len(axes):
        raise ValueError("Shape and axes have different lengths.")
    if None in lengths:
        _deprecated("Passing an array containing `None` values to `s`")
    if s is None and kind == "irfft":
        lengths[-1] = 2 * (shape[axes[-1]] - 1)
    return [(axis, shape[axis] if n == -1 else n) for axis, n in zip(axes, lengths, strict=True)]


def _deprecated(message: str) -> None:
    warn(f"{message} (deprecated in NumPy 2.0)", DeprecationWarning)


def _steps(shape: Shape, requests: Sequence[tuple[str, Any, Any]]) -> tuple[Step, ...]:
    lengths, steps = list(shape), []
    for kind, axis, n in requests:
        axis, n = normalize_axis_index(scalar_values(axis), len(shape)), scalar_values(n)
        if n is None:
            n = 2 * (lengths[axis] - 1) if kind == "irfft" else lengths[axis]
        if n < 1:
            raise ValueError(f"Invalid number of FFT data points ({n}) specified.")
        steps.append(Step(kind, axis, operator.index(n)))
        lengths[axis] = steps[-1].writes
    return tuple(steps)


@cached
def _result_dtype(dtype: DType, steps: tuple[Step, ...]) -> DType:
    """NumPy's, or its error."""
    for step in steps:
        dtype = getattr(np.fft, step.kind)(np.zeros(2, dtype)).dtype
    return dtype


def _run(
    name: str,
    context: Context,
    share: TiledShare,
    steps: tuple[Step, ...],
    norm: str | None,
    out: Any,
    layout: Layout | None,
) -> Any:
    norm = "backward" if norm is None else norm
    if norm not in tuple(_OPPOSITE):
        raise ValueError(f'Invalid norm value {norm}; should be "backward", "ortho" or "forward".')
    dtype = _result_dtype(share.dtype, steps)
    context.device.check_dtype(dtype)
    if out is not None or layout is not None:
        _check_destination(context, share, steps, dtype, out, layout)
    share = _padded_if_grown(reduce_partials(share).on(context.device), steps, dtype)
    if name == "hfft":
        share = conjugated(share, overwrite=False)
    share = transformed_by(share, steps, _OPPOSITE[norm] if name in _HERMITIAN else norm, dtype)
    if name == "ihfft":
        share = conjugated(share, overwrite=True)
    is_placed = layout is not None and geometry_for(layout, share.tiling.shape) is share.tiling
    return move_result(as_result(share), out, None if is_placed else layout)


def _padded_if_grown(share: TiledShare, steps: tuple[Step, ...], dtype: DType) -> TiledShare:
    """Zeros are otherwise added where the operand is, which may be on few ranks."""
    if not is_automatic_call():
        return share
    reads = {step.axis: step.reads for step in reversed(steps)}
    widths = [(0, max(reads.get(a, 0) - n, 0)) for a, n in enumerate(share.tiling.shape)]
    natural = result_tiling(share, steps)
    if spread_if_grown(natural, dtype) is natural or not any(after for _, after in widths):
        return share
    return pad(DistArray(share), widths)._share


def _check_destination(
    context: Context,
    share: TiledShare,
    steps: tuple[Step, ...],
    dtype: DType,
    out: Any,
    layout: Any,
) -> None:
    """Raise before anything is sent."""
    natural = result_tiling(share.as_replicas(), steps)
    if out is None:
        geometry_for(layout, natural.shape)
        return
    target = destination(natural, dtype, context.device, out, layout).share
    check_out_shape(target, natural.shape)
    if not np.can_cast(dtype, target.dtype, "same_kind"):
        raise TypeError(f"cannot cast the transform from {dtype} to {target.dtype}, that of out")
