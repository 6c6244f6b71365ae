import numpy as np
import pytest
import scipy.fft

import mpiarray as mpa
import mpiarray.numpy as auto
from tests.matrix import ALL, BOXED, sample, spread
from tests.oracle import calls, check


def same(name, plain, kind, *args, **options):
    expected = getattr(scipy.fft, name)(plain, *args, **options)
    result = getattr(mpa.fft, name)(spread(plain, kind), *args, **options)
    check(result, whole := result.to_numpy())
    tolerance = 100 * np.finfo(expected.dtype).eps * abs(expected).max()
    np.testing.assert_allclose(whole, expected, 0, tolerance, strict=True)


@pytest.mark.parametrize("name", ["dct", "idct", "dst", "idst"])
@pytest.mark.parametrize("type", [1, 2, 3, 4])
@pytest.mark.parametrize("shape", [(11,), (6, 12)], ids=["by fft", "by lines"])
def test_every_type_and_norm(name, type, shape):
    for norm, orthogonalize in [(None, None), ("ortho", None), ("forward", True), ("ortho", False)]:
        same(name, sample(shape), "rows", type, axis=0, norm=norm, orthogonalize=orthogonalize)


@pytest.mark.parametrize("dtype", ["f4", "c16", "i2", "f2"])
@pytest.mark.parametrize("shape", [(9,), (5, 8)], ids=str)
def test_dtypes_and_lengths(dtype, shape):
    for n in (None, 1, 4, 14):
        same("dct", sample(shape, dtype), "uneven", n=n, axis=0)


@pytest.mark.parametrize("kind", ALL + BOXED)
def test_several_axes(kind):
    plain = sample((5, 6, 7))
    same("dctn", plain, kind)
    same("idstn", plain, kind, 3, s=(4, 9), norm="ortho")
    same("dstn", plain, kind, axes=0)


@pytest.mark.host_only
def test_rows_take_one_exchange():
    x = spread(sample((12, 12)), "rows")
    with calls("Alltoallv"):
        mpa.fft.dctn(x)


def test_other_kinds_of_array_and_gradients():
    plain = sample((100, 100))
    np.testing.assert_allclose(mpa.fft.dct(plain), scipy.fft.dct(plain), atol=1e-10)
    np.testing.assert_allclose(mpa.fft.idctn(mpa.fft.dctn(auto.asarray(plain))), plain, atol=1e-10)
    gradient = mpa.grad(lambda x: (mpa.fft.dctn(x, norm="ortho") ** 2).sum())(spread(plain, "rows"))
    np.testing.assert_allclose(gradient.to_numpy(), 2 * plain, atol=1e-10)


@pytest.mark.parametrize(
    "options", [{"type": 5}, {"n": 0}, {"type": 1, "n": 1}, {"norm": "x"}, {"axis": 3}], ids=str
)
def test_bad_arguments(options):
    x = mpa.ones((4, 4))
    with calls(), pytest.raises(ValueError):
        mpa.fft.dct(x, **options)
