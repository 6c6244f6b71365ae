import pickle

import numpy as np
import pytest
import scipy.sparse

import mpiarray as mpa
import mpiarray.numpy as auto
from mpiarray import sparse

from ...matrix import ALL, BOXED, grid, sample, spread
from ...oracle import RANK, SIZE, calls, check, total_bytes
from .matrices import check_sparse, laplacian, lopsided, scattered

pytestmark = pytest.mark.cusparse

SHAPES = [(13, 13), (17, 6), (2, 11), (1, 1), (0, 4), (4, 0)]
MAKERS = [sparse.csr_array, lopsided]
INTEGERS = pytest.param("i4", marks=pytest.mark.host_only)


def whole_numbers(shape, dtype=float):
    return np.random.default_rng(shape).integers(-5, 5, shape).astype(dtype)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_way_to_make_one(shape):
    plain = scattered(shape)
    entries = plain.tocoo()
    for source in (plain, entries, plain.toarray(), spread(plain.toarray(), "columns")):
        check_sparse(sparse.csr_array(source), plain)
    check_sparse(sparse.csr_array((entries.data, entries.coords), shape), plain)
    check_sparse(sparse.csr_array((plain.data, plain.indices, plain.indptr), shape), plain)
    check_sparse(sparse.csr_array(lopsided(plain), dtype="f4"), plain.astype("f4"))
    check_sparse(sparse.csr_array(shape), plain * 0)
    check_sparse(sparse.csr_array(plain, mesh=grid()), plain)


@pytest.mark.parametrize(
    "kinds", [("rows",) * 3, ("partial", "reversed", "cyclic"), ("owner", None, None)]
)
def test_distributed_entries_are_summed(kinds):
    rng = np.random.default_rng(0)
    data, row, column = whole_numbers((200,)), rng.integers(9, size=200), rng.integers(7, size=200)
    given = [
        spread(x, kind) if kind else x for x, kind in zip((data, row, column), kinds, strict=True)
    ]
    for shape in (None, (12, 8)):
        expected = scipy.sparse.csr_array((data, (row, column)), shape)
        check_sparse(actual := sparse.csr_array((given[0], tuple(given[1:])), shape), expected)
        assert actual.nnz == len(set(zip(row, column, strict=True)))


def test_the_source_is_neither_changed_nor_shared():
    unsorted = scipy.sparse.csr_array(([1.0, 2, 3], [2, 0, 2], [0, 3]), shape=(1, 3))
    made = [sparse.csr_array(unsorted), sparse.csr_array.from_local(unsorted)]
    assert unsorted.indices.tolist() == [2, 0, 2]
    unsorted.data[:] = 0
    made[0].local.data[:] = 0
    assert [float(a.sum()) for a in made] == [6, 6 * SIZE]


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("dtype", ["f4", "c16", INTEGERS])
def test_products_and_sums(make, shape, dtype):
    a = make(plain := scattered(shape, dtype))
    for tail in ((), (3,), (0,)):
        right, left = whole_numbers((shape[1], *tail)), whole_numbers((*tail, shape[0]), "c8")
        check(a @ spread(right, "rows"), plain @ right)
        check(a.dot(right), plain @ right)
        check(spread(left, "columns") @ a, left @ plain)
        check(left @ a, left @ plain)
    for axis in (None, 0, 1, -1):
        check(a.sum(axis), plain.sum(axis))
    for k in (-20, -3, 0, 2, 20):
        check(a.diagonal(k), plain.diagonal(k))
    check(a.toarray(), plain.toarray())
    check(np.sum(a, axis=1), plain.sum(1))
    check(mpa.ones(shape) - a, np.ones(shape) - plain)


