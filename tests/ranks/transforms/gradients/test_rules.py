"""Every rule against finite differences, over the layouts."""

import numpy as np
import pytest
import scipy.special
from numpy.lib.stride_tricks import sliding_window_view

import mpiarray as mpa
import mpiarray.numpy as auto
from mpiarray import sparse
from mpiarray._src.dispatch import identity
from mpiarray._src.transforms.gradients.rules import RULES, derivatives
from tests.automatic import limits
from tests.matrix import ALL, BOXED, CORE, layout
from tests.oracle import RANK

from ..jit.comparing import is_compiled
from .comparing import SHAPE, agree, values

SHIFTS = {np.arccosh: 1, np.modf: 2, np.frexp: 2}
UFUNCS = [u for u in (*derivatives.HOLOMORPHIC, *derivatives.OTHERS) if u is not np.ldexp]
COMPLEX = [*derivatives.HOLOMORPHIC, np.absolute, np.conjugate, np.sign]


def name_of(ufunc):
    return ufunc.__name__


@pytest.mark.parametrize("ufunc", UFUNCS, ids=name_of)
def test_a_real_ufunc(ufunc):
    operands = values() + SHIFTS.get(ufunc, 0), values(SHAPE[1:], seed=1)
    agree(ufunc, *operands[: ufunc.nin])


@pytest.mark.parametrize("ufunc", COMPLEX, ids=name_of)
def test_a_complex_ufunc(ufunc):
    agree(ufunc, *[values((4, 3), complex), values((3,), complex, 1)][: ufunc.nin])


@pytest.mark.host_only
@pytest.mark.parametrize("name", derivatives.OF_SCIPY)
def test_a_ufunc_of_scipy(name):
    agree(getattr(scipy.special, name), values())


def then(array, *writes):
    """The array, after the writes that the arguments have made."""
    return array


def put(array, key, value):
    array[key] = value
    return array


def zeroed(a):
    return a * (np.arange(a.size).reshape(a.shape) % 7 != 3)


