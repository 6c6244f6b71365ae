import inspect
from collections import Counter

import numpy as np
import pytest
from numpy import linalg as la

import mpiarray as mpa
from mpiarray import Layout, Mesh, Replicate, Shard
from mpiarray._src.rules import matrices
from tests.matrix import pair, spread
from tests.oracle import SIZE, _assembled, calls, check

KINDS = ["rows", "reversed", "replicated", "owner", "partial", "grid", "half"]


@pytest.fixture
def narrow_panels(monkeypatch):
    """Let tiny matrices take the blocked algorithms, and few ranks make a tree of two levels."""
    for name, value in {"SMALL": 0, "NARROWEST_PANEL": 3, "WIDEST_PANEL": 3, "FAN_IN": 2}.items():
        monkeypatch.setattr(matrices, name, value)


def noise(shape, dtype=float, seed=0):
    real, imaginary = np.random.default_rng(seed).normal(size=(2, *shape))
    return np.asarray(4 * real + 4j * imaginary if np.dtype(dtype).kind == "c" else 4 * real, dtype)


def definite(shape, dtype=float):
    a = noise(shape, dtype)
    return a @ a.conj().swapaxes(-1, -2) + np.eye(shape[-1], dtype=dtype)


def assert_close(actual, expected):
    """`check` with a tolerance for the condition of a random matrix."""
    if isinstance(expected, tuple):
        assert type(actual) is type(expected)
        for both in zip(actual, expected, strict=True):
            assert_close(*both)
        return
    values = _assembled(actual)
    tolerance = 2e-4 if expected.dtype.char in "fF" else 1e-9
    np.testing.assert_allclose(values, expected, tolerance, tolerance, strict=True)
    if isinstance(expected, np.generic):
        check(actual, values[()], gather=False)


def same(function, *pairs, fails=False, **options):
    """`function` gives NumPy's result and keeps its operands; with `fails`, NumPy's error."""
    try:
        expected = function(*(plain for plain, _ in pairs), **options)
    except (ValueError, TypeError) as error:
        if not fails:
            raise
        with pytest.raises(type(error)) as caught:
            function(*(twin for _, twin in pairs), **options)
        assert isinstance(caught.value, la.LinAlgError) == isinstance(error, la.LinAlgError)
        return None
    assert not fails, "NumPy does not raise"
    actual = function(*(twin for _, twin in pairs), **options)
    assert_close(actual, expected)
    if pairs[0][1] is not pairs[0][0]:
        assert_close(pairs[0][1], pairs[0][0])
    return actual


def routines(log):
    return Counter(event.routine for event in log.events)


def test_signatures_are_numpys():
    for name in set(mpa.linalg.__all__) - {"LinAlgError"}:
        ours, numpys = (inspect.signature(getattr(m, name)).parameters for m in (mpa.linalg, la))
        assert [(p.name, p.kind, p.default) for p in ours.values() if p.name != "layout"] == [
            (p.name, p.kind, p.default) for p in numpys.values()
        ]


@pytest.mark.usefixtures("narrow_panels")
@pytest.mark.parametrize("kind", KINDS)
def test_blocked_factorisations(kind):
    dtype = complex if kind in ("reversed", "grid") else float
    a = pair(noise((11, 11), dtype), kind)
    assert same(la.inv, a).placements in (a[1].placements, (Replicate(),))
    same(la.slogdet, a)
    same(la.solve, a, pair(noise((11,)), "numpy"))
    same(la.solve, a, pair(noise((11, 4), seed=1), "other-mesh"))
    one_triangle = definite((11, 11), dtype) + np.triu(noise((11, 11)), 1)
    same(la.cholesky, pair(one_triangle, kind))
    same(la.cholesky, pair(one_triangle.T, kind), upper=True)


@pytest.mark.usefixtures("narrow_panels")
@pytest.mark.parametrize("kind", KINDS)
def test_tall_and_wide_matrices_have_numpys_signs(kind):
    dtype = complex if kind in ("rows", "grid") else float
    for shape in [(11, 4), (3, 14)]:
        a = pair(noise(shape, dtype), kind)
        same(la.qr, a)
        same(la.svd, a, full_matrices=False)
        same(la.lstsq, a, pair(noise(shape[:1], seed=1), "rows"))
    same(la.pinv, a)


@pytest.mark.usefixtures("narrow_panels")
@pytest.mark.parametrize("kind", ["rows", "columns", "replicated"])
def test_stacks(kind):
    a, tall = pair(definite((2, 1, 4, 4)), kind), pair(noise((3, 9, 2)), kind)
    for function in (la.cholesky, la.inv, la.det, la.eigh, la.eigvalsh, la.cond):
        same(function, a)
    same(la.solve, a, pair(noise((2, 4, 1)), "rows"))
    for function in (la.qr, la.svd, la.svdvals, la.matrix_rank):
        same(function, tall)


