"""CuPy's 1-D transforms, which have no `out` and never work in half precision."""

import numpy as np

from ._array import result_of


def _single(values):
    return values.astype(np.float32) if values.dtype == np.float16 else values


def fft(a, n=None, axis=-1, norm=None):
    return result_of(lambda values: np.fft.fft(_single(values), n, axis, norm), a)


def ifft(a, n=None, axis=-1, norm=None):
    return result_of(lambda values: np.fft.ifft(_single(values), n, axis, norm), a)


def rfft(a, n=None, axis=-1, norm=None):
    return result_of(lambda values: np.fft.rfft(_single(values.real), n, axis, norm), a)


def irfft(a, n=None, axis=-1, norm=None):
    """cuFFT's result is undefined unless the mean and the Nyquist term are real."""

    def transform(values):
        result = np.fft.irfft(_single(values), n, axis, norm)
        length, terms = result.shape[axis], np.moveaxis(values.imag, axis, 0)
        if terms[:1].any() or (length % 2 == 0 and terms[length // 2 :][:1].any()):
            result[...] = np.nan
        return result

    return result_of(transform, a)
