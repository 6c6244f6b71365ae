"""The policy of automatic arrays: where they lie, what their scalars are, and when they gather."""

# ruff: noqa: E501

import copy
import itertools
import pickle
import tracemalloc
import warnings

import numpy as np
import pytest

import mpiarray as mpa
import mpiarray.numpy as anp
from mpiarray import Layout, Mesh, Replicate, Shard
from mpiarray._src.devices import HOST
from tests import catalogue
from tests.automatic import assert_same, is_replicated, is_sharded, limits, no_gather
from tests.matrix import grid, sample
from tests.oracle import RANK, SIZE, calls, check
from tests.ranks import test_numpy_functions as composed
from tests.versions import require_numpy_for

SMALL = [0, 100, 64 * 1024]
"""Bytes: all is sharded; the matrices of the tests are, but not their vectors; nothing is."""


def function_of(line, namespace):
    require_numpy_for(line)
    names = {"np": namespace, "windows": namespace.lib.stride_tricks.sliding_window_view}
    return eval(f"lambda a, b, v, n: ({line},)", names)


@pytest.mark.parametrize("small", SMALL)
@pytest.mark.parametrize("line", composed.STATIC + composed.DYNAMIC, ids=composed.short)
def test_functions_give_numpys_answer_without_a_gather(line, small):
    plain = composed.operands()
    with limits(small=small), no_gather(), warnings.catch_warnings(action="ignore"):
        arrays = [anp.array(array) for array in plain]
        assert is_sharded(arrays[0]) == (small < 1000)
        found = function_of(line, anp)(*arrays)
        assert_same((found, arrays), (function_of(line, np)(*plain), list(plain)))


@pytest.mark.parametrize("small", SMALL)
@pytest.mark.parametrize("name", [*catalogue.STATIC, *catalogue.DYNAMIC])
def test_numpys_own_functions_keep_arrays_automatic(name, small):
    function = (catalogue.STATIC | catalogue.DYNAMIC)[name]
    plain = [sample(catalogue.SHAPE, seed=seed) for seed in (1, 2)]
    with limits(small=small), no_gather():
        arrays = [anp.array(array) for array in plain]
        assert_same((function(*arrays), arrays), (function(*plain), plain))


@pytest.mark.parametrize("small", SMALL)
@pytest.mark.parametrize("line", composed.ERRORS, ids=composed.short)
def test_errors_are_numpys(line, small):
    with warnings.catch_warnings(action="ignore"), limits(small=small):
        with pytest.raises(Exception) as expected:
            function_of(line, np)(*composed.operands())
        with pytest.raises(expected.type):
            function_of(line, anp)(*map(anp.array, composed.operands()))


LISTS = """
np.transpose([v, v * 2]); np.sum([a[0], b[1]], 0); np.reshape((v, v), -1); np.linalg.norm([v, v]); np.fft.fft([v, v])
np.take(v, [n[0], n[1]]); np.array_equal(n[:2], [n[0], n[1]]); np.array_equiv(v, [v, v]); np.copyto(b[:2], [v, v])
np.atleast_3d(v, [v, v]); np.zeros_like([v, v]); np.where([v > 0], [v], (v, -v)); np.dot([v, v], v)
""".strip().replace("\n", ";").split(";")  # fmt: skip


@pytest.mark.parametrize("line", LISTS)
def test_a_list_of_sharded_arrays_is_stacked_and_not_gathered(line):
    test_functions_give_numpys_answer_without_a_gather(line, 0)


@pytest.mark.parametrize("small", SMALL)
@pytest.mark.parametrize("axis", [0, -1])
def test_the_shortcut_of_roll_gives_what_the_general_route_does(axis, small):
    a = sample((6, 7))
    with limits(small=small), no_gather():
        x = anp.array(a)
        for found, expected in [(x, a), (x.T, a.T), (x[1], a[1]), (x[:, :1], a[:, :1]), (a, a)]:
            result = anp.roll(found, 2, axis)
            assert_same(result, np.roll(expected, 2, axis))
            assert result.layout is anp.roll(found, (2,), axis).layout
        with pytest.raises(np.exceptions.AxisError):
            anp.roll(x, 1, 2)


