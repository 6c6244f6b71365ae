"""The Fourier transform along any axes, as a sequence of one-dimensional steps."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..algorithms.fourier.lines import conjugated
from ..algorithms.fourier.stages import result_tiling, take_steps
from ..array.distarray import DistArray
from ..array.share import Share, TiledShare
from ..devices.base import DType
from ..dispatch.arguments import scalar_values
from ..dispatch.operands import reduce_partials, tiled
from ..dispatch.operation import operation
from ..dispatch.placing import is_automatic_call, spread_if_grown
from ..dispatch.results import as_result, check_out_shape, destination
from ..layout.caching import cached
from ..layout.layout import Layout, geometry_for
from ..layout.region import Shape
from ..primitives.transfer import transferred
from ..rules.fourier import Step
from ..rules.lines import with_whole_lines
from .arrays import move_result

OPPOSITE_NORMS = {"backward": "forward", "ortho": "ortho", "forward": "backward"}


def checked_steps(shape: Shape, requests: Sequence[tuple[str, Any, Any]]) -> tuple[Step, ...]:
    """The steps for NumPy's kinds of transform, each with its `axis` and `n`."""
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


@operation(reads=slice(1), keys=slice(1, 3))
def transform(
    a: DistArray,
    steps: tuple[Step, ...],
    norm: str | None,
    hermitian: bool,
    out: Any,
    layout: Layout | None,
) -> DistArray:
    """Take `a` through `steps`.

    With `hermitian`, the complex side is conjugated and the norm is the opposite one. That makes
    NumPy's "hfft" of an "irfft", and "ihfft" of an "rfft".
    """
    norm = "backward" if norm is None else norm
    if norm not in tuple(OPPOSITE_NORMS):
        raise ValueError(f'Invalid norm value {norm}; should be "backward", "ortho" or "forward".')
    dtype = _result_dtype(a.dtype, steps)
    a._share.device.check_dtype(dtype)
    share = tiled(a._share)
    if out is not None or layout is not None:
        _check_destination(share, steps, dtype, out, layout)
    share = _padded_if_grown(reduce_partials(share), steps, dtype)
    if hermitian and dtype.kind != "c":
        share = conjugated(share, overwrite=False)
    share = take_steps(share, steps, OPPOSITE_NORMS[norm] if hermitian else norm, dtype)
    if hermitian:
        share = conjugated(share, overwrite=True)
    is_placed = layout is not None and geometry_for(layout, share.tiling.shape) is share.tiling
    return move_result(as_result(share), out, None if is_placed else layout)


def has_whole_lines(a: DistArray, axis: int) -> bool:
    """Whether the other axes are long enough for each rank to get whole lines. No box layout."""
    return with_whole_lines(tiled(a._share).tiling, axis) is not None


@operation("dct", keys=slice(1, 2))
def along_whole_lines(a: DistArray, axis: int, function: Any, dtype: DType) -> DistArray:
    """One of SciPy's transforms that keep the length, on the host."""
    tiling = with_whole_lines(tiled(a._share).tiling, axis)
    assert tiling is not None
    lines = transferred(tiled(a._share), tiling)
    if not lines.block.size:
        return DistArray(Share.empty(tiling, dtype, lines.device))
    block = lines.device.owned(function(lines.block, axis=axis))
    return DistArray(TiledShare(block, tiling, lines.device))


@cached
def _result_dtype(dtype: DType, steps: tuple[Step, ...]) -> DType:
    """NumPy's, or its error."""
    for step in steps:
        dtype = getattr(np.fft, step.kind)(np.zeros(2, dtype)).dtype
    return dtype


def _padded_if_grown(share: TiledShare, steps: tuple[Step, ...], dtype: DType) -> TiledShare:
    """Zeros are otherwise added where the operand is, which may be on few ranks."""
    if not is_automatic_call():
        return share
    reads = {step.axis: step.reads for step in reversed(steps)}
    widths = [(0, max(reads.get(a, 0) - n, 0)) for a, n in enumerate(share.tiling.shape)]
    natural = result_tiling(share, steps)
    if spread_if_grown(natural, dtype) is natural or not any(after for _, after in widths):
        return share
    padded: Any = np.pad(DistArray(share), widths)
    return padded._share


def _check_destination(
    share: TiledShare, steps: tuple[Step, ...], dtype: DType, out: Any, layout: Any
) -> None:
    """Raise before anything is sent."""
    natural = result_tiling(share.as_replicas(), steps)
    if out is None:
        geometry_for(layout, natural.shape)
        return
    target = destination(natural, dtype, share.device, out, layout).share
    check_out_shape(target, natural.shape)
    if not np.can_cast(dtype, target.dtype, "same_kind"):
        raise TypeError(f"cannot cast the transform from {dtype} to {target.dtype}, that of out")
