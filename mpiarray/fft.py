"""Fourier transforms, with the names of `numpy.fft`, and SciPy's cosine and sine transforms."""

import typing as _typing

import numpy as _numpy

from ._src.numpy.fft.cosines import dct, dctn, dst, dstn, idct, idctn, idst, idstn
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
from ._src.numpy.namespace import fallback_to as _fallback_to

__all__ = [
    "dct",
    "dctn",
    "dst",
    "dstn",
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "idct",
    "idctn",
    "idst",
    "idstn",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]  # fmt: skip

if not _typing.TYPE_CHECKING:  # which would take any name for an attribute
    __getattr__ = _fallback_to(_numpy.fft, __name__)