VIEWS = """
a[1:3]; a[2]; a.T; a[None, ::-1, 2]; a.real; np.reshape(a, (6, 7, 1)); np.squeeze(a[:1]); np.flip(a); np.rot90(a)
np.split(a, 2)[1]; np.hsplit(a, [2])[0]; np.moveaxis(a, 0, 1); np.atleast_3d(a); np.einsum("ii->i", a[:, :6])
np.asarray(a[0]); np.array(a[0], copy=False, ndmin=2); np.trim_zeros(a[0]); np.unstack(a)[1]; a.view()[0]
np.broadcast_arrays(a[0], 1)[0]; np.expand_dims(a[0], 0); np.rollaxis(a, 1)[0]; a[:, 0].swapaxes(0, 0)
a[[0, 1]]; a[a > 0]; a[0].copy(); a[0] + 0; np.array(a[0]); a[0].astype(float); np.take(a, 0, 0); a[0].flatten()
""".strip().replace("\n", ";").split(";")  # fmt: skip


@pytest.mark.parametrize("small", SMALL)
@pytest.mark.parametrize("line", VIEWS)
def test_a_write_shows_where_it_would_in_numpy(line, small):
    require_numpy_for(line)
    plain = sample((6, 7))
    with limits(small=small):
        array = anp.array(plain)
        for namespace, a in ((np, plain), (anp, array)):
            eval(line.strip(), {"np": namespace, "a": a})[...] = 99
        assert_same(array, plain)


def test_small_arrays_are_replicated_and_large_ones_sharded():
    with calls():
        assert is_replicated(anp.zeros(8192)) and is_sharded(anp.zeros(8193))
        assert is_replicated(anp.ones(65536, bool)) and is_sharded(anp.ones(8192).astype(complex))
        assert is_sharded(anp.asarray(np.ones(10**5))) and is_sharded(anp.sin(np.ones(10**5)))
    large = anp.ones((300, 300))
    assert (
        is_replicated(large.sum(1))
        and is_replicated(large[0] * 2)
        and is_replicated(large[:, 0].copy())
    )
    assert is_sharded(large[:2]) and is_sharded(large + 1)


def test_a_small_array_needs_no_other_rank():
    x, expected = anp.arange(12.0).reshape(3, 4), np.arange(12.0).reshape(3, 4)
    with calls():
        if RANK == 0:
            assert (str(x), repr(x), x.tolist()) == (
                str(expected),
                repr(expected),
                expected.tolist(),
            )
            assert np.array_equal(pickle.loads(pickle.dumps(x)), expected)
            assert [x[1, 2], x[[0, 2]].sum(), max(x[0]), f"{x.mean():.1f}"] == [6, 44, 3, "5.5"]
            assert anp.linalg.norm(x @ x.T) == pytest.approx(np.linalg.norm(expected @ expected.T))


@pytest.mark.parametrize("size", [5, 10**5])
def test_scalars_are_numpys(size):
    x = anp.arange(size, dtype=np.float32)
    scalars = x[1], x.max(), anp.min(x), np.ptp(x), next(iter(x)), x[2, ...] + 1, mpa.sum(x), x @ x
    assert {type(scalar) for scalar in scalars} == {np.float32}
    assert type(x.argmax()) is np.intp and type((x > 0).any()) is np.bool_
    assert isinstance(x[2, ...], mpa.DistArray) and type(anp.sqrt(2)) is np.float64


def test_without_values_a_scalar_stays_an_array():
    total = anp.ones(10**6, device="meta").sum()
    assert isinstance(total, mpa.DistArray) and not total.has_values
    assert anp.zeros(3, device="meta").device == "meta"


@pytest.mark.host_only
def test_asarray_of_a_small_numpy_array_is_the_same_memory():
    plain = np.zeros(5)
    x = anp.asarray(plain)
    x[1], plain[2] = 1, 2
    np.asarray(x)[3] = 3
    assert plain.tolist() == x.tolist() == [0, 1, 2, 3, 0]
    assert anp.asarray(x) is x and not np.shares_memory(np.asarray(anp.array(plain)), plain)


