import operator
import tracemalloc

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray import Layout, Mesh, Partial, Replicate, Shard
from mpiarray._src.devices import HOST
from mpiarray._src.numpy.linalg.products.order import product_order
from mpiarray._src.rules import contraction, panels, product
from tests.matrix import ALL, BOXED, layout, pair, random_layout, random_pair, sample, spread
from tests.oracle import SIZE, agree, calls, check, total_bytes

ROWS, COLUMNS, WHOLE = (Shard(0),), (Shard(1),), (Replicate(),)


@pytest.fixture
def as_if_large(monkeypatch):
    """Make small arrays take the paths of large ones."""

    def forget():
        for cache in (product.product_tiling, panels.panels_for, contraction.contraction_rule):
            cache.cache_clear()

    monkeypatch.setattr(panels, "PANEL_ELEMENTS", 2)
    monkeypatch.setattr(product, "SMALL_RESULT", 4)
    monkeypatch.setattr(contraction, "_REPEATED_WORK", 20)
    monkeypatch.setattr(contraction, "_TINY_MATRICES", 2)
    forget()
    yield
    forget()


def pairs(shapes, kinds=("rows", "grid", "reversed", "columns"), dtype=float):
    return [pair(sample(s, dtype, i), kinds[i % len(kinds)]) for i, s in enumerate(shapes)]


def routines(log):
    return [event.routine for event in log.events]


@pytest.mark.parametrize("kind", [*ALL, *BOXED, "numpy"])
def test_matmul_in_every_layout(kind):
    for kinds in ((kind, "rows"), ("grid", kind)):
        agree(operator.matmul, *pairs([(7, 5), (5, 6)], kinds))


@pytest.mark.parametrize("seed", range(6))
def test_panels_between_random_layouts(seed, as_if_large):
    rng = np.random.default_rng(seed)
    for shapes in ([(9, 8), (8, 11)], [(2, 1, 5, 7), (3, 7, 4)], [(11,), (2, 11, 6)]):
        (a, x), (b, y) = (random_pair(rng, shape) for shape in shapes)
        check(x @ y, a @ b, gather=False)
        target = random_layout(rng, (a @ b).shape)
        result = mpa.matmul(x, y, layout=target)
        check(result, a @ b, gather=False)
        assert result.layout == target.bind(result.shape)


@pytest.mark.parametrize(
    ("shapes", "valid"),
    [
        ([(5,), (5,)], "matmul vecdot dot inner"),
        ([(4, 5), (5,)], "matmul vecdot matvec dot inner"),
        ([(5,), (3, 5, 2)], "matmul vecmat dot"),
        ([(3, 4, 5), (5, 2)], "matmul vecmat dot"),
        ([(4, 0), (0, 3)], "matmul vecmat dot"),
        ([(0, 5), (5, 3)], "matmul vecmat dot"),
        ([(0,), (0,)], "matmul vecdot dot inner"),
        ([(0, 2, 3), (1, 3, 2)], "matmul vecmat dot"),
        ([(4, 5), (4, 5)], "vecdot matvec inner"),
        ([(4, 1), (4, 5)], ""),
        ([(2, 3, 3), (4, 3, 3)], "dot inner"),
        ([(), (3,)], "dot inner"),
    ],
    ids=str,
)
def test_shapes_and_their_errors(shapes, valid):
    operands = pairs(shapes, dtype=complex)
    for name in ("matmul", "vecdot", "matvec", "vecmat", "dot", "inner"):
        if hasattr(np, name):  # matvec and vecmat came with NumPy 2.2
            agree(getattr(np, name), *operands, fails=name not in valid.split())


@pytest.mark.parametrize("dtypes", ["??", "bb", "Bi", "ee", "fl", "Fd"])
def test_dtypes(dtypes):
    kinds = ("columns", "rows")
    a, b = (pair(sample((6, 6), d, 1), kind) for d, kind in zip(dtypes, kinds, strict=True))
    agree(np.matmul, a, b)
    agree(lambda a, b: np.einsum("ij,kl->k", a, b), a, b, rounding=True)


@pytest.mark.host_only
def test_dtypes_of_the_host_alone():
    agree(np.matmul, *pairs([(4, 5), (5, 3)], dtype=np.longdouble))
    agree(np.dot, *pairs([(4, 5), (5, 3)], dtype="m8[s]"))
    agree(np.matmul, *pairs([(4, 5), (5, 3)], dtype="U3"), fails=True)


