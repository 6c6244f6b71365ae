"""What scripts hand to SciPy, pandas and matplotlib, and other idioms of real programs."""

# ruff: noqa: E501

import copy
import importlib
import inspect
import pickle
import warnings

import matplotlib.figure
import numpy as np
import pandas
import pytest
import scipy
from matplotlib.backends.backend_agg import FigureCanvasAgg

import mpiarray as mpa
import mpiarray.numpy as anp
from tests.automatic import limits
from tests.matrix import sample

pytestmark = pytest.mark.host_only


def cases(text):
    return [case.strip() for case in text.strip().replace("\n", ";").split(";")]


# `a` is a regular matrix, `t` an ascending vector and `v` any vector, all of length 8.
SCIPY = """
linalg.solve(a, v); linalg.eigh(a + a.T)[0]; linalg.expm(a / 50); linalg.solve_banded((1, 1), a[:3] + [[0], [99], [0]], v); linalg.lu_solve(linalg.lu_factor(a), v)
linalg.toeplitz(v); linalg.block_diag(a, a); linalg.norm(a); linalg.eigh_tridiagonal(v, t[1:])[0]; linalg.lstsq(a, v)[0]; linalg.cho_factor(a @ a.T)[0]
fft.dct(a); fft.fft2(a); fft.fftshift(a); fftpack.fft(v); fftpack.diff(v); special.erf(a); special.jv(1, v); special.logsumexp(a, 0); special.softmax(v); special.legendre(3)(v)
ndimage.laplace(a); ndimage.convolve(a, a[:3, :3]); ndimage.label(a > 0)[0]; ndimage.map_coordinates(a, [t, t]); ndimage.zoom(a, 2); ndimage.binary_dilation(a > 3)
signal.convolve2d(a, a[:3, :3]); signal.fftconvolve(v, t); signal.lfilter(t, [1, 0.5], v); signal.welch(v, nperseg=4)[1]; signal.find_peaks(v)[0]; signal.savgol_filter(v, 5, 2); signal.hilbert(v)
interpolate.interp1d(t, v)(t[1:] - 0.1); interpolate.CubicSpline(t, v)(t); interpolate.RegularGridInterpolator((t, t), a)(np.c_[t, t]); interpolate.RectBivariateSpline(t, t, a)(t, t)
interpolate.griddata((t, v), t, (t, v), "nearest"); interpolate.splev(t, interpolate.splrep(t, v)); interpolate.UnivariateSpline(t, v)(t)
integrate.simpson(v, x=t); integrate.cumulative_trapezoid(v, t); integrate.odeint(lambda y, s: -np.sin(y), v, t); integrate.solve_ivp(lambda s, y: np.array([y[1], -y[0]]), (0, 1), v[:2]).y
integrate.quad(np.cos, 0, t[-1]); optimize.curve_fit(lambda x, p, q: p * np.exp(-q * x), t, np.exp(-t))[0]; optimize.minimize(lambda x: np.sum((x - v) ** 2), t).x.round(4)
optimize.fsolve(lambda x: x**3 - t - 1, t + 1); optimize.brentq(lambda x: np.sum(v * 0 + x) - 1, 0, 1); optimize.least_squares(lambda x: a @ x - v, t).x.round(6); optimize.linear_sum_assignment(a)
optimize.minimize(lambda x: (np.sum((x - v) ** 2), 2 * (x - v)), t, jac=True, method="L-BFGS-B").x; optimize.minimize(lambda x: x @ x, t, jac=lambda x: 2 * np.array(x), method="SLSQP").x
sparse.csr_array(a) @ v; v @ sparse.csr_array(a); sparse.csr_matrix(a) * v; sparse.diags([t[1:], v], [-1, 0]).toarray(); sparse.coo_matrix((v, (t.astype(int), t.astype(int)))).toarray(); sparse.spdiags(a[:2], [0, 1], 8, 8).dot(v)
sparse.linalg.spsolve(sparse.csc_array(a), v); sparse.linalg.eigsh(a + a.T, 2)[0]; sparse.linalg.gmres(a, v)[0]; sparse.linalg.cg(sparse.linalg.LinearOperator((8, 8), lambda x: t * x + x), v)[0]; sparse.linalg.cg(a @ a.T, v)[0]
spatial.KDTree(a).query(a + 1)[1]; spatial.distance.cdist(a, a); spatial.distance.squareform(spatial.distance.pdist(a)); spatial.Delaunay(a[:, :2]).simplices
stats.norm.pdf(v, t); stats.linregress(t, v).slope; stats.gaussian_kde(v)(t); stats.binned_statistic(t, v, np.mean, 2)[0]; stats.skew(a); stats.multivariate_normal(v, a @ a.T).logpdf(t); stats.rankdata(v); cluster.vq.whiten(a)
"""
PANDAS = """
pandas.DataFrame(a).describe(); pandas.DataFrame({"t": t, "v": v}).v.cumsum(); pandas.Series(v, t).rolling(2).mean(); pandas.Series(v) + t; t * pandas.Series(v)
np.sqrt(pandas.Series(t)); np.mean(pandas.Series(v)); np.where(pandas.Series(v) > 0, t, 0); pandas.DataFrame(a)[v > 0]; pandas.Series(v).apply(np.abs); np.array(pandas.DataFrame(a)) @ v
pandas.Series(t)[v > 0]; pandas.Series(t).iloc[v > 0]; pandas.DataFrame(a).iloc[v > 0, t > 1]; pandas.DataFrame(a).loc[v > 0, 1]; pandas.Series(t).where(v > 0)
(s := pandas.Series(v), s.__setitem__(0, 9), v.fill(1), s, v)[3:]
"""
IDIOMS = """
np.ma.masked_where(a > 0, a).sum(0).filled(0); np.ma.masked_invalid(np.log(a)).mean(); np.ma.array(v, mask=v < 0).compressed(); np.matrix(a) * np.matrix(v).T
np.polynomial.polynomial.polyfit(t, v, 2); np.polynomial.Chebyshev.fit(t, v, 3)(t); np.poly1d(np.polyfit(t, v, 2))(t); np.polynomial.legendre.legvander(t, 2)
np.ndarray.flatten(a); isinstance(a, np.ndarray); type(a) == np.ndarray; np.ndarray((2, 2), float, bytes(32)); np.isscalar(a); np.iterable(a); np.shape(a); np.result_type(a, 1)
sum(a); max(v); sorted(v); list(zip(t, v)); dict(enumerate(v))[3]; 3.5 in t; [*reversed(t)]; divmod(a, 2); round(v[0]); "%.2f %s" % (v[0], v[1]); copy.deepcopy([a])[0]
np.array([v, t]).T; np.array([[v[0], 1], [t[1], 2]]); np.array(list(map(np.sum, a))); np.fromiter((x * x for x in v), float); np.array(range(3)); np.zeros(np.array([2, 3])); np.float32(v); np.int_(t)
np.rec.fromarrays([t, v], names="t,v").v; np.array([(1, 2.5)], "i4,f8")["f1"]; np.char.mod("%d", t); np.array(["a", "b"])[(v > 0) * 1]; np.array([None, 1]) == None; v == None; [x.item() for x in np.nditer(v)]
len(bytes(t.astype(int))); np.testing.assert_equal({"v": [v]}, {"v": [v + 0]})
"""