GROWN = """
np.outer(v, v); v[:, None] * v; np.add.outer(v, v); np.tile(v[:2], (250000, 1)); np.repeat(v[:2], 250000); np.pad(v[:1], 250000)
np.pad(v[:4].reshape(2, 2), 350, "edge"); np.meshgrid(v, v)[1]; np.fft.fft(v[:2], n=2**18); np.fft.rfft2(v[:4].reshape(2, 2), (700, 700))
np.kron(v, v); v[:, None] @ v[None]; np.dot(v[:, None], v[None]); np.einsum("i,j", v, v); np.tensordot(v, v, 0); np.diag(v); np.vander(v / 700)
np.where(v[:, None] > 9, v, 0); np.resize(v, (700, 700)); np.broadcast_to(v, (700, 700)) + 1; np.broadcast_to(v, (700, 700)).copy()
np.zeros_like(v, shape=(700, 700)); np.full((700, 700), v); np.linspace(v, v + 1, 700); np.cov(v[:, None] * [1, 2]); np.triu(v); np.eye(700)
v[k[:, None] * 0 + k]; v[None][k * 0]; np.take(v[None], k * 0, 0); (v[:, None] + v[:3])[np.ix_(k, k % 3)]; np.mgrid[:700, :700][0]; np.r_[:490000]
np.fromfunction(np.add, (700, 700)); np.indices((500, 500))[1]; np.bincount(k * 700); np.isclose(v[:, None], v) * 1.0
np.outer(v.tolist(), p); np.multiply(p[:, None], p); np.tile([1.0, 2.0], 250000)
""".strip().replace("\n", ";").split(";")  # fmt: skip


@pytest.mark.host_only
@pytest.mark.parametrize("line", GROWN, ids=lambda line: line.strip()[:30])
def test_a_large_result_of_small_operands_is_spread_and_never_whole(line):
    def evaluated(namespace):
        names = {
            "np": namespace,
            "v": namespace.arange(700.0),
            "k": namespace.arange(700),
            "p": np.ones(700),
        }
        return eval(line.strip(), names)

    expected = evaluated(np)
    HOST.pool.clear()
    tracemalloc.start()
    with no_gather():
        found = evaluated(anp)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert is_sharded(found) and 0 < found.local.size < 1.1 * expected.size / SIZE
    assert_same(found, expected)
    shares = 6 if "fft" in line or "ix_" in line else 3.5  # with their buffers and temporaries
    assert peak < shares * expected.nbytes / SIZE + 2**20


ROUND = [32, 40, 50, 64, 80, 100, 128, 200, 250, 256, 360, 500, 512, 720, 1000, 1024, 2048, 10000]


@pytest.mark.parametrize("ranks", [3, 64, 1000])
def test_shapes_that_differ_by_a_few_cells_are_split_alike(ranks):
    def axes(rows, columns):
        array = anp.empty((rows, columns, 9))
        return array.mesh.shape, array.placements

    with Mesh.virtual(ranks):
        for rows, columns in itertools.product(ROUND, repeat=2):
            found = {
                axes(rows + i, columns + j) for i, j in [(0, 0), (1, 0), (0, 1), (3, -2), (-2, 3)]
            }
            assert len(found) == 1, (rows, columns)


@pytest.mark.parametrize(
    ("ranks", "shape"),
    [
        (8, (3, 10, 10, 10, 10)),
        (512, (256, 1024)),
        (512, (64, 64, 64)),
        (4096, (500, 500)),
        (16, (2,) * 20),
        (1000, (30, 30, 30, 30)),
    ],
)
def test_an_array_with_enough_elements_uses_every_rank(ranks, shape):
    with Mesh.virtual(ranks):
        x = anp.zeros(shape)
        for array in (
            x,
            x + anp.ones(shape[-1]),
            anp.ones(shape[0]).reshape(-1, *[1] * (x.ndim - 1)) * x,
        ):
            assert len({box.rank for box in array.boxes}) == ranks


@pytest.mark.skipif(SIZE != 4, reason="it needs a rank count with factors")
def test_short_axes_fold_the_mesh():
    expected = sample((2,) * 16)
    x = anp.array(expected)
    assert x.mesh.shape == (2, 2) and x.local.size == expected.size // 4
    assert_same(
        (x * anp.arange(2)).sum((0, 5)) + anp.ones((2,) * 14),
        (expected * np.arange(2)).sum((0, 5)) + 1,
    )


