"""Fourier transforms, with the names of `numpy.fft`."""

from typing import Any as _Any

import numpy as _numpy

from ._src.numpy.fft.frequencies import fftfreq, fftshift, ifftshift, rfftfreq
from ._src.numpy.fft.transforms import (
    fft,
    fft2,
    fftn,
    hfft,
    ifft,
    ifft2,
    ifftn,
    ihfft,
    irfft,
    irfft2,
    irfftn,
    rfft,
    rfft2,
    rfftn,
)
from ._src.numpy.namespace import missing_name as _missing_name

__all__ = [
    "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "ifft", "ifft2", "ifftn", "ifftshift",
    "ihfft", "irfft", "irfft2", "irfftn", "rfft", "rfft2", "rfftfreq", "rfftn",
]  # fmt: skip


def __getattr__(name: str) -> _Any:
    return _missing_name(__name__, _numpy.fft, name)