def plain(value):
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return np.array(value) if hasattr(value, "__array__") else value


@pytest.mark.parametrize("small", [0, 2**16])
@pytest.mark.parametrize(
    "line", cases(SCIPY) + cases(PANDAS) + cases(IDIOMS), ids=lambda line: line[:40]
)
def test_a_line_gives_what_it_does_with_numpy(line, small):
    if "RegularGridInterpolator" in line:
        pytest.importorskip("scipy", "1.17")  # before, compiled code gets the values as they are

    def evaluated(m):
        arrays = {
            "a": sample((8, 8)) + 30 * np.eye(8),
            "t": np.arange(8) * 0.5,
            "v": sample(8, seed=5),
        }
        names = {name: getattr(scipy, name) for name in scipy.submodules if f"{name}." in line}
        names |= {name: m.array(array) for name, array in arrays.items()}
        return plain(eval(line, names | {"np": m, "pandas": pandas, "copy": copy}))

    with limits(small=small), warnings.catch_warnings(action="ignore"):
        found, expected = evaluated(anp), evaluated(np)
    if np.asarray(expected).dtype.kind in "fc":
        np.testing.assert_allclose(found, expected, 1e-9, 1e-9, strict=True)
    else:
        np.testing.assert_array_equal(found, expected, strict=True)


PLOTS = """
plot(t, v, t, a); scatter(t, v, 9 * t, v); imshow(a, extent=[t[0], t[-1], 0, 1]); imshow(np.dstack([a, a, a]) % 1); pcolormesh(x, y, a); contourf(x, y, a, t); contour(t, t, a); quiver(x, y, a, a.T, a)
streamplot(x, y, a, a.T, color=a, density=0.3); hist(v, t); hist(a); hist2d(t, v); bar(t, v, yerr=t); errorbar(t, v, t); fill_between(t, v, where=v > 0); stem(t, v); loglog(t, abs(v))
boxplot(a); tricontourf(x.ravel(), y.ravel(), a.ravel()); spy(a); psd(v, NFFT=4); vlines(t, 0, v); set_xticks(t); step(t, v); plot_surface(x, y, a); plot(t, v, t); scatter(t, v, t, c=v)
"""


