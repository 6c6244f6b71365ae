"""The adjoint of a Fourier transform is its inverse, with the opposite norm."""

from typing import Any

import numpy as np

from ....array.distarray import DistArray
from ....ops.fourier import OPPOSITE_NORMS, transform
from ....rules.fourier import Step as Transform
from ..steps import Step
from .ufuncs import conjugated

_INVERSES = {"fft": "ifft", "ifft": "fft", "rfft": "irfft", "irfft": "rfft"}


def _transform(step: Step, a: DistArray, steps: Any, norm: Any, hermitian: bool, *_: Any) -> None:
    shape, lengths = list(a.shape), []
    for one in steps:
        lengths.append(shape[one.axis])
        shape[one.axis] = one.writes

    def flow(g: Any) -> Any:
        opposite = norm if hermitian else OPPOSITE_NORMS[norm or "backward"]
        g = conjugated(g) if hermitian else g
        for one, length in zip(steps[::-1], lengths[::-1], strict=True):
            g = _resized(_adjoint(g, one, opposite), one.axis, length)
        return conjugated(g) if hermitian else g

    step.flows(a, flow)


def _adjoint(g: Any, one: Transform, norm: Any) -> Any:
    """In a real transform, each mode but the first and Nyquist's stands for two."""
    if one.kind == "rfft":
        g = _scaled_within(g, one, 0.5)
    g = transform(g, (one._replace(kind=_INVERSES[one.kind]),), norm, False, None, None)
    return _scaled_within(g, one, 2) if one.kind == "irfft" else g


def _scaled_within(modes: Any, one: Transform, factor: float) -> Any:
    scaled = modes.copy()
    scaled[(*[slice(None)] * one.axis, slice(1, (one.n + 1) // 2))] *= factor
    return scaled


def _resized(g: Any, axis: int, length: int) -> Any:
    """The transform has cropped its operand, or padded it with zeros."""
    if length <= g.shape[axis]:
        return g[(*[slice(None)] * axis, slice(length))]
    return np.pad(g, [(0, (length - g.shape[axis]) * (a == axis)) for a in range(g.ndim)])


RULES: dict[Any, Any] = {transform: _transform}