def test_long_blocks_of_an_ill_conditioned_matrix():
    a = noise((2100 * SIZE, 4), complex)
    same(la.qr, pair(a, "rows"))
    a[:, 3] = a[:, 0] + 1e-13 * a[:, 3]
    q, r = (factor.to_numpy() for factor in la.qr(spread(a, "rows")))
    np.testing.assert_allclose(q.conj().T @ q, np.eye(4), atol=1e-14)
    np.testing.assert_allclose(q @ r, a, atol=1e-11)


@pytest.mark.usefixtures("narrow_panels")
def test_pivots_come_from_other_ranks_rows():
    a = np.eye(10)[::-1] + 1e-18 * noise((10, 10))
    same(la.inv, pair(a, "rows"))
    assert same(la.det, pair(a, "rows")) == -1


def test_a_stack_split_on_its_batch_axis_stays_in_place():
    a = spread(definite((2 * SIZE, 3, 3)), "rows")
    with calls("allgather", "allgather"):  # whether any rank has failed
        results = [la.solve(a, a), la.cholesky(a), *la.qr(a), la.det(a)]
    assert all(result.placements == (Shard(0),) for result in results)


@pytest.mark.parametrize("kind", ["grid", "replicated"])
def test_factorisations_on_one_rank(kind):
    square, tall = pair(noise((5, 5)), kind), pair(noise((5, 3), "c8"), kind)
    for function in (la.eig, la.eigvals, la.svd, la.qr, la.det):
        same(function, square)
    same(la.eig, pair(definite((3, 3), "f4"), kind))
    same(la.eigh, square, UPLO="u")
    same(la.svd, square, hermitian=True)
    same(la.svd, tall)
    for mode in ("r", "complete", "raw"):
        same(la.qr, tall, mode=mode)


@pytest.mark.usefixtures("narrow_panels")
def test_dtypes_and_empty_matrices():
    for dtype in ("i2", "f4"):
        same(la.inv, a := pair(noise((4, 4), dtype), "rows"))
        same(la.det, a)
        same(la.qr, a := pair(noise((9, 2), dtype), "rows"))
        same(la.lstsq, a, pair(noise((9, 2), "f4", 1), "numpy"))
    square_only = la.inv, la.slogdet, la.cholesky, la.eig
    for shape, invalid in [((0, 0), [la.cond]), ((0, 2, 2), []), ((3, 0), [*square_only, la.cond])]:
        for function in (*square_only, la.qr, la.svd, la.pinv, la.cond):
            same(function, pair(np.zeros(shape), "rows"), fails=function in invalid)
    same(la.lstsq, pair(np.zeros((0, 2)), "rows"), pair(np.zeros(0), "rows"))


@pytest.mark.usefixtures("narrow_panels")
def test_rank_deficient_matrices():
    a = noise((12, 3))
    a[:, 2] = a[:, 0] + a[:, 1]
    a = pair(a, "uneven")
    assert same(la.matrix_rank, a) == 2
    assert same(la.lstsq, a, pair(noise((12,), seed=1), "rows"))[1].shape == (0,)
    same(la.pinv, a, rtol=1e-8)
    same(la.matrix_rank, a, tol=[1e-8, 1e8])
    stack = noise((2, 4, 4))
    stack[1, :, 3] = 0
    assert same(la.cond, pair(stack, "columns"), p=1)[1] == np.inf
    same(la.slogdet, pair(stack, "columns"))


@pytest.mark.usefixtures("narrow_panels")
@pytest.mark.parametrize("shape", [(8, 8), (SIZE, 2, 2)])
def test_every_rank_raises_what_one_finds(shape):
    a = definite(shape)
    a.reshape(-1, *shape[-2:])[-1, :, -1] = 0
    for function in (la.inv, la.cholesky, lambda m: la.solve(m, m)):
        same(function, pair(a, "rows"), fails=True)
    a.flat[-1] = np.nan
    for function in (la.svdvals, la.eigvals):
        same(function, pair(a, "rows"), fails=True)


def test_bad_arguments_raise_before_anything_is_sent():
    shapes = [(3, 3), (3, 2), (2,)]
    square, tall, vector = (pair(noise(shape), "rows") for shape in shapes)
    half = pair(noise((3, 3), "f2"), "rows")
    with calls():
        for function in (la.inv, la.det, la.cholesky, la.eig, la.eigh):
            for a in (tall, vector, half):
                same(function, a, fails=True)
        for function in (la.solve, la.lstsq):
            same(function, square, vector, fails=True)
        same(la.qr, tall, mode="x", fails=True)
        same(la.svd, vector, fails=True)
        same(la.pinv, tall, rcond=1, rtol=1, fails=True)
        same(la.cond, tall, p=1, fails=True)


def test_the_gathering_limit(monkeypatch):
    monkeypatch.setattr(matrices, "MAX_SIDE", 3)
    square, tall = pair(definite((4, 4)), "rows"), pair(noise((5, 3)), "rows")
    for function, (_, a) in [(la.eigh, square), (la.eig, square), (la.qr, square), (la.svd, tall)]:
        with calls(), pytest.raises(ValueError, match="gathered only if no side exceeds 3"):
            function(a)
    same(la.qr, tall)
    same(la.eigh, pair(square[0], "replicated"))


