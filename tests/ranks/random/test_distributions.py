"""The distributions of `mpiarray.random` that have a shape."""

import numpy as np
import pytest
import scipy.stats
from mpi4py import MPI

import mpiarray as mpa
from mpiarray.random import default_rng
from tests.matrix import layout, spread
from tests.oracle import calls, check

CASES = [
    ("poisson", (0.03,), scipy.stats.poisson(0.03)),
    ("poisson", (4.5,), scipy.stats.poisson(4.5)),
    ("poisson", (3e5,), scipy.stats.poisson(3e5)),
    ("binomial", (1, 0.5), scipy.stats.binom(1, 0.5)),
    ("binomial", (30, 0.97), scipy.stats.binom(30, 0.97)),
    ("binomial", (10**7, 0.3), scipy.stats.binom(10**7, 0.3)),
    ("gamma", (0.2, 3.0), scipy.stats.gamma(0.2, scale=3)),
    ("gamma", (40.0, 0.5), scipy.stats.gamma(40, scale=0.5)),
    ("lognormal", (1.0, 0.5), scipy.stats.lognorm(0.5, scale=np.e)),
]


@pytest.mark.parametrize(("name", "parameters", "law"), CASES, ids=lambda value: str(value)[:16])
def test_each_element_is_the_quantile_of_its_word(name, parameters, law):
    signed = np.random.PCG64(1).random_raw(3000).view(np.int64) / 2.0**64
    expected = np.where(signed >= 0, law.isf(abs(signed)), law.ppf(abs(signed)))
    with calls():
        found = getattr(default_rng(1), name)(*parameters, size=3000)
    assert found.dtype == np.asarray(getattr(np.random, name)(*parameters)).dtype
    np.testing.assert_allclose(found.to_numpy(), expected, rtol=1e-9)


@pytest.mark.parametrize("kind", ["rows", "grid", "cyclic", "partial", "owner"])
@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, p, **where: rng.poisson(p * 50, (6, 7), **where),
        lambda rng, p, **where: rng.binomial(np.arange(7) * 9, p, (6, 7), **where),
        lambda rng, p, **where: rng.gamma(p, np.arange(7), (6, 7), **where),
        lambda rng, p, **where: rng.lognormal(1, p, (6, 7), **where),
        lambda rng, p, **where: rng.poisson(2, (6, 7), **where),
        lambda rng, p, **where: rng.multivariate_normal(p[0], np.eye(7) + 1, 6, **where),
    ],
)
def test_the_layout_and_the_rank_count_do_not_matter(draw, kind):
    p = np.linspace(0, 1, 42).reshape(6, 7)
    with mpa.Mesh(comm=MPI.COMM_SELF):
        expected = draw(default_rng(2), p).to_numpy()
    check(draw(default_rng(2), spread(p, "columns"), layout=layout(kind, (6, 7))), expected)


@pytest.mark.parametrize("method", ["svd", "eigh", "cholesky"])
def test_multivariate_normal_has_its_moments(method):
    mean, cov = [1, -2, 0], [[2, 1, -0.5], [1, 3, 0], [-0.5, 0, 1]]
    x = default_rng(3).multivariate_normal(mean, cov, 40000, method=method).to_numpy()
    np.testing.assert_allclose(x.mean(0), mean, atol=0.04)
    np.testing.assert_allclose(np.cov(x.T), cov, atol=0.08)


def test_the_ends_of_the_parameters():
    rng = default_rng(4)
    assert not (
        rng.poisson(0, 99).any() or rng.binomial(9, 0, 99).any() or rng.gamma(0, 1, 99).any()
    )
    assert (rng.binomial(9, 1, 99) == 9).all() and not rng.binomial(0, 0.5, 99).any()
    assert abs(float(rng.poisson(1e15, 999).std()) / 1e15**0.5 - 1) < 0.1
    assert [type(x) for x in (rng.poisson(), rng.binomial(3, 0.5), rng.gamma(2))] == [
        int,
        int,
        float,
    ]
    mpa.random.seed(4)
    check(mpa.random.poisson(3, 5), default_rng(4).poisson(3, 5).to_numpy())


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.poisson(-1),
        lambda rng: rng.poisson([1, np.nan]),
        lambda rng: rng.poisson(1e19),
        lambda rng: rng.binomial(-1, 0.5),
        lambda rng: rng.binomial(3, 1.5),
        lambda rng: rng.gamma(-1),
        lambda rng: rng.gamma(1, -1),
        lambda rng: rng.lognormal(0, -1),
        lambda rng: rng.multivariate_normal([0, 0], np.eye(3)),
        lambda rng: rng.multivariate_normal([0, 0], [[1, 2], [2, 1]], check_valid="raise"),
    ],
)
def test_bad_parameters_raise_as_in_numpy(draw):
    for rng in (np.random.default_rng(0), default_rng(0)):
        with pytest.raises(ValueError):
            draw(rng)