@pytest.mark.parametrize("small", [0, 2**16])
@pytest.mark.parametrize("line", cases(PLOTS), ids=lambda line: line[:24])
def test_a_plot_has_the_pixels_that_it_has_with_numpy(line, small):
    def pixels(m):
        canvas = FigureCanvasAgg(matplotlib.figure.Figure((2, 2), 30))
        is_3d = line in cases(PLOTS)[-3:]
        axes = canvas.figure.add_subplot(projection="3d" if is_3d else None)
        t = m.arange(8) * 0.5
        x, y = m.meshgrid(t, t)
        eval(
            f"axes.{line}",
            {
                "axes": axes,
                "np": m,
                "a": m.array(sample((8, 8))),
                "t": t,
                "v": m.array(sample(8)),
                "x": x,
                "y": y,
            },
        )
        canvas.draw()
        return np.array(canvas.buffer_rgba())

    with limits(small=small), warnings.catch_warnings(action="ignore"):
        assert np.array_equal(pixels(anp), pixels(np))


@pytest.mark.parametrize(
    "view", ["a[::2, 1:]", "a.T[::-1]", "a[:, 3]", "np.broadcast_to(a[0], (2, 8))"]
)
def test_the_strides_are_those_of_the_array_that_numpy_gets(view):
    with limits(small=0):
        x, plain = (eval(view, {"np": m, "a": m.array(sample((8, 8)))}) for m in (anp, np))
        assert x.strides == np.asarray(x).strides and x.flags.forc == plain.flags.forc
        assert np.array_equal(np.lib.stride_tricks.as_strided(x, x.shape, x.strides), plain)


def test_an_output_array_is_written_or_refused():
    small, large, labels = anp.zeros((8, 8), bool), anp.zeros((300, 300), bool), anp.zeros(8, "i4")
    scipy.ndimage.binary_dilation(np.eye(8), output=small)
    assert small.sum() == 22
    with pytest.raises(ValueError, match="read-only"):
        scipy.ndimage.binary_dilation(np.eye(300), output=large)
    with pytest.raises(TypeError, match="output"):
        scipy.ndimage.label(np.ones(8), output=labels)


def test_a_class_may_derive_from_ndarray():
    class Field(anp.ndarray):
        def __new__(cls, values):
            return anp.asarray(values).view(cls)

    for size in (3, 10**5):
        field = Field(anp.ones(size))
        assert type(field + 1) is Field and isinstance(field, np.ndarray) and field.sum() == size
    assert not isinstance(anp.ones(3), Field)


@pytest.mark.parametrize(
    "name", ["", ".fft", ".linalg", ".random", ".testing", ".lib", ".lib.stride_tricks"]
)
def test_every_name_of_numpys_is_there(name):
    ours, numpys, starred = (
        importlib.import_module(f"mpiarray.numpy{name}"),
        importlib.import_module(f"numpy{name}"),
        {},
    )
    with warnings.catch_warnings(action="ignore"):
        exec(f"from mpiarray.numpy{name} import *", starred)
    assert set(starred) - {"__builtins__"} >= set(getattr(numpys, "__all__", ["as_strided"]))
    assert ours is not numpys


def test_other_submodules_are_numpys_own():
    for name in ("ma", "polynomial.legendre", "lib.recfunctions", "typing", "exceptions"):
        assert importlib.import_module(f"mpiarray.numpy.{name}") is importlib.import_module(
            f"numpy.{name}"
        )
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("mpiarray.numpy.nothing")


def test_functions_look_like_numpys():
    class Model:
        activation, make = anp.tanh, anp.zeros

    assert Model().activation(0) == 0 and Model().make(2).shape == (2,)
    assert (
        inspect.signature(anp.roll) == inspect.signature(np.roll)
        and anp.roll.__doc__ == np.roll.__doc__
    )
    assert pickle.loads(pickle.dumps([anp.sum, anp.add, anp.random.rand])) == [
        anp.sum,
        anp.add,
        anp.random.rand,
    ]
    assert anp.abs is anp.absolute and anp.add.nin == 2 and isinstance(anp.add, np.ufunc)
    assert anp.__version__ == np.__version__ and anp.ones(1).__array_namespace__() is anp
    assert "numpy" not in mpa.__all__  # which a star import would shadow
