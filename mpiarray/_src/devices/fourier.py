"""Fourier transforms of one block: SciPy's on the host, CuPy's on a GPU."""

import importlib
from typing import Any

import numpy as np

from .base import Block, Device, DType


def complex_dtype(dtype: DType) -> DType:
    """The complex dtype in which an array of `dtype` is transformed."""
    return np.result_type(dtype, 1j)


def transform(
    device: Device, block: Block, kind: str, axis: int, n: int, norm: str, overwrite: bool
) -> Block:
    """NumPy's "fft", "ifft", "rfft" or "irfft" of a non-empty block, in any memory order."""
    if not device.is_gpu:
        function = getattr(importlib.import_module("scipy.fft"), kind)  # slow to import
        return function(block, n, axis, norm, overwrite_x=overwrite, workers=1)
    if kind == "irfft" and block.dtype.kind == "c":
        block = _with_real_ends(device, block if overwrite else device.clone(block), axis, n)
    return getattr(device.xp.fft, kind)(block, n, axis, norm)


def _with_real_ends(device: Device, block: Block, axis: int, n: int) -> Block:
    """NumPy ignores the imaginary parts of the mean and the Nyquist term; cuFFT needs zeros."""
    for index in (0,) if n % 2 else (0, n // 2):
        device.xp.moveaxis(block, axis, 0)[index : index + 1].imag.fill(0)
    return block


def roots_of_unity(device: Device, powers: Block, order: int, dtype: DType) -> Block:
    """``exp(2j * pi * powers / order)`` for integer powers of at most the order's magnitude.

    The angle is within one turn and in at least double precision, so any order is as accurate.
    """
    real: Any = np.result_type(np.finfo(dtype).dtype, np.float64).type
    angles = powers.astype(real)
    angles *= 2 * np.arccos(real(-1)) / order
    roots = device.empty(powers.shape, dtype)
    device.copy(roots.real, device.xp.cos(angles))
    device.copy(roots.imag, device.xp.sin(angles))
    return roots