ROWS, MASK = [0, 3, 3, -1, 0], values(seed=9) > 0.5
ELEMENTWISE = {
    "numbers": lambda a, b: 2 / a - 3 * b + 2**a + a**3 + b**0 + (1 - a) ** 2,
    "broadcast": lambda a, b: a[:, :1] * b[0] + a[1, 2],
    "plain operands": lambda a, b: a * values(seed=3) + [1, 2, 3, 4, 5] * b,
    "shifted": lambda a, b: a[1:] * b[:-1] - a[:-1] ** 2,
    "out": lambda a, b: np.multiply(a, b[::-1], out=a),
    "masked out": lambda a, b: np.divide(b, a, out=a, where=MASK),
    "masked sum": lambda a, b: np.add(a, b * b, out=a, where=MASK),
    "where": lambda a, b: np.where(MASK, a * b, b[0]),
    "copyto": lambda a, b: then(a, np.copyto(a, b * a, where=MASK)),
    "fuse": lambda a, b: mpa.fuse(lambda x, y: x * np.sin(y))(a, b),
    "jit": lambda a, b: mpa.jit(lambda x, y: x * np.sin(y))(a, b),
}
VIEWS = {
    "slices": lambda a, b: (a[::-2, 1:4], a[2], a[None, :, 3], b[1:-1][::2, ::-1]),
    "transposes": lambda a, b: a.T[1:] * b[:, 1:].T,
    "broadcast_to": lambda a, b: np.broadcast_to(a[:, None, 2], (2, 6, 3)) ** 2,
    "reshape": lambda a, b: (a.reshape(3, 10), a.ravel()[4:20:3], b.T.reshape(2, 15)),
    "split axis": lambda a, b: (a.reshape(2, 3, 5)[:, 1:], a.ravel()[3:27].reshape(4, 6)[::3, ::2]),
    "diagonals": lambda a, b: (np.diagonal(a), np.diag(a[0], 1), np.trace(b), np.diagonal(b, -2)),
    "windows": lambda a, b: sliding_window_view(a, (2, 3)) ** 2,
    "flips": lambda a, b: np.rot90(a) * np.flip(b).T,
}
WRITES = {
    "overlap": lambda a, b: put(a, slice(1, None), a[:-1] * a[1:]),
    "itself": lambda a, b: put(a, slice(2, None), a[:-2]),
    "constant": lambda a, b: put(put(a * b, 2, 0), (3, 1), 1.5),
    "element": lambda a, b: put(a, (1, 1), a[0, 0] * b[5, 4] + a[1, 1] ** 2),
    "row for all": lambda a, b: put(a, slice(1, 4), b[None, 0] * a[2]),
    "scratch": lambda a, b: put(np.zeros_like(a), (slice(1, -1), slice(2)), a[2:, 3:] * b[:-2, :2]),
    "operators": lambda a, b: a.__imul__(b).__isub__(a[::-1] * a).__itruediv__(b).__ipow__(2),
    "needed later": lambda a, b: (np.exp(a) * a, put(a, 1, b[0] * a[1]), a * a, put(a, ..., 1)),
    "result changed": lambda a, b: put(np.exp(a), slice(3), 0),
    "fill": lambda a, b: then(a, a[1:3].fill(b[0, 0]), np.fill_diagonal(a, 2)),
    "list": lambda a, b: put(a, (0, slice(3)), [b[0, 0], 2.0, a[1, 1] * b[2, 2]]),
}
MOVES = {
    "concatenate": lambda a, b: np.concatenate([a[1:], b * a, values((1, 5))]),
    "flat concatenate": lambda a, b: np.concatenate([a, b[0]], axis=None),
    "stack": lambda a, b: np.stack([a, b, a * b], -1),
    "block": lambda a, b: np.block([[a, b], [b, a]]),
    "roll": lambda a, b: (np.roll(a, (1, -2), (0, 1)) * b, np.roll(b, 7)),
    "pad": lambda a, b: [
        np.pad(a, ((1, 2), (2, 0)), m) for m in ("constant", "edge", "wrap", "reflect")
    ],
    "repeat": lambda a, b: (
        np.repeat(a, 2, 0),
        np.tile(b, (2, 3)),
        np.repeat(a[0], [1, 0, 2, 3, 1]),
    ),
    "triangles": lambda a, b: np.tril(a, 1) + np.triu(b),
    "editing": lambda a, b: (np.delete(a, 2, 0), np.insert(a, 1, b[0], 0), np.append(a, b)),
    "differences": lambda a, b: (np.diff(a, 2, 0), *np.gradient(b), np.trapezoid(a, b, axis=0)),
    "convolve": lambda a, b: (
        np.convolve(a[:, 0], b[0, :3]),
        np.correlate(a[:, 1], b[1, :2], "same"),
    ),
}
INDEXING = {
    "rows": lambda a, b: a[ROWS] * b[1:],
    "pairs": lambda a, b: a[[[0], [5], [0]], [1, 1, 4]],
    "columns": lambda a, b: a[1:, [4, 0, 4]],
    "mask": lambda a, b: (a[MASK] * b[MASK], b[MASK[:, 0]]),
    "take": lambda a, b: (np.take(a, [7, 7, 29]), np.take_along_axis(b, MASK * 2, 0)),
    "scatter": lambda a, b: put(a, ROWS, b[:5] * a[1:]),
    "scatter pairs": lambda a, b: (a * a, put(a, ([1, 2, 1], [0, 0, 0]), b[0, :3]), a * a),
    "scatter constant": lambda a, b: (a * a, put(a, ROWS, 0), a * b),
    "scatter mask": lambda a, b: (a * a, put(a, MASK, b[MASK] * a[MASK])),
    "one value by mask": lambda a, b: put(a, MASK, b[1, 1]),
    "add.at": lambda a, b: then(
        a, np.add.at(a, ROWS, b[1:] * a[1:]), np.subtract.at(a, [1, 1], b[0])
    ),
    "put_along_axis": lambda a, b: then(a, np.put_along_axis(a, MASK * 2, b, 0)),
    "from a broadcast": lambda a, b: np.broadcast_to(a[0], (4, 5))[[0, 3, 3], [1, 1, 2]],
}
REDUCTIONS = {
    "sums": lambda a, b: (a.sum(), a.sum(0), b.sum(1, keepdims=True), a.sum(where=MASK), b.mean(0)),
    "products": lambda a, b: (
        a.prod(0),
        zeroed(b).prod(1),
        zeroed(a).prod(0),
        b[0].prod(initial=2),
    ),
    "moments": lambda a, b: (a.var(), b.std(0, ddof=1), np.average(a, 1, b), np.cov(a)),
    "cumsum": lambda a, b: (a.cumsum(0), b.cumsum()),
    "cumprod": lambda a, b: (a.cumprod(1), zeroed(b).cumprod(0), zeroed(a).cumprod()),
    "norms": lambda a, b: (np.linalg.norm(a), np.linalg.norm(b, 3, 0), np.linalg.norm(a, 1)),
    "matmul": lambda a, b: (a @ b.T, a[0] @ b.T, a @ b[0], a[:, 0] @ b[:, 1], a @ values((5, 2))),
    "einsum": lambda a, b: (np.einsum("ij,ij->i", a, b), np.einsum("ii,ik,j", a[1:], b[1:], a[0])),
    "other products": lambda a, b: (
        np.vdot(a, b.T),
        np.outer(a[0], b[:, 0]),
        np.kron(a[:2], b[:2]),
    ),
    "stacks of matrices": lambda a, b: a.reshape(2, 3, 5) @ b[:5][None],
}
FOURIER = {
    "fft": lambda a, b: (np.fft.fft(a, axis=0), np.fft.ifft(b, 8), np.fft.fft(a, 3, norm="ortho")),
    "fftn": lambda a, b: np.fft.ifft2(np.fft.fft2(a, norm="forward") * b),
    "irfft": lambda a, b: (np.fft.irfft(a), np.fft.irfft2(b, (6, 9)), np.fft.irfft(a, 4, 0)),
    "hfft": lambda a, b: (np.fft.hfft(a), np.fft.hfft(b, 7, 0, "ortho")),
}
ONLY_REAL = {
    "rfft": lambda a, b: (np.fft.rfft(a), np.fft.rfft2(b), np.fft.rfft(a, 8, 0), np.fft.ihfft(b)),
    "extremes": lambda a, b: (a.max(), b.min(0), np.ptp(a, 1), a.max(1, where=MASK, initial=0.6)),
    "running extremes": lambda a, b: (np.maximum.accumulate(a), np.minimum.accumulate(b, 1)),
    "maximum.at": lambda a, b: then(a, np.maximum.at(a, ROWS, b[1:])),
    "sort": lambda a, b: (np.sort(a, 0), np.sort(b), np.sort(a, None), then(b, b.sort(0))),
    "quantiles": lambda a, b: (np.median(a), np.quantile(b, 0.3, 0)),
    "clip": lambda a, b: np.clip(a, 0.4, b + 0.1),
    "nans": lambda a, b: np.nanmean(np.where(MASK, np.nan, a) + 1, 0) + np.nan_to_num(b)[0],
    "interp": lambda a, b: np.interp(a, np.linspace(0, 1, 5) + b[0] / 9, b[1]),
    "polyval": lambda a, b: np.polyval(b[0], a),
    "bincount": lambda a, b: np.bincount([0, 2, 2, 1, 0], a[0]),
    "nanvar": lambda a, b: (
        np.nanvar(np.where(MASK, np.nan, a)) + np.std(np.where(MASK, b, 1), where=MASK)
    ),
    "lists of scalars": lambda a, b: (
        np.append(a[0], [b[0, 0]]),
        np.outer(a[1], [b[1, 1], 2]),
        np.hstack([[b[2, 2]], a[2]]),
        put(a, ([0, 1], [2, 2]), [b[3, 3], 1.0]),
    ),
    "linspace": lambda a, b: np.linspace(a[0, 0], b[1, 1], 4),
    "a norm of zero": lambda a, b: np.linalg.norm(a - a) ** 2 + np.exp(b.sum() / 30),
    "ldexp": lambda a, b: np.ldexp(a, 3),
    "to complex": lambda a, b: (np.exp(1j * a) * b, np.angle(a + 1j * b), abs(a + 1j * b)),
    "rounding": lambda a, b: np.round(a * 10) * b + (a * 10).astype(int) * a,
}
ONLY_COMPLEX = {
    "parts": lambda a, b: (a.real * b.imag, put(a.imag, 1, b.real[0]), a, np.angle(b), a.conj()),
}
FOR_BOTH = ELEMENTWISE | VIEWS | WRITES | MOVES | INDEXING | REDUCTIONS | FOURIER
REAL = FOR_BOTH | ONLY_REAL


