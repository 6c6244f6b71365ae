"""What docs/libraries.md says of SciPy, scikit-learn, pandas and matplotlib."""

import os

import numpy as np
import pandas as pd
import pytest
import scipy.fft
import sklearn
from matplotlib.figure import Figure
from scipy import cluster, integrate, ndimage, signal, special, stats
from sklearn import decomposition, discriminant_analysis, linear_model, metrics, preprocessing

import mpiarray as mpa
import mpiarray.numpy as auto
from mpiarray._src import settings

from ..oracle import SIZE

pytestmark = pytest.mark.mpi

RNG = np.random.default_rng(0)
X, Y = RNG.random((1200, 6)) + 0.1, RNG.random(1200)


def agree(function, *arrays, make=auto.asarray):
    ours = [make(array) for array in arrays]
    assert all(x.local.size < x.size or SIZE == 1 for x in ours)
    found, expected = function(*ours), function(*arrays)
    for pair in zip(*(x if isinstance(x, tuple) else [x] for x in (found, expected)), strict=True):
        whole = pair[0].to_numpy() if isinstance(pair[0], mpa.DistArray) else pair[0]
        np.testing.assert_allclose(whole, pair[1], 1e-8, 1e-10)


def test_scipy_was_told_to_dispatch():
    assert os.environ.get("SCIPY_ARRAY_API") == "1"


SCIPY = {
    "ufuncs": lambda x: (
        special.erf(x) + special.gammaln(x) * special.xlogy(x, 2) + special.digamma(x)
    ),
    "other special functions": lambda x: (
        special.polygamma(1, x) + special.zeta(2, x) + special.sinc(x)
    ),
    "logsumexp": lambda x: (special.logsumexp(x, 0), special.softmax(x, 0)),
    "fft": lambda x: scipy.fft.rfft(x, axis=0),
    "moments": lambda x: (stats.skew(x), stats.kurtosis(x), stats.sem(x), stats.gmean(x)),
    "zscore": stats.zscore,
    "entropy": stats.entropy,
    "ttest": lambda x: tuple(stats.ttest_ind(x[:, :3], x[:, 3:])),
    "pearsonr": lambda x: tuple(stats.pearsonr(x[:, :3], x[:, 3:6])),
    "normaltest": lambda x: tuple(stats.normaltest(x)),
    "trapezoid": lambda x: (
        integrate.trapezoid(x, axis=0),
        integrate.cumulative_trapezoid(x, axis=0),
    ),
    "whiten": cluster.vq.whiten,
}


@pytest.mark.parametrize("name", SCIPY)
def test_scipy_gathers_nothing(name):
    agree(SCIPY[name], X, make=mpa.asarray)
    if name != "pearsonr":
        agree(SCIPY[name], X)


def test_a_scalar_of_an_automatic_array_is_of_another_namespace():
    with pytest.raises(TypeError, match="Multiple namespaces"):
        SCIPY["pearsonr"](auto.asarray(X))


GATHERING = {
    "ndimage": lambda x: ndimage.gaussian_filter(x, 1),
    "signal": lambda x: signal.detrend(x, axis=0),
    "dct": scipy.fft.dct,
    "pandas": lambda x: pd.DataFrame(x).mean().to_numpy(),
    "matplotlib": lambda x: Figure().subplots().imshow(x).get_array(),
}


@pytest.mark.parametrize("name", GATHERING)
def test_compiled_code_takes_the_bounded_gather(name, monkeypatch):
    with pytest.raises(TypeError, match="MPIARRAY_GATHER_MIB"):
        GATHERING[name](auto.asarray(X))
    monkeypatch.setattr(settings, "GATHER_BYTES", X.nbytes)
    agree(GATHERING[name], X)


def test_reduced_and_thinned_arrays_go_to_pandas_and_matplotlib():
    agree(lambda x: pd.Series(x.mean(0)).to_numpy(), X)
    agree(lambda x: Figure().subplots().imshow(x[::20]).get_array(), X)


def test_scipy_ignores_or_refuses_nan_policy():
    x = auto.asarray(np.where(X > 1, np.nan, X))
    try:
        assert np.isnan(stats.skew(x, nan_policy="omit")).all()
    except NotImplementedError as error:
        assert "nan_policy" in str(error)


LEARNING = {
    "scalers": lambda x, y: (
        preprocessing.StandardScaler().fit_transform(x),
        preprocessing.MinMaxScaler().fit_transform(x),
    ),
    "pca": lambda x, y: decomposition.PCA(3, svd_solver="full").fit_transform(x),
    "ridge": lambda x, y: linear_model.Ridge(solver="svd").fit(x, y).predict(x),
    "lda": lambda x, y: (
        discriminant_analysis.LinearDiscriminantAnalysis().fit(x, (y > 0.5) * 1).predict(x)
    ),
    "metrics": lambda x, y: (
        metrics.r2_score(y, x[:, 0]),
        metrics.accuracy_score(y > 0.5, x[:, 0] > 0.5),
    ),
    "kernel": lambda x, y: metrics.pairwise.rbf_kernel(x, x[:20]),
}


@pytest.mark.filterwarnings("ignore:invalid value")  # it silences that for NumPy's arrays alone
@pytest.mark.parametrize("name", LEARNING)
def test_scikit_learn_gathers_nothing(name):
    with sklearn.config_context(array_api_dispatch=True):
        agree(LEARNING[name], X, Y, make=mpa.asarray)
        if name != "ridge":
            agree(LEARNING[name], X, Y)


@pytest.mark.parametrize("make", [auto.asarray, mpa.asarray, np.asarray])
def test_our_special_functions(make):
    x, weights = make(X), np.where(X > 0.5, X, 0)
    for name, arguments, options in [
        ("jv", (2, x), {}),
        ("spherical_jn", (2, x), {"derivative": True}),
        ("lambertw", (x,), {}),
        ("multigammaln", (x + 1, 2), {}),
        ("logsumexp", (x * 1e3, 0, weights), {}),
        ("log_softmax", (x * 1e3, 0), {}),
        ("softmax", (x,), {}),
    ]:
        found = getattr(mpa.special, name)(*arguments, **options)
        plain = (a.to_numpy() if isinstance(a, mpa.DistArray) else a for a in arguments)
        expected = getattr(special, name)(*plain, **options)
        np.testing.assert_allclose(
            found if make is np.asarray else found.to_numpy(), expected, 1e-9, 1e-12
        )


def test_arrays_go_by_keyword_too():
    agree(lambda x: mpa.special.comb(9, k=x) + mpa.special.zeta(x + 1, q=x), X)
    agree(lambda x: mpa.special.zeta(x + 1, None) + mpa.special.polygamma(1, x=x), X)