def test_half_precision_is_added_up_in_single():
    a = np.array([2048, 1, 1, 1, 1, -2048], np.float16)
    check(spread(a, "rows") @ mpa.ones(6, np.float16), np.float16(4))


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: np.matmul(a, b, axes=[(2, 0), (0, 1), (1, 0)]),
        lambda a, b: np.matmul(a, b, dtype=np.float32),
        lambda a, b: np.matmul(a, b, dtype=np.int8, casting="unsafe"),
        lambda a, b: np.vecdot(a, b, axis=0),
        lambda a, b: np.vecdot(a, b, axis=-2, keepdims=True),
        lambda a, b: a.dot(b),
        lambda a, b: np.dot(a, 2),
        lambda a, b: np.tensordot(a, b),
        lambda a, b: np.tensordot(a[0], b),
        lambda a, b: np.tensordot(a, b, ([2, 0], [0, 1])),
        lambda a, b: np.tensordot(a[..., :2], b[:2], 1),
        lambda a, b: np.tensordot(a[0], b, 0),
        lambda a, b: np.outer(a, b[1]),
        lambda a, b: np.kron(a, b[:2]),
        lambda a, b: np.kron(2, b),
        lambda a, b: np.einsum(a, [..., 27, 1], b, [1, 0]),
        lambda a, b: np.einsum(a, [0, 0, 1], b, [1, 2], [2]),
    ],
)
def test_options_and_other_spellings(function):
    agree(function, *pairs([(4, 4, 4), (4, 4)]))


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        ("ij->", [(4, 5)]), ("ba", [(4, 5)]), ("ii", [(5, 5)]), ("iji->ji", [(5, 2, 5)]),
        ("jk,iij->ki", [(3, 2), (5, 5, 3)]), ("ij,ij->ij", [(4, 1), (4, 5)]),
        ("ij,j", [(4, 1), (5,)]), (",i", [(), (4,)]), ("bj,Aj", [(4, 5), (3, 5)]),
        ("...ij, j... -> i...", [(2, 1, 4, 5), (5, 3)]), ("aib,bja->jai", [(2, 3, 4), (4, 5, 2)]),
        ("i,ij,j", [(4,), (4, 5), (5,)]), ("ij,ij,ij->j", [(4, 5)] * 3),
        ("ab,bc,cd,de,ef,fa", [(3, 3)] * 6),
    ],
    ids=str,
)  # fmt: skip
def test_einsum(subscripts, shapes):
    for kinds in (("rows", "columns"), ("grid", "reversed", "partial")):
        agree(lambda *arrays: np.einsum(subscripts, *arrays), *pairs(shapes, kinds))


def test_bad_options_and_subscripts():
    for function in [
        lambda a, b: np.matmul(a, b, dtype=np.int8),
        lambda a, b: np.tensordot(a, b[:2], 1),
        lambda a, b: np.einsum("ij,jk", b, b[1:]),
        lambda a, b: np.einsum("ii", b[:1]),
        lambda a, b: np.einsum("ij->k", b),
        lambda a, b: np.einsum("...i->i", b),
    ]:
        agree(function, *pairs([(4, 4, 4), (4, 4)]), fails=True)


def test_einsum_without_a_sum_is_a_view():
    a, x = pair(sample((6, 6)), "uneven")
    with calls():
        for array in (a, x):
            np.einsum("ii->i", array)[...] = 9
            np.einsum("ji", array)[0] = 7
    check(x, a)
    with pytest.raises(ValueError, match="read-only"):
        np.einsum("ii->i", spread(a, "grid"))[...] = 0


def test_einsum_takes_the_cheap_order():
    steps = product_order(((0, 1), (1, 2), (2,)), (0,), ((0, 99), (1, 99), (2, 99)))
    assert steps == [(1, 2, (1,)), (0, 1, (0,))]
    a = mpa.empty((4096, 4096), layout=Layout(Mesh.virtual(8), ROWS))
    assert mpa.explain(np.einsum, "ij,jk,k", a, a, a[:, 0]).bytes_sent <= 2 * 4096 * 8


@pytest.mark.parametrize("kind", ["rows", "grid", "partial", "other-mesh", "cyclic"])
def test_out_and_in_place(kind):
    a, b = pairs([(6, 6), (6, 6)], (kind, "rows"))
    assert agree(operator.imatmul, a, b) is a[1]
    agree(lambda a, b: np.matmul(b, b, out=a), a, b)
    agree(lambda a, b: np.einsum("ij,kj", a, b, out=b), a, b)
    agree(lambda a, b: np.outer(b[0], b[1], out=a), a, b)
    agree(
        lambda b, c: np.matmul(b, b, out=c),
        pair(sample((6, 6)), "rows"),
        pair(a[0].astype("f"), kind),
    )


def test_a_refused_call_sends_nothing():
    x, whole = spread(sample((6, 6)), "partial"), spread(sample((6, 6), int), "rows")
    with calls():
        for error, call in [
            (ValueError, lambda: x @ x[:5]),
            (ValueError, lambda: operator.imatmul(x, x[:, :5])),
            (TypeError, lambda: operator.imatmul(whole, x)),
            (ValueError, lambda: np.dot(x, x, out=whole)),
            (TypeError, lambda: np.matmul(whole, whole, out=np.empty((6, 6)))),
            (ValueError, lambda: mpa.dot(x, x, layout=Layout(Mesh(), [Shard(2)]))),
        ]:
            with pytest.raises(error):
                call()