@pytest.mark.parametrize("kind", CORE)
@pytest.mark.parametrize("name", REAL)
def test_real_arrays(name, kind):
    agree(REAL[name], values(), values(seed=1), kind=kind)


@pytest.mark.parametrize("name", FOR_BOTH | ONLY_COMPLEX)
def test_complex_arrays(name):
    agree((FOR_BOTH | ONLY_COMPLEX)[name], values(SHAPE, complex), values(SHAPE, complex, 1))


@pytest.mark.parametrize("kind", [*ALL[len(CORE) :], *BOXED])
@pytest.mark.parametrize("name", ["shifted", "slices", "needed later", "scatter", "sums", "matmul"])
def test_other_layouts(name, kind):
    agree(REAL[name], values(), values(seed=1), kind=kind)


@pytest.mark.parametrize("small", [100, 10000], ids=["sharded", "replicated"])
@pytest.mark.parametrize("name", REAL)
def test_automatic_arrays(name, small):
    with limits(small=small):
        agree(REAL[name], values(), values(seed=1), make=lambda array, _: auto.array(array))


DEPEND_ON_VALUES = {"bincount", "interp", "linspace", "nanvar", "moments", "quantiles"}


@pytest.mark.parametrize("name", REAL)
def test_under_jit(name):
    def compiled(function):
        function = mpa.jit(function)
        if name not in DEPEND_ON_VALUES:
            assert is_compiled(function, *(mpa.empty(SHAPE) for _ in "ab"))
        return function

    agree(REAL[name], values(), values(seed=1), wrap=compiled)