@pytest.mark.parametrize("kind", ALL + BOXED)
def test_the_vector_may_have_any_layout(kind):
    plain, x = scattered((9, 12)), sample((12, 2))
    check(sparse.csr_array(plain) @ spread(x, kind), plain @ x, rounding=True)


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize("shape", SHAPES[:4], ids=str)
def test_arithmetic(make, shape):
    first, second = scattered(shape, complex), scattered(shape, seed=1)
    a, b = make(first), sparse.csr_array(second)
    row, column = 2.0 ** whole_numbers(shape[1:]), whole_numbers((shape[0], 1))
    for function in (
        lambda a, b: a.T,
        lambda a, b: a.T.T - b,
        lambda a, b: b + a.conj(),
        lambda a, b: 2 * a - b / 4 + np.float32(3) * -b,
        lambda a, b: (b * 1j).T,
        lambda a, b: b.astype("f4"),
        lambda a, b: a @ b.T,
        lambda a, b: b.T @ a,
        lambda a, b: second + a - second.T.T,
        lambda a, b: a @ second.T,
        lambda a, b: sum([a, b]),
        lambda a, b: abs(a.real) * b + a.imag.multiply(b).dot(2) * row.tolist(),
        lambda a, b: column * a / row,
    ):
        check_sparse(function(a, b), function(first, second))
    check_sparse(a * spread(row, "rows") * mpa.ones(3).sum(), first * row * 3)


def test_to_scipy_on_one_rank():
    plain = scattered((9, 5))
    whole = lopsided(plain).to_scipy(root=SIZE - 1)
    assert whole is None if RANK < SIZE - 1 else (whole != plain).nnz == 0


@pytest.mark.parametrize("shape", [None, (7, 7), (9, 6), (6, 9)], ids=str)
def test_diagonals(shape):
    vectors, offsets = [np.arange(7.0), 2.5, np.arange(1.0, 9)], [0, -2, 1]
    diagonals = [vectors[0], np.full(9, 2.5), vectors[2]]
    expected = sum(
        scipy.sparse.csr_array(
            np.diag(np.resize(v, 9), k)[: (shape or (7,))[0], : (shape or (7,))[-1]]
        )
        for v, k in zip(diagonals, offsets, strict=True)
    )
    for given in (vectors, [spread(vectors[0], "reversed"), 2.5, spread(vectors[2], "cyclic")]):
        check_sparse(sparse.diags_array(given, offsets=offsets, shape=shape), expected)
    check_sparse(
        sparse.diags_array(mpa.arange(5), offsets=-1),
        scipy.sparse.csr_array(np.diag(np.arange(5.0), -1)),
    )


@pytest.mark.parametrize("k", [-9, -1, 0, 3, 9])
def test_eye(k):
    check_sparse(
        sparse.eye_array(5, 7, k=k, dtype="f4"), scipy.sparse.csr_array(np.eye(5, 7, k, "f4"))
    )


@pytest.mark.parametrize("shapes", [((5, 3), (2, 4)), ((1, 2), (7, 7)), ((3, 3), (0, 2))], ids=str)
def test_kron(shapes):
    first, second = scattered(shapes[0]), scattered(shapes[1], "c8")
    expected = scipy.sparse.csr_array(np.kron(first.toarray(), second.toarray()))
    for a in (first, lopsided(first), spread(first.toarray(), "rows")):
        for b in (second.toarray(), sparse.csr_array(second)):
            check_sparse(sparse.kron(a, b), expected)


def test_kronsum():
    first, second = scattered((4, 4)), scattered((3, 3))
    check_sparse(sparse.kronsum(lopsided(first), second), scipy.sparse.kronsum(first, second))
    check_sparse(laplacian(sparse, 4, 3), laplacian(scipy.sparse, 4, 3))


def test_a_product_sends_one_plane_to_each_neighbour():
    side = 2 * SIZE
    a, x = laplacian(sparse, side, 3), mpa.ones(side**3)
    with calls("Isend/Irecv") as log:
        y = a @ x
    assert total_bytes(log) == 2 * (SIZE - 1) * side**2 * 8
    assert y.layout == x.layout == a.layout
    assert mpa.explain(lambda x: a @ x, x).bytes_sent == log.bytes_sent


def test_column_numbers_past_32_bits():
    row, column = mpa.arange(6) % 3, mpa.arange(6) * 2**33
    a = sparse.csr_array((mpa.ones(6), (row, column)), shape=(3, 2**36))
    assert sorted((a + a).to_scipy().indices) == [n * 2**33 for n in range(6)]