def test_only_triangles_move_for_a_tall_matrix():
    a = spread(noise((200 * SIZE, 3)), "rows")
    for function in (la.qr, lambda a: la.svd(a, False), lambda a: la.lstsq(a[:, :2], a[:, 2])):
        with mpa.record() as log:
            function(a)
        assert log.bytes_sent <= 3 * SIZE * 3 * 3 * 8


def test_calls_and_bytes_go_by_panels_and_a_dry_run_predicts_them():
    side, panels = 160, 5
    a = spread(definite((side, side)), "rows")
    for function, per_panel in [(la.cholesky, 1), (la.slogdet, 2), (la.inv, 3)]:
        with mpa.record() as log:
            function(a)
        assert routines(log)["Bcast"] == (per_panel * panels if SIZE > 1 else 0)
        assert len(log.events) <= (per_panel + 1) * panels + 1
        assert max((event.bytes for event in log.events), default=0) <= side * 32 * 8 * SIZE
        assert routines(mpa.explain(function, a)) == routines(log)


def test_without_values():
    with Mesh.virtual((4, 4)):
        square, tall = mpa.empty((600, 600), "f4"), mpa.empty((10**9, 8))
    assert la.solve(square, square[0]).shape == (600,)
    assert la.slogdet(square).sign.dtype == la.cond(square, 1).dtype == np.float32
    assert la.cholesky(square).layout == la.eigh(square)[1].layout == square.layout
    assert la.qr(tall).Q.layout == la.svd(tall, False).U.layout == la.pinv(tall).T.layout
    assert la.matrix_rank(tall).shape == ()


@pytest.mark.usefixtures("narrow_panels")
def test_ranks_outside_the_mesh_go_along():
    a = definite((7, 7))
    mpa.empty(1)  # the oracle needs the default mesh and device, which all ranks must open
    with Mesh(ranks=range(SIZE // 3, SIZE)) as mesh:
        x = mpa.asarray(a)
    for function in (la.inv, la.cholesky, la.det, la.eigvalsh, lambda m: la.pinv(m[:, :2])):
        result, expected = function(x), function(a)
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        if mesh.is_member:
            assert_close(result, expected)


def test_layout_keyword_and_box_layouts():
    a, whole = definite((6, 6)), Layout(Mesh(), [Replicate()])
    result = mpa.linalg.inv(spread(a, "cyclic"), layout=whole)
    assert result.placements == (Replicate(),)
    assert_close(result, la.inv(a))


@pytest.mark.parametrize("kind", ["rows", "grid"])
def test_products(kind):
    a, vector = pair(noise((4, 4)) / 4, kind), pair(noise((4,)), "rows")
    wide = pair(noise((4, 7)), "numpy")
    for n in (0, 1, 6, -3, 0.5):
        same(la.matrix_power, a, n=n, fails=n == 0.5)
    for chain in [(a, wide), (vector, a, a, wide), (vector, a, vector)]:
        same(lambda *arrays: la.multi_dot(arrays), *chain)
    for chain in [(a, vector, a), (a,)]:
        same(lambda *arrays: la.multi_dot(arrays), *chain, fails=True)
    for function in (la.matmul, la.vecdot, la.outer):
        same(function, a, vector, fails=function is la.outer)
    same(la.outer, vector, vector)
    same(la.tensordot, a, wide, axes=1)
    same(la.matrix_transpose, a)


def test_multi_dot_avoids_the_large_intermediate():
    tall = spread(noise((100 * SIZE, 2)), "rows")
    with calls("Allreduce"):
        la.multi_dot([tall, tall.T, tall])


def test_a_gap_in_one_right_hand_side_spoils_no_other():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(40, 2)), rng.normal(size=(40, 4))
    b[17, 1] = np.nan
    found = np.linalg.lstsq(mpa.asarray(a), mpa.asarray(b), mpa.ones(3).sum() * 1e-9)
    for ours, numpys in zip(found[:2], np.linalg.lstsq(a, b), strict=False):
        np.testing.assert_allclose(ours.to_numpy(), numpys)


def test_one_matrix_is_factorised_once_for_a_stack_of_right_hand_sides():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(1, 140, 140)), rng.normal(size=(3, 20, 140, 2))
    x, y = mpa.asarray(a), mpa.asarray(b, layout=mpa.Layout(mpa.Mesh(), [mpa.Shard(2)]))
    with mpa.record() as log:
        found = np.linalg.solve(x, y)
    assert len(log.events) < 40
    np.testing.assert_allclose(found.to_numpy(), np.linalg.solve(a, b), atol=1e-9)


def test_an_infinite_determinant_keeps_its_sign():
    assert np.linalg.det(mpa.asarray(np.diag([1.0] * 139 + [-np.inf]))) == -np.inf