def test_the_two_kinds_mix_at_no_cost():
    plain = sample((300, 200))
    auto, explicit = anp.array(plain), mpa.array(plain)
    assert auto.mesh is explicit.mesh and auto.layout == explicit.layout
    with calls():
        results = (
            auto + explicit,
            explicit + auto,
            np.add(explicit, auto),
            mpa.add(explicit, auto, layout=auto.layout),
        )
        explicit += auto
        converted = anp.asarray(explicit)
    assert_same(results, (2 * plain,) * 4)
    assert_same(converted, 2 * plain)
    assert isinstance(explicit.sum(), mpa.DistArray) and anp.shares_memory(converted, explicit)
    with pytest.raises(TypeError, match="no rank has all"):
        np.asarray(explicit)
    with pytest.raises(TypeError, match="no rank has all"):
        anp.packbits(explicit > 0)


def test_the_explicit_tools_keep_an_array_automatic():
    plain = sample((300, 200))
    x = anp.array(plain)
    table = anp.array([2.0], device="cpu")
    assert_same(mpa.fuse(lambda a: anp.sin(a) * table + anp.zeros_like(a))(x), np.sin(plain) * 2)
    assert_same(mpa.Halo(x, 1).array, plain)
    assert_same(mpa.blockwise(lambda p: p + 1, "ij->ij", x), plain + 1)
    assert_same(mpa.random.default_rng(0).normal(x, 0), plain)
    mpa.testing.assert_array_equal(x, plain)
    report = mpa.explain(lambda a: (a[1:] - a[:-1]).sum(0), x)
    assert [layout.placements for layout in report.outputs] == [(Replicate(),)]


def test_explain_changes_no_small_array():
    small, rng = anp.zeros(3), anp.random.default_rng(0)
    for change in (
        lambda: small.__setitem__(0, 1),
        lambda: small.__iadd__(1),
        lambda: small.fill(2),
    ):
        with pytest.raises(TypeError, match="dry run cannot change"):
            mpa.explain(change)
    mpa.explain(lambda: rng.random(5))
    assert not small.any() and rng.random() == np.random.default_rng(0).random()


def test_creators_take_a_layout():
    columns = Layout(Mesh(), [Shard(1)])
    makers = [
        lambda **where: anp.zeros((4, 6), **where),
        lambda **where: anp.asarray(np.ones((4, 6)), **where),
        lambda **where: anp.random.default_rng(0).normal(size=(4, 6), **where),
        lambda **where: anp.loadtxt(["1 2 3", "4 5 6"], **where),
        lambda **where: anp.fromfunction(lambda i, j: j, (4, 6), **where),
        lambda **where: anp.add(anp.ones((4, 6)), 1, **where),
    ]
    for make in makers:
        x = make(layout=columns)
        assert x.placements == (Shard(1),) and x._automatic
        check(x, make().to_numpy())
    assert anp.zeros((4, 6)).redistribute(columns).placements == (Shard(1),)
    with grid() as mesh:
        assert anp.zeros((200, 200)).placements == (Shard(0), Shard(1)) and anp.ones(2).mesh is mesh


def test_a_mesh_of_some_ranks():
    with Mesh(ranks=[SIZE - 1]) as mesh:
        x = anp.arange(5.0) * anp.ones((10**4, 1))
    total = x.sum()
    assert total == 10**5 if mesh.is_member else not total.has_values


def test_fromfunction_may_reduce_and_index():
    def field(i, j):
        return (i - i.mean()) / j.max() + j[::-1, ::-1]

    with no_gather():
        x = anp.fromfunction(field, (300, 200))
    assert is_sharded(x)
    assert_same(x, np.fromfunction(field, (300, 200)))


def test_libraries_get_a_read_only_gather():
    plain = sample((300, 200))
    x = anp.array(plain)
    whole = np.asarray(x)
    assert np.array_equal(whole, plain) and not whole.flags.writeable
    assert np.array(x).flags.writeable and np.asarray(x.T).flags.f_contiguous
    assert x.tolist() == plain.tolist() and x.tobytes() == plain.tobytes()
    assert np.array_equal(pickle.loads(pickle.dumps(x)), plain)
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(x, copy=False)
    with calls():
        assert_same(copy.deepcopy(x).shape, plain.shape)
        assert repr(x) == str(x) and "shape=(300, 200)" in repr(x)


