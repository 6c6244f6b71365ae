"""NumPy's names on a real ScaLAPACK, with the limits lowered so that small matrices reach it."""

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray._src.comm.scalapack.calling import ProcessGrid
from mpiarray._src.layout.caching import forget
from mpiarray._src.rules import block_cyclic, matrices

from ..matrix import spread
from ..oracle import RANK, SIZE, WORLD, check

pytestmark = pytest.mark.mpi(min_size=2)

la = np.linalg
DTYPES = ["f4", "f8", "c8", "c16"]
LAYOUTS = ["rows", "columns", "uneven", "grid", "half", "partial-grid", "cyclic", "other-mesh"]
SHAPES = [(37, 37), (50, 21), (21, 50)]


@pytest.fixture(autouse=True)
def low_limits(monkeypatch):
    monkeypatch.setattr(matrices, "MAX_SIDE", 8)
    monkeypatch.setattr(matrices, "SMALL", 8)
    monkeypatch.setattr(block_cyclic, "LEAST_RANKS_FOR_LU", 2)
    forget()
    yield
    forget()


def noise(shape, dtype="f8"):
    real, imaginary = np.random.default_rng(shape).normal(size=(2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def by_scalapack(function, *arrays, **options):
    with mpa.record() as log:
        result = function(*arrays, **options)
    assert "ScaLAPACK" in {event.routine for event in log.events}
    return result


def whole(array):
    """Checked block by block, and for equal replicas."""
    check(array, plain := array.to_numpy())
    return plain


def assert_close(actual, expected):
    actual = whole(actual) if isinstance(actual, mpa.DistArray) else actual
    tolerance = 2000 * np.finfo(expected.dtype).eps * max(abs(expected).max(), 1)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, strict=True)


def assert_orthonormal(columns):
    assert_close(columns.conj().mT @ columns, np.eye(columns.shape[-1], dtype=columns.dtype))


def check_eigh(plain, a, UPLO="L"):
    values, vectors = by_scalapack(la.eigh, a, UPLO)
    expected, basis = la.eigh(plain, UPLO)
    assert_close(values, expected)
    assert_close(by_scalapack(la.eigvalsh, a, UPLO), expected)
    found = whole(vectors)
    rebuilt = [(v * expected[..., None, :]) @ v.conj().mT for v in (found, basis)]
    assert_close(*rebuilt)


def check_svd(plain, a, **options):
    u, s, vh = map(whole, by_scalapack(la.svd, a, **options))
    expected, side = la.svd(plain, **options), min(plain.shape)
    assert [(x.shape, x.dtype) for x in (u, s, vh)] == [(x.shape, x.dtype) for x in expected]
    assert_close(s, expected.S)
    assert_orthonormal(u)
    assert_orthonormal(vh.T)
    assert_close(u[:, :side] * s @ vh[:side], expected.U[:, :side] * s @ expected.Vh[:side])


def check_same(function, *pairs, **options):
    found = by_scalapack(function, *(a for _, a in pairs), **options)
    expected = function(*(plain for plain, _ in pairs), **options)
    for pair in zip(*(x if isinstance(x, tuple) else [x] for x in (found, expected)), strict=True):
        if np.size(pair[1]) and pair[1].dtype.kind in "fc":
            assert_close(pair[0].to_numpy(), np.asarray(pair[1]))
        else:
            check(*pair)


def pair(plain, kind="rows"):
    return plain, spread(plain, kind)


def definite(side, dtype="f8"):
    a = noise((side, side), dtype)
    return a @ a.conj().T + side * np.eye(side, dtype=dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("UPLO", "LU")
def test_eigh_reads_one_triangle(dtype, UPLO):
    plain = noise((37, 37), dtype)
    plain[(0, 5) if UPLO == "L" else (5, 0)] = np.nan
    check_eigh(*pair(plain), UPLO)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_svd_and_what_follows_from_it(shape, dtype):
    a = pair(noise(shape, dtype))
    for full_matrices in (False, True):
        check_svd(*a, full_matrices=full_matrices)
    for function in (la.svdvals, la.pinv, la.matrix_rank):
        check_same(function, a)
    check_same(la.lstsq, a, pair(noise((shape[0], 3), dtype)))


@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_hermitian_svd_reads_the_lower_triangle(dtype):
    check_svd(*pair(noise((20, 20), dtype)), hermitian=True)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("mode", ["reduced", "complete", "r", "raw"])
def test_qr_has_lapacks_signs(mode, shape, dtype):
    check_same(la.qr, pair(noise(shape, dtype)), mode=mode)


@pytest.mark.parametrize("shape", [(40, 1), (40, 3), (1, 40), (3, 40)], ids=str)
def test_full_matrices_of_a_thin_one(shape):
    check_svd(*pair(noise(shape)))
    check_same(la.qr, pair(noise(shape)), mode="raw")
    if shape[0] > shape[1]:
        check_same(la.qr, pair(noise(shape)), mode="complete")


@pytest.mark.parametrize("dtype", [*DTYPES, "i4"])
def test_lu_and_cholesky(dtype):
    a = pair(noise((37, 37), dtype) + np.roll(np.eye(37, dtype=dtype), 5, 0) * 9)
    for sides in (noise((37,)), noise((37, 50), dtype)):
        check_same(la.solve, a, pair(sides))
    for function in (la.inv, la.slogdet):
        check_same(function, a)
    for upper in (False, True):
        check_same(la.cholesky, pair(definite(37, dtype)), upper=upper)


@pytest.mark.parametrize("kind", LAYOUTS)
def test_layouts(kind):
    plain = np.rint(noise((30, 30)) * 8)
    check_eigh(*pair(plain, kind))
    check_svd(*pair(plain[:, :19], kind), full_matrices=False)
    for function in (la.qr, la.inv):
        check_same(function, pair(plain, kind))
    check(a := spread(plain, kind), plain)
    la.eigh(a)
    check(a, plain)


def test_a_stack_of_sharded_matrices():
    plain = noise((1, 2, 20, 20))
    check_eigh(*pair(plain, "columns"))
    check_same(la.qr, pair(plain, "columns"))
    check_same(la.slogdet, pair(plain[:, :1], "columns"))


def test_large_factors_stay_sharded():
    a = spread(noise((60, 24)), "rows")
    for factor in (*la.qr(a), *la.svd(a, False)[::2], *la.svd(a)[::2], la.pinv(a)):
        assert factor.local.size <= factor.size // SIZE + max(factor.shape)


def test_on_a_part_of_the_ranks():
    mesh, plain = mpa.Mesh(ranks=[SIZE - 1, 0]), definite(20)
    with mesh:
        values = la.eigvalsh(mpa.asarray(plain))
    assert values.shape == (20,)
    if mesh.is_member:
        assert_close(values, la.eigvalsh(plain))


def test_a_dry_run_predicts_the_calls():
    a = spread(definite(30), "rows")
    for function in (la.eigh, la.qr, la.svd, la.cholesky, la.inv):
        with mpa.record() as log:
            function(a)
        predicted = mpa.explain(function, a).events
        assert [(e.routine, e.bytes) for e in predicted] == [
            (e.routine, e.bytes) for e in log.events
        ]


def test_gradients():
    plain = definite(12)
    gradient = mpa.grad(lambda a: (la.eigvalsh(a) ** 2).sum() / 2)(spread(plain, "rows"))
    assert_close(gradient, 2 * np.tril(plain, -1) + np.diag(plain.diagonal()))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("function", [la.eigh, la.eigvalsh, la.svd, la.svdvals, la.qr, la.pinv])
def test_a_value_that_is_not_finite_raises_on_every_rank(function, bad):
    plain = definite(20)
    plain[-1, 3] = bad
    with pytest.raises(la.LinAlgError, match="NaN or an inf"):
        function(spread(plain, "rows"))


def test_lu_gives_numpys_nan_at_any_rank_count():
    plain = definite(20)
    plain[-1, 3] = np.nan
    assert np.isnan(la.solve(spread(plain, "rows"), np.ones(20))).any()


def test_singular_and_indefinite_matrices():
    plain = definite(20)
    plain[17] = plain[:, 17] = 0
    a = spread(plain, "rows")
    for function, message in [(la.inv, "Singular"), (la.cholesky, "not positive definite")]:
        with pytest.raises(la.LinAlgError, match=message):
            function(a)
    assert [float(x) for x in by_scalapack(la.slogdet, a)] == [0, -np.inf]


@pytest.mark.parametrize("function", [la.eigh, la.svd])
def test_one_ranks_failure_to_converge_raises_on_all(function, monkeypatch):
    def run(*arguments, real=ProcessGrid._run):
        return real(*arguments) + (RANK == 1)

    monkeypatch.setattr(ProcessGrid, "_run", run)
    with pytest.raises(la.LinAlgError, match="did not converge"):
        function(spread(definite(20), "rows"))


def test_a_size_past_32_bits_is_refused_at_once():
    a = mpa.broadcast_to(spread(np.ones((10**5, 1)), "rows"), (10**5, 10**5))
    with mpa.record() as log, pytest.raises(ValueError, match="32-bit indices"):
        la.eigh(a)
    assert not log.events


def test_a_rank_without_the_library_makes_all_refuse(monkeypatch):
    if RANK == 1:
        monkeypatch.setenv("MPIARRAY_SCALAPACK", "0")
    with pytest.raises(ValueError, match="ScaLAPACK lifts this limit"):
        la.eigh(spread(definite(20), "rows"))


def test_many_calls_use_up_no_communicators():
    a = spread(definite(9), "rows")
    values = {float(la.eigvalsh(a)[0]) for _ in range(600 if SIZE == 2 else 2)}
    assert len(WORLD.allgather(values)[0]) == 1