def test_a_column_layer_and_a_row_layer_make_one_reduction():
    a, b, c = sample((40, 4)), sample((4, 8)), sample((8, 5))
    first, second = spread(b, "columns"), spread(c, "rows")
    with calls("Allreduce"):
        result = a @ first @ second
    check(result, a @ b @ c)
    assert result.placements == WHOLE
    with calls():
        terms = mpa.matmul(a @ first, second, layout=layout("partial", ()))
    check(terms, a @ b @ c)
    assert terms.placements == (Partial(),)


def test_a_small_operand_is_replicated():
    (a, x), (b, y) = pairs([(240, 12), (12, 3)], ("rows",))
    with calls("Allgatherv") as log:
        result = x @ y
    check(result, a @ b)
    assert total_bytes(log) == b.nbytes * (SIZE - 1)


@pytest.mark.parametrize(("kind", "routine"), [("rows", "Bcast"), ("columns", "Alltoallv")])
def test_large_products_go_in_panels_and_send_each_element_once(kind, routine, as_if_large):
    (a, x), (b, y) = pairs([(24, 24), (24, 24)], (kind, "rows"))
    with calls(*[routine] * SIZE) as log:
        result = x @ y
    check(result, a @ b)
    assert result.placements == ROWS
    assert total_bytes(log) == b.nbytes * (SIZE - 1)


def test_summa_broadcasts_panels_along_rows_and_columns():
    a = mpa.empty((8192, 8192), layout=Layout(Mesh.virtual((4, 4)), ROWS + COLUMNS))
    plan = mpa.explain(np.matmul, a, a)
    assert routines(plan) == ["Bcast"] * 8
    assert plan.outputs == (a.layout,)
    assert plan.bytes_sent <= 2 * 3 * a.nbytes // 16


@pytest.mark.host_only
@pytest.mark.mpi(min_size=2)
def test_no_rank_holds_all_of_a_large_operand(monkeypatch):
    monkeypatch.setattr(HOST.pool, "take", lambda nbytes: np.empty(nbytes, np.uint8))
    a, b = mpa.ones((4 * SIZE, 2048), np.float32), mpa.ones((2048, 2048), np.float32)
    a = a.redistribute(Layout(Mesh(), ROWS))
    tracemalloc.start()
    result = mpa.matmul(a, b, layout=a.layout)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < b.nbytes / SIZE
    assert (result == 2048).all()


def test_replicas_share_heavy_work_rather_than_trust_their_blas():
    rng = np.random.default_rng(0)
    for side, expected in ((20, []), (80, ["Allgatherv"])):
        a, x = pair(rng.random((side, side)), "replicated")
        with calls(*expected):
            result = x @ x
        check(result, a @ a, rounding=True)
        assert result.placements == WHOLE


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (((4096, 4096), ROWS), ((4096, 4096), COLUMNS), ROWS),
        (((3, 3), ROWS), ((3, 10**6), COLUMNS), COLUMNS),
        (((3, 4096), ROWS), ((4096, 10**6), ROWS), COLUMNS),
        (((512, 10**6), COLUMNS), ((10**6, 512), ROWS), WHOLE),
        (((513, 10**6), COLUMNS), ((10**6, 512), ROWS), ROWS),
        (((4096, 2), WHOLE), ((2, 4096), WHOLE), ROWS),
        (((4096, 4096), WHOLE), ((4096, 4096), WHOLE), WHOLE),
    ],
)
def test_placements_do_not_depend_on_the_rank_count(first, second, expected):
    for ranks in (1, 2, 7, 64):
        mesh = Mesh.virtual(ranks)
        a, b = (mpa.empty(shape, layout=Layout(mesh, places)) for shape, places in (first, second))
        assert (a @ b).placements == expected


@pytest.mark.parametrize("kinds", [("rows", "rows"), ("columns", "partial"), ("grid", "grid")])
def test_a_dry_run_foresees_the_real_one(kinds, as_if_large):
    def products(a, b):
        return a @ b, np.einsum("ii,ij,jk->k", a, b, b), np.kron(a[:2], b), np.vecdot(a, b)

    x, y = (twin for _, twin in pairs([(8, 8), (8, 8)], kinds))
    plan = mpa.explain(products, x, y)
    with mpa.record() as log:
        results = products(x, y)
    assert plan.outputs == tuple(result.layout for result in results)
    assert (routines(plan), plan.bytes_sent) == (routines(log), log.bytes_sent)


def test_ranks_outside_the_mesh_follow_along():
    mesh, a = Mesh(ranks=range(SIZE // 2, SIZE)), sample((5, 5))
    x = mpa.asarray(a, layout=Layout(mesh, ROWS))
    result = np.einsum("ij,jj,jk", x, x, a).redistribute(Layout(Mesh(), ROWS))
    check(result, np.einsum("ij,jj,jk", a, a, a))


def test_a_complex_broadcast_view_is_conjugated_where_it_is():
    a = sample((6, 4), complex)
    stack, x = (np.broadcast_to(array, (8, 6, 4)) for array in (a, spread(a, "rows")))
    with calls():
        result = np.vecdot(x, x)
    check(result, np.vecdot(stack, stack))