def test_the_guard_tells_a_replay_from_a_plain_call_on_one_line():
    """The two have stacks of the same depth, and only some ranks remember the first."""
    for wrap in lambda f: f, mpa.jit:
        agree(REAL["einsum"], values(), values(seed=1), wrap=wrap)
        if RANK == 0:
            identity._known.clear()


@pytest.mark.parametrize("target", [*CORE, *BOXED, "other-mesh"])
@pytest.mark.parametrize("kind", ["rows", "partial", "grid"])
def test_redistribution(kind, target):
    def moved(a):
        return (a.redistribute(layout(target, SHAPE)) if type(a) is mpa.DistArray else a) ** 2

    agree(moved, values(), kind=kind)


def test_a_product_whose_terms_stay_partial():
    def product(a, b):
        where = {"layout": layout("partial", (5, 5))} if type(a) is mpa.DistArray else {}
        terms = mpa.matmul(a.T, b, **where)
        return (terms + terms) ** 2

    agree(product, values(), values(seed=1))


def definite(a):
    """Only one triangle of it is read."""
    return a + 4 * np.eye(a.shape[-1])


def projectors(vectors):
    """They do not depend on the vectors' signs or phases."""
    return vectors[..., :, None, :] * vectors.conj()[..., None, :, :]


def of_svd(a, **options):
    u, s, vh = np.linalg.svd(a, **options)
    count = s.shape[-1]
    return s, u[..., :, None, :count] * vh.mT[..., None, :, :count]


def of_eigh(a, side):
    eigenvalues, vectors = np.linalg.eigh(a, side)
    return eigenvalues, projectors(vectors)


SQUARE = {
    "solve": lambda a: (
        np.linalg.solve(definite(a), a.mT),
        np.linalg.solve(definite(a), values((4,))),
    ),
    "inv": lambda a: np.linalg.inv(definite(a)),
    "det": lambda a: (np.linalg.det(a), *np.linalg.slogdet(a)),
    "cholesky": lambda a: [np.linalg.cholesky(definite(a), upper=upper) for upper in (False, True)],
    "eigh": lambda a: (*of_eigh(a, "L"), *of_eigh(a, "U"), np.linalg.eigvalsh(a)),
    "hermitian svd": lambda a: of_svd(a, hermitian=True),
    "matrix_power": lambda a: (
        np.linalg.matrix_power(a, 3),
        np.linalg.matrix_power(definite(a), -2),
    ),
}
ANY_SHAPE = {
    "svd": lambda a: (*of_svd(a, full_matrices=False), *of_svd(a), np.linalg.svdvals(a)),
    "norms": lambda a: [np.linalg.norm(a, order) for order in (2, "nuc", np.inf)],
    "pinv": np.linalg.pinv,
    "lstsq": lambda a: np.linalg.lstsq(a, a[:, 0] ** 2)[0],
}


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize(
    ("shape", "kind"), [((4, 4), "rows"), ((4, 4), "grid"), ((2, 4, 4), "rows")]
)
@pytest.mark.parametrize("name", SQUARE)
def test_square_matrices(name, shape, kind, dtype):
    agree(SQUARE[name], values(shape, dtype), kind=kind)


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("shape", [(4, 4), (7, 3), (3, 5)])
@pytest.mark.parametrize("name", ANY_SHAPE)
def test_any_matrix(name, shape, dtype):
    agree(ANY_SHAPE[name], values(shape, dtype))


@pytest.mark.parametrize("dtype", [float, complex])
def test_qr(dtype):
    def of_qr(a):
        q, r = np.linalg.qr(a)
        return q[:, :, None] * r, abs(np.linalg.qr(a, "r")) ** 2

    agree(of_qr, values((7, 3), dtype))


def test_the_cases_reach_every_rule(monkeypatch):
    reached = set()

    def noting(operation, rule):
        return lambda *args, **kwargs: reached.add(operation) or rule(*args, **kwargs)

    for operation, rule in RULES.items():
        monkeypatch.setitem(RULES, operation, noting(operation, rule))
    for function in REAL.values():
        mpa.vjp(function, mpa.asarray(values()), mpa.asarray(values(seed=1)))
    for function in *SQUARE.values(), np.linalg.qr:
        mpa.vjp(function, mpa.asarray(values((4, 4))))
    mpa.vjp(sparse.eye_array(4).dot, mpa.ones(4))  # its values are checked in tests/ranks/sparse
    share_one = {"combine_terms", "copy_result", "redistribute", "replicate", "spread"}
    assert {operation.name for operation in RULES.keys() - reached} <= share_one
