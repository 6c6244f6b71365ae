import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
import scipy.sparse.linalg as theirs

import mpiarray as mpa
import mpiarray.numpy as auto
from mpiarray import sparse
from mpiarray.sparse import linalg as ours

from ...matrix import grid, spread
from ...oracle import SIZE, check
from .matrices import laplacian, lopsided, scattered

pytestmark = pytest.mark.cusparse

SIDE = 6
N = SIDE**2
LAPLACIAN = laplacian(scipy.sparse, SIDE).tocsr()


def noise(shape, dtype=float):
    real, imaginary = np.random.default_rng(shape).normal(size=(2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def hermitian(dtype):
    extra = scattered((N, N), dtype) / 60
    return (LAPLACIAN + extra + extra.conj().T + scipy.sparse.diags_array(np.arange(N) / 9)).astype(
        dtype
    )


def matrix_free(plain):
    a = sparse.csr_array(plain)
    return ours.LinearOperator(a.shape, lambda x: a @ x, lambda x: a.T.conj() @ x)


FORMS = {
    "sparse": sparse.csr_array,
    "lopsided": lopsided,
    "scipy": lambda plain: plain,
    "dense": lambda plain: spread(plain.toarray(), "grid"),
    "matrix-free": matrix_free,
}


def whole(array):
    check(array, plain := array.to_numpy())
    return plain


def solved(solver, *args, **options):
    """The solution, the status and the number of iterations."""
    steps = []
    if solver.__name__ == "gmres":
        options["callback_type"] = "pr_norm"
    return *solver(*args, callback=steps.append, **options), len(steps)


@pytest.mark.parametrize(
    ("form", "dtype"), [*((f, "f8") for f in FORMS), ("sparse", "f4"), ("dense", "c16")]
)
@pytest.mark.parametrize("name", ["cg", "gmres"])
def test_linear_systems_take_scipys_iterations(name, form, dtype):
    plain, b = hermitian(dtype), noise((N,), dtype)
    options = {"rtol": 1e-4 if dtype == "f4" else 1e-9}
    if name == "gmres":
        plain, options["restart"] = (plain + scipy.sparse.eye_array(N, k=1) / 2).astype(dtype), 7
    x, info, steps = solved(getattr(ours, name), FORMS[form](plain), spread(b, "rows"), **options)
    expected, _, count = solved(getattr(theirs, name), plain, b, **options)
    assert (info, x.dtype) == (0, expected.dtype)
    assert np.linalg.norm(plain @ whole(x) - b) <= 1.01 * options["rtol"] * np.linalg.norm(b)
    assert abs(steps - count) <= count / 10


@pytest.mark.parametrize("name", ["cg", "gmres"])
def test_preconditioners(name):
    scales = scipy.sparse.diags_array(np.geomspace(1, 30, N))
    plain, b = (scales @ LAPLACIAN @ scales).tocsr(), noise((N,))
    a, solver = sparse.csr_array(plain), getattr(ours, name)
    counts = []
    for M in (ours.jacobi(a), ours.block_jacobi(a, 1), ours.block_jacobi(a)):
        x, info, steps = solved(solver, a, b, M=M, rtol=1e-9)
        assert info == 0 and np.linalg.norm(plain @ whole(x) - b) < 1e-8
        counts.append(steps)
    inverse = scipy.sparse.diags_array(1 / plain.diagonal())
    expected = solved(getattr(theirs, name), plain, b, M=inverse, rtol=1e-9)[2]
    assert abs(counts[0] - expected) <= expected / 10 and abs(counts[1] - counts[0]) <= 1
    assert (counts[2] == 1) == (SIZE == 1)  # one block is the inverse


def test_block_jacobi_solves_with_each_block():
    plain, x = (LAPLACIAN + scattered((N, N)) / 9).tocsr(), noise((N,), complex)
    a = lopsided(plain)
    starts = np.repeat(
        *zip(*((r.start, len(r)) for r in a.mesh.comm.allgather(a.local_rows)), strict=True)
    )
    block = starts + (np.arange(N) - starts) // 4 * 4
    blocks, M = plain.toarray() * (block[:, None] == block), ours.block_jacobi(a, 4)
    np.testing.assert_allclose(whole(M @ spread(x, "rows")), np.linalg.solve(blocks, x))
    np.testing.assert_allclose(whole(M.H @ spread(x, "rows")), np.linalg.solve(blocks.T, x))


@pytest.mark.parametrize("solver", [ours.cg, ours.gmres])
def test_guesses_limits_and_failures(solver):
    a, b = sparse.csr_array(LAPLACIAN), spread(plain := noise((N,)), "rows")
    exact = spread(theirs.spsolve(LAPLACIAN, plain), "reversed")
    x, info, steps = solved(solver, a, b[:, None], exact)
    assert (info, steps) == (0, 0) and not np.shares_memory(x, exact)
    check(solver(a, b * 0, exact)[0], np.zeros(N))
    assert solver(a, b, "Mb", M=ours.jacobi(a), rtol=1e-30, maxiter=2)[1] == 2
    assert solver(a, b * np.nan)[1] == solver(a * np.nan, b)[1] == -1
    assert solver(a * 0, b, maxiter=5)[1] != 0
    assert solver(sparse.eye_array(N), b)[1] == solver(a, b, atol=np.inf)[1] == 0
    check(b, plain)


def test_the_callbacks_of_gmres():
    a, b, seen = sparse.csr_array(LAPLACIAN), noise((N,)), []
    assert ours.gmres(a, b, restart=2, maxiter=5, callback=seen.append)[1] == 5
    assert len(seen) == 5 and seen == sorted(seen, reverse=True)
    ours.gmres(a, b, restart=2, maxiter=3, callback=seen.append, callback_type="x")
    assert [x.shape for x in seen[5:]] == [(N,)] * 3


@pytest.mark.parametrize("side", [5, 96])
def test_a_stencil_on_automatic_arrays(side):
    def stencil(x):
        u = auto.pad(x.reshape(side, side), 1)
        return (9 * u[1:-1, 1:-1] - u[2:, 1:-1] - u[:-2, 1:-1] - u[1:-1, 2:] - u[1:-1, :-2]).ravel()

    operator, seen = ours.LinearOperator((side**2,) * 2, stencil, dtype=float), []
    x, info = ours.cg(operator, auto.ones(side**2), callback=lambda x: seen.append(x.max()))
    assert info == 0 and type(seen[0]) is np.float64
    np.testing.assert_allclose(np.asarray(stencil(x)), 1, atol=1e-3)


def test_operators_combine_as_scipys():
    class Shift(ours.LinearOperator):
        def __init__(self):
            super().__init__(dtype=float, shape=(N, N))

        def _matvec(self, x):
            return np.roll(x, 1)

        def _rmatvec(self, x):
            return np.roll(x, -1)

    plain, shift, x = scattered((N, N), complex), np.roll(np.eye(N), 1, 0), noise((N, 2), complex)
    a = sparse.csr_array(plain)
    operator = (2j * Shift() @ a - a @ Shift().H / 4).T + ours.aslinearoperator(plain).H
    dense = (2j * shift @ plain - plain @ shift.T / 4).T + plain.toarray().conj().T
    for found, expected in [
        (operator @ spread(x, "rows"), dense @ x),
        (operator.H @ spread(x, "rows")[:, 0], dense.conj().T @ x[:, 0]),
        (spread(x, "rows").T @ operator, x.T @ dense),
    ]:
        np.testing.assert_allclose(whole(found), expected, atol=1e-12)


def check_eigenpairs(found, plain, expected, mass=None):
    values, vectors = map(whole, found)
    tolerance = 1e-4 if vectors.dtype == "f4" else 1e-9
    weighed = vectors if mass is None else mass @ vectors
    np.testing.assert_allclose(values, expected, atol=tolerance)
    np.testing.assert_allclose(plain @ vectors, weighed * values, atol=tolerance)
    np.testing.assert_allclose(vectors.conj().T @ weighed, np.eye(len(values)), atol=tolerance)


@pytest.mark.parametrize(
    ("form", "dtype"), [("lopsided", "f4"), ("dense", "f8"), ("matrix-free", "c16")]
)
def test_eigsh(form, dtype):
    plain = hermitian(dtype)
    found = ours.eigsh(FORMS[form](plain), 3)
    assert found[1].dtype == dtype and found[0].dtype == np.finfo(dtype).dtype
    check_eigenpairs(found, plain, np.linalg.eigvalsh(plain.toarray())[-3:])


@pytest.mark.parametrize("which", ["LM", "SM", "LA", "SA", "BE"])
def test_which_eigenvalues(which):
    values = np.linspace(-9, 8, 24) + 0.1
    wanted = {
        "LM": [0, 1, 23],
        "SM": [11, 12, 13],
        "LA": [21, 22, 23],
        "SA": [0, 1, 2],
        "BE": [0, 22, 23],
    }
    found = ours.eigsh(sparse.diags_array(values), 3, which=which, return_eigenvectors=False)
    np.testing.assert_allclose(whole(found), values[wanted[which]])


def test_repeated_eigenvalues_are_all_found():
    values = np.r_[np.linspace(0, 1, 26), 3, 5, 5, 5]
    plain = scipy.sparse.diags_array(values)
    check_eigenpairs(ours.eigsh(plain, 3, v0=np.ones(30)), plain, [5, 5, 5])
    check_eigenpairs(ours.eigsh(plain * 0, 2), plain * 0, [0, 0])
    check_eigenpairs(
        ours.eigsh(LAPLACIAN, 4, which="SA"), LAPLACIAN, np.linalg.eigvalsh(LAPLACIAN.toarray())[:4]
    )


@pytest.mark.parametrize("options", [{}, {"sigma": 0}, {"sigma": 2.2}], ids=str)
def test_a_mass_matrix_and_a_shift(options):
    plain, mass = laplacian(scipy.sparse, 8, 1), scipy.sparse.diags_array(np.arange(8) % 2 + 1.0)
    every = scipy.linalg.eigvalsh(plain.toarray(), mass.toarray())
    expected = np.sort(sorted(every, key=lambda value: abs(value - options.get("sigma", 99)))[:2])
    check_eigenpairs(ours.eigsh(plain, 2, mass, **options), plain, expected, mass)


def test_a_dominant_value_does_not_drown_the_others():
    field = (noise((60, 90)) + 1e4).astype("f4")
    found = ours.svds(spread(field, "rows"), 3, return_singular_vectors=False)
    np.testing.assert_allclose(whole(found), np.linalg.svdvals(field.astype(float))[2::-1], 1e-3)
    found = ours.eigsh(sparse.diags_array(np.r_[1:60, 1e8].astype("f4")), 3)[0]
    np.testing.assert_allclose(whole(found), [58, 59, 1e8], 1e-5)
    line = laplacian(scipy.sparse, 30, 1).toarray()
    fixed = ours.eigsh(spread(line + np.diag([1e20, *[0] * 28, 1e20]), "rows"), 2, which="SA")[0]
    np.testing.assert_allclose(whole(fixed), np.linalg.eigvalsh(line[1:-1, 1:-1])[:2], 1e-7)


def test_many_copies_of_a_few_eigenvalues():
    basis = np.linalg.qr(noise((80, 80))).Q
    plain = basis * (np.arange(80) % 5) @ basis.T
    check_eigenpairs(ours.eigsh(spread(plain, "rows"), 1, maxiter=20), plain, [4])


def test_a_matrix_of_low_rank():
    tall = noise((50, 2))
    plain = tall @ tall.T
    expected = np.linalg.eigvalsh(plain)[-4:]
    check_eigenpairs(ours.eigsh(spread(plain, "rows"), 4), plain, expected)
    np.testing.assert_allclose(whole(ours.svds(spread(plain, "rows"), 4)[1]), expected, atol=1e-9)


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_values_whose_squares_leave_the_range(scale):
    plain, b = hermitian("f4"), noise((N,), "f4")
    a, largest = sparse.csr_array(plain), np.linalg.eigvalsh(plain.toarray())[-2:]
    for found in (ours.svds(a * scale, 2)[1], ours.eigsh(a * scale, 2)[0]):
        np.testing.assert_allclose(whole(found) / scale, largest, 1e-4)
    for solver in (ours.cg, ours.gmres):
        x, info = solver(a, b * scale)
        assert info == 0 and np.linalg.norm(plain @ (whole(x) / scale) - b) < 1e-3


def test_singular_problems():
    x, info = ours.gmres(sparse.diags_array([1, 1, 0]), np.ones(3))
    assert info > 0 and abs(x).max() < 10
    line = laplacian(sparse, 12, 1)
    with pytest.raises(np.linalg.LinAlgError, match="M is singular"):
        ours.eigsh(line, 2, sigma=0, M=sparse.diags_array([1] * 6 + [0] * 6))
    with pytest.raises(RuntimeError, match="move it a little"):
        ours.eigsh(sparse.diags_array(np.arange(6)), 2, sigma=0)


def test_scipys_matrices_join_the_others_on_their_mesh():
    b = mpa.ones(N, layout=mpa.Layout(mesh := grid()["x"], [mpa.Shard(0)]))
    x, info = ours.cg(LAPLACIAN, b, M=scipy.sparse.eye_array(N))
    assert info == 0 and x.mesh is mesh


def test_no_convergence_raises_with_what_was_found():
    plain = scipy.sparse.diags_array(np.r_[np.linspace(0, 1, 200), 1000])
    with pytest.raises(ours.ArpackNoConvergence, match="only 1 of 3") as caught:
        ours.eigsh(plain, 3, maxiter=1)
    check_eigenpairs((caught.value.eigenvalues, caught.value.eigenvectors), plain, [1000])


@pytest.mark.parametrize(("form", "shape", "dtype"), [
    ("sparse", (40, 24), "f8"), ("dense", (24, 40), "c16"), ("matrix-free", (9, 12), "f8"),
    ("dense", (30, 7), "c16"),
], ids=str)  # fmt: skip
def test_svds(form, shape, dtype):
    plain = scattered(shape, dtype)
    a, expected = FORMS[form](plain), np.linalg.svd(plain.toarray())
    u, s, vh = map(whole, ours.svds(a, 3))
    np.testing.assert_allclose(s, expected.S[2::-1])
    np.testing.assert_allclose(
        u * s @ vh, expected.U[:, :3] * expected.S[:3] @ expected.Vh[:3], atol=1e-10
    )
    np.testing.assert_allclose(whole(ours.svds(a, 1, return_singular_vectors=False)), s[-1:])


def test_the_modes_of_an_automatic_field_can_be_plotted():
    plain = noise((12, 900))
    u, s, vh = ours.svds(auto.asarray(plain), 2, return_singular_vectors="vh")
    assert u is None and np.asarray(vh).shape == (2, 900)
    np.testing.assert_allclose(np.asarray(s), np.linalg.svdvals(plain)[1::-1])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: ours.cg(a, mpa.ones(5)), ValueError, "b must have the shape"),
        (lambda a: ours.cg(mpa.ones((3, 4)), mpa.ones(3)), ValueError, "square"),
        (lambda a: ours.cg(a, mpa.ones(N), M=sparse.eye_array(3)), ValueError, "M has the shape"),
        (lambda a: ours.cg(a, mpa.ones(N), atol=-1), ValueError, "negative"),
        (lambda a: ours.cg("a", mpa.ones(N)), TypeError, "LinearOperator is needed"),
        (lambda a: ours.gmres(a, mpa.ones(N), restart=0), ValueError, "restart must"),
        (
            lambda a: ours.LinearOperator((3, 3), lambda x: x[1:]).dtype,
            ValueError,
            "gave the shape",
        ),
        (lambda a: ours.svds(ours.LinearOperator((9, 9), abs), 1), NotImplementedError, "rmatvec"),
        (lambda a: ours.eigsh(a, N), ValueError, "k must be"),
        (lambda a: ours.eigsh(a, which="LR"), ValueError, "which must be"),
        (lambda a: ours.eigsh(a, v0=np.zeros(N)), ValueError, "v0 must"),
        (lambda a: ours.eigsh(a * np.nan), np.linalg.LinAlgError, "NaN"),
        (lambda a: ours.jacobi(sparse.eye_array(N, k=1)), np.linalg.LinAlgError, "zeros"),
        (
            lambda a: ours.block_jacobi(sparse.diags_array(np.arange(N))),
            np.linalg.LinAlgError,
            "singular",
        ),
    ],
)
def test_bad_input_raises_on_every_rank(call, error, message):
    with pytest.raises(error, match=message):
        call(sparse.csr_array(LAPLACIAN))
