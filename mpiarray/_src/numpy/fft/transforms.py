"""NumPy's fourteen transforms, which have two signatures between them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...layout.layout import Layout
from ..declaring import implements
from .calls import along_axes, along_axis

_COLLECTIVE = """\
Collective: one `Alltoallv` for each transformed axis that is sharded, and the result stays in the
transposed layout. An axis that is the only long one stays sharded, and takes up to five."""


def _one_axis(name: str, summary: str) -> Callable[..., Any]:
    def function(
        a: Any,
        n: int | None = None,
        axis: int = -1,
        norm: str | None = None,
        out: Any = None,
        *,
        layout: Layout | None = None,
    ) -> Any:
        return along_axis(name, a, n, axis, norm, out, layout)

    return _published(function, name, summary)


def _several_axes(name: str, summary: str) -> Callable[..., Any]:
    def function(
        a: Any,
        s: Sequence[int] | None = None,
        axes: Sequence[int] | None = (-2, -1) if name.endswith("2") else None,
        norm: str | None = None,
        out: Any = None,
        *,
        layout: Layout | None = None,
    ) -> Any:
        return along_axes(name[:-1], a, s, axes, norm, out, layout)

    return _published(function, name, summary)


def _published(function: Callable[..., Any], name: str, summary: str) -> Callable[..., Any]:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"{summary}.\n\n{_COLLECTIVE}"
    return implements(getattr(np.fft, name))(function)


fft = _one_axis("fft", "The discrete Fourier transform along one axis")
ifft = _one_axis("ifft", "The inverse of `fft`")
rfft = _one_axis("rfft", "The non-negative frequencies of a real array along one axis")
irfft = _one_axis("irfft", "The inverse of `rfft`")
hfft = _one_axis("hfft", "The real spectrum of a Hermitian signal, given half of it")
ihfft = _one_axis("ihfft", "The inverse of `hfft`")

fft2 = _several_axes("fft2", "The discrete Fourier transform along two axes")
ifft2 = _several_axes("ifft2", "The inverse of `fft2`")
rfft2 = _several_axes("rfft2", "`rfft` along the last of two axes, and `fft` along the rest")
irfft2 = _several_axes("irfft2", "The inverse of `rfft2`")

fftn = _several_axes("fftn", "The discrete Fourier transform along several axes")
ifftn = _several_axes("ifftn", "The inverse of `fftn`")
rfftn = _several_axes("rfftn", "`rfft` along the last of several axes, and `fft` along the rest")
irfftn = _several_axes("irfftn", "The inverse of `rfftn`")
