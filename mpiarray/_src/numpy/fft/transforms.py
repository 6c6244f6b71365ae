"""NumPy's fourteen transforms, which have three signatures between them."""

from collections.abc import Callable, Sequence
from typing import Any, Concatenate

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...array.distarray import DistArray
from ...diagnostics.source import warn
from ...dispatch.arguments import scalar_values, without_boxes
from ...dispatch.operation import Parameters
from ...layout.layout import Layout
from ...layout.region import Shape
from ...ops.arrays import as_array, as_scalar, as_view, fresh_copy, move_result
from ...ops.fourier import checked_steps, transform
from ..declaring import implements
from ..variants import variant

_HERMITIAN = {"hfft": "irfft", "ihfft": "rfft"}
_COLLECTIVE = """\
Collective: one `Alltoallv` for each transformed axis that is sharded, and the result stays in the
transposed layout. An axis that is the only long one stays sharded, and takes up to five."""


def _one_axis(
    name: str,
    a: Any,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    out: Any = None,
    *,
    layout: Layout | None = None,
) -> DistArray:
    a = as_view(a, out, layout=layout)
    steps = checked_steps(a.shape, [(_HERMITIAN.get(name, name), axis, n)])
    return transform(a, steps, norm, name in _HERMITIAN, out, layout)


def _two_axes(
    name: str,
    a: Any,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = (-2, -1),
    norm: str | None = None,
    out: Any = None,
    *,
    layout: Layout | None = None,
) -> DistArray:
    return _any_axes(name, a, s, axes, norm, out, layout=layout)


def _any_axes(
    name: str,
    a: Any,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str | None = None,
    out: Any = None,
    *,
    layout: Layout | None = None,
) -> DistArray:
    # The named transform along the last of `axes`, and the complex one along the others.
    a, kind = as_view(a, out, layout=layout), name[:-1]
    pairs = _axes_and_lengths(a.shape, s, axes, kind)
    if not pairs and kind in ("fft", "ifft"):
        return move_result(as_scalar(fresh_copy(without_boxes(as_array(a)))), out, layout)
    last = (kind, *pairs[-1])
    others = [(kind.replace("r", ""), *pair) for pair in pairs[:-1]]
    ordered = [*others, last] if kind == "irfft" else [last, *reversed(others)]
    return transform(a, checked_steps(a.shape, ordered), norm, False, out, layout)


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


def _published(
    general: Callable[Concatenate[str, Parameters], DistArray], name: str, summary: str
) -> Callable[Parameters, DistArray]:
    return variant(general, name, f"{summary}.\n\n{_COLLECTIVE}", implements(getattr(np.fft, name)))


fft = _published(_one_axis, "fft", "The discrete Fourier transform along one axis")
ifft = _published(_one_axis, "ifft", "The inverse of `fft`")
rfft = _published(_one_axis, "rfft", "The non-negative frequencies of a real array along one axis")
irfft = _published(_one_axis, "irfft", "The inverse of `rfft`")
hfft = _published(_one_axis, "hfft", "The real spectrum of a Hermitian signal, given half of it")
ihfft = _published(_one_axis, "ihfft", "The inverse of `hfft`")

fft2 = _published(_two_axes, "fft2", "The discrete Fourier transform along two axes")
ifft2 = _published(_two_axes, "ifft2", "The inverse of `fft2`")
rfft2 = _published(_two_axes, "rfft2", "`rfftn` along two axes")
irfft2 = _published(_two_axes, "irfft2", "The inverse of `rfft2`")

fftn = _published(_any_axes, "fftn", "The discrete Fourier transform along several axes")
ifftn = _published(_any_axes, "ifftn", "The inverse of `fftn`")
rfftn = _published(_any_axes, "rfftn", "`rfft` along the last of `axes`, `fft` along the rest")
irfftn = _published(_any_axes, "irfftn", "The inverse of `rfftn`")