@pytest.mark.parametrize("limit", [0, 300 * 200 * 8 - 1])
def test_a_gather_past_the_limit_is_refused_at_once(limit):
    x = anp.ones((300, 200))
    with limits(gather=limit), calls():
        for gather in (
            np.asarray,
            pickle.dumps,
            mpa.DistArray.tolist,
            anp.array2string,
            np.ma.array,
        ):
            with pytest.raises(
                TypeError, match=r"468\.8 KiB.*MPIARRAY_GATHER_MIB.*to_numpy\(root=0\)"
            ):
                gather(x)
        assert np.asarray(anp.ones(3)).sum() == 3
    with limits(gather=limit):
        assert x.to_numpy().shape == (300, 200)  # which was asked for


def test_a_large_gather_is_noted_once_for_each_line(capsys):
    large, medium = anp.ones(2**17 + 1), anp.ones(2**17)
    for _ in range(3):
        np.asarray(large), np.asarray(medium)
    np.asarray(medium)
    notes = [line for line in capsys.readouterr().err.splitlines() if "gathers" in line]
    assert len(notes) == (RANK == 0 and SIZE > 1)
    assert all("test_automatic.py:" in line and "1.0 MiB" in line for line in notes)


WITHOUT_A_DISTRIBUTED_FORM = """
np.packbits(a > 0); np.polymul(a[0], a[1]); np.subtract.accumulate(a); np.subtract.reduceat(a, [0, 2]); np.polyfit(a[:, 0], a[:, 1], 1, cov=True)
np.vectorize(np.dot, signature="(n),(n)->()")(a, a); a[:, 0].copy().astype("f4").view("f8").shape; np.datetime_as_string(a.astype(int).astype("M8[D]")).astype("M8")
np.subtract.accumulate(a, out=a); np.lib.stride_tricks.as_strided(a, (3,), (16,)); np.bmat([[a, a]]).sum(); np.frompyfunc(abs, 1, 1)(a).astype(float).tolist()
np.array([a, a[0]], dtype=object)[1].tolist(); a.astype(object)[0].tolist(); (a * np.ma.masked_less(a, 0)).sum(); (a[:, :6] * np.matrix(a[:, :6])).tolist()
np.polynomial.Polynomial([1, 2])(a).tolist(); np.array2string(a); list(np.ndenumerate(a))[9]; np.emath.sqrt(a).tolist(); np.sum(__import__("collections").deque(a))
""".strip().replace("\n", ";").split(";")  # fmt: skip


@pytest.mark.host_only
@pytest.mark.parametrize("small", SMALL)
@pytest.mark.parametrize("line", WITHOUT_A_DISTRIBUTED_FORM, ids=lambda line: line.strip()[:30])
def test_anything_else_is_numpys_through_a_gather(line, small):
    plain = sample((6, 7))
    with limits(small=small), warnings.catch_warnings(action="ignore"):
        a = anp.array(plain)
        found, expected = (
            eval(line.strip(), {"np": m, "a": x}) for m, x in ((anp, a), (np, plain))
        )
        assert_same((found, a), (expected, plain))


@pytest.mark.host_only
def test_a_plain_array_takes_a_sharded_result():
    plain, x = np.ones(10**5), anp.arange(1e5)
    alias = plain
    plain += x
    assert plain is alias and plain[-1] == 10**5


def test_a_write_to_a_gathered_view_is_refused():
    x = anp.zeros(10**5)
    with pytest.raises(ValueError, match="read-only"):
        anp.lib.stride_tricks.as_strided(x, (10,), (16,))[0] = 1
    with pytest.raises(TypeError, match="pass a copy"):
        anp.lib.stride_tricks.as_strided(x[::2], (10,), (8,))


@pytest.mark.parametrize("size", [12, 120000])
def test_changing_the_shape_in_place(size):
    x, expected = anp.arange(size), np.arange(size)
    x.shape = expected.shape = (3, -1)
    assert_same(x, expected)
    for shape in [(2, 5), (400, 300)]:
        x.resize(shape)
        expected.resize(shape, refcheck=False)
        assert_same(x, expected)
        assert is_sharded(x) == (shape[0] > 2)


@pytest.mark.host_only
def test_a_record_of_a_sharded_array_is_read_only():
    particles = anp.zeros(10**4, "f8,f8")
    with pytest.raises(ValueError, match="read-only"):
        particles[5]["f0"] = 3
    particles["f0"][5] = 3
    assert particles[5]["f0"] == 3


def test_windows_of_a_small_array_give_a_sharded_result():
    assert is_sharded(anp.lib.stride_tricks.sliding_window_view(anp.arange(800.0), 400) * 2)