@pytest.mark.parametrize("side", [4, 100])
def test_an_automatic_vector_gives_an_automatic_one(side):
    a, x = laplacian(sparse, side), np.arange(float(side**2))
    np.testing.assert_array_equal(
        np.asarray(a @ auto.asarray(x)), laplacian(scipy.sparse, side) @ x
    )


def test_under_jit_and_grad():
    plain, x = scattered((9, 9), complex), whole_numbers((9,), complex)
    a = sparse.csr_array(plain)
    step = mpa.jit(lambda x: x + 2 * (a @ x))
    for _ in range(2):
        check(step(spread(x, "rows")), x + 2 * (plain @ x))
    a = a.T
    check(step(spread(x, "rows")), x + 2 * (plain.T @ x))
    gradient = mpa.grad(lambda x: (abs(a @ x) ** 2).sum())(spread(x, "rows"))
    np.testing.assert_allclose(gradient.to_numpy(), 2 * plain.conj() @ (plain.T @ x), atol=1e-12)
    with pytest.raises(TypeError, match="gradient"):
        mpa.grad(lambda x: ((a * x) @ x).sum().real)(spread(x, "rows"))


def entries(row, column, **options):
    return sparse.csr_array((mpa.ones(len(row)), (mpa.asarray(row), column)), **options)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: entries([0, 1, -1], [0, 1, 2]), ValueError, "negative index"),
        (lambda a: entries([0, 1, 5], [0, 1, 2], shape=(3, 3)), ValueError, r"at least \(6, 3\)"),
        (lambda a: entries([0, 1], [0, 1, 2]), ValueError, "one length"),
        (lambda a: entries([0.0], [0]), TypeError, "integers"),
        (lambda a: sparse.csr_array(mpa.ones(3)), ValueError, "two axes"),
        (lambda a: sparse.csr_array(a, shape=(2, 2)), ValueError, "has the shape"),
        (
            lambda a: sparse.csr_array.from_local(
                np.ones((1, 1, 1) if RANK == SIZE - 1 else (1, 1))
            ),
            ValueError,
            None,
        ),
        (lambda a: a @ mpa.ones(5), ValueError, "do not fit"),
        (lambda a: a + a.T, ValueError, "inconsistent shapes"),
        (lambda a: a != a.T.T, TypeError, "cannot be compared"),
        (lambda a: a + 1, TypeError, "unsupported operand"),
        (lambda a: a * mpa.ones(4), ValueError, "use @"),
        (lambda a: a.sum(2), np.exceptions.AxisError, "out of bounds"),
        (lambda a: a.astype("f2"), TypeError, "dtype float16"),
        (lambda a: np.asarray(a), TypeError, "to_scipy"),
        (pickle.dumps, TypeError, "to_scipy"),
        (lambda a: sparse.kronsum(a, a), ValueError, "A is not square"),
        (lambda a: sparse.eye_array(3, format="csc"), ValueError, "only the format"),
        (lambda a: sparse.diags_array([1, 2], offsets=[0]), ValueError, "different number"),
        (lambda a: sparse.diags_array([1, 2], shape=(3, 3)), ValueError, "does not fit"),
    ],
)
def test_bad_input_raises_on_every_rank(call, error, message):
    with pytest.raises(error, match=message):
        call(sparse.csr_array(scattered((4, 6))))


@pytest.mark.mpi(min_size=2)
def test_ranks_that_give_different_matrices():
    own = scipy.sparse.eye_array(2, 2 + RANK)
    for plain in (own, scipy.sparse.eye_array(9, k=RANK % 2 * 2 - 1)):
        for function in (sparse.csr_array, lambda a: sparse.kron(a, sparse.eye_array(2))):
            with pytest.raises(ValueError, match="use from_local"):
                function(plain)
    with pytest.raises(ValueError, match="all the matrix's columns"):
        sparse.csr_array.from_local(own)
