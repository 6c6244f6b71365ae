"""Transforms with box layouts as operands, as `out=` and as `layout=`."""

import numpy as np
import pytest

import mpiarray as mpa
from tests.matrix import BOXED, layout, spread

from .test_fft import assert_close, signal


@pytest.mark.parametrize("kind", BOXED)
@pytest.mark.parametrize("name", ["fft", "hfft", "ihfft", "irfft2", "fftshift"])
def test_operands_and_results(name, kind):
    a, function = signal(name, (5, 6)), getattr(mpa.fft, name)
    x, expected = spread(a, kind), function(a)
    assert function(x).layout == function(x.rebalance()).layout
    asked = layout(kind, expected.shape)
    out = mpa.zeros(expected.shape, expected.dtype, layout=asked)
    for operand in (a, x):
        result = function(operand, layout=asked)
        assert result.layout == out.layout
        assert_close(result, expected)
    if name != "fftshift":
        assert function(x, out=out) is out
        assert_close(out, expected)


def test_no_axes_give_a_copy_in_the_default_layout():
    a = signal("fftn", (5, 6))
    result = np.fft.fftn(spread(a, "boxes"), axes=())
    assert result.layout == mpa.empty(a.shape).layout
    assert_close(result, a)
