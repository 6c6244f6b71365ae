"""An array, its views, and the copies that stand for NumPy's views."""

import gc
import warnings
import weakref

import numpy as np
import pytest

import mpiarray as mpa
import mpiarray.numpy as anp
from mpiarray._src.automatic.operands import mapped
from mpiarray._src.dispatch.operation import interceptors

from ... import catalogue
from ...automatic import assert_same, is_sharded, limits
from ...matrix import BOXED, layout, pair, sample
from ...oracle import RANK, WORLD, calls, check, on_host
from .. import test_numpy_functions as composed
from ..automatic.test_automatic import function_of

LACKS = "lacks the write at test_storage.py"
OTHERS = {
    "products": lambda a, b: (a @ b, np.einsum("ij,jk", a, b), np.kron(a[0], b[0])),
    "product to out": lambda a, b: np.matmul(b, b, out=a),
    "solve": lambda a, b: (np.linalg.solve(a, b), np.linalg.inv(b), np.linalg.det(a)),
    "cholesky": lambda a, b: (np.linalg.cholesky(a), abs(np.linalg.qr(b).R)),
    "spectra": lambda a, b: (np.linalg.eigvalsh(a), np.linalg.svd(b, compute_uv=False)),
    "fft": lambda a, b: (np.fft.fft2(a), np.fft.rfft(b, axis=0)),
    "sort in place": lambda a, b: (a.sort(0), b.fill(2))[0],
    "fuse": lambda a, b: mpa.fuse(lambda p, q: p * q + 1)(a, b, out=b),
    "vectorize": lambda a, b: mpa.vectorize(max)(a, b),
}


@pytest.fixture
def sharded():
    with limits(small=0, gather=0):
        yield


def slicing(rng, shape):
    def entry(length):
        start, stop = sorted(rng.integers(0, length + 1, 2))
        choices = [slice(None)] * 3 + [slice(start, stop + 1), slice(None, None, 2)]
        return rng.choice([*choices, slice(None, None, -1), int(start % max(length, 1))])

    return (*(entry(length) if length else slice(None) for length in shape), ...)


def factors(rng, size):
    shape = []
    for _ in range(rng.integers(3)):
        shape.append(int(rng.choice([n for n in range(1, size + 1) if size % n == 0] or [1])))
        size //= shape[-1]
    return (*shape, size)


def _contiguous(x):
    return (np if isinstance(x, np.ndarray) else anp).ascontiguousarray(x)


def derivation(rng, a):
    """A step that NumPy may answer with a view."""
    key, shape, order = slicing(rng, a.shape), factors(rng, a.size), rng.choice(list("CCF"))
    axes = tuple(rng.permutation(a.ndim).tolist())
    steps = [lambda x: x[key], lambda x: x.reshape(shape, order=order)] * 3
    steps += [lambda x: x.transpose(axes), lambda x: x.ravel(order), lambda x: x[None]]
    steps += [lambda x: x.ravel("K") if min(a.strides, default=1) > 0 else x[...], _contiguous]
    if a.ndim > 1:
        steps += [lambda x: x.diagonal(), lambda x: np.broadcast_to(x, (2, *x.shape))]
    if a.dtype.kind == "c":
        steps += [lambda x: x.real, lambda x: x.imag]
    return steps[rng.integers(len(steps))]


def change(rng, a):
    key, value = slicing(rng, a.shape), int(rng.integers(1, 100))
    positions = rng.permutation(a.size)[:3]
    steps = [
        lambda x: x.__setitem__(key, value),
        lambda x: x.__iadd__(value),
        lambda x: np.multiply(x[key], -1, out=x[key]),
        lambda x: x.__setitem__(x.real % 3 == 0, value),
        lambda x: x.put(positions, value),
    ]
    return steps[rng.integers(len(steps))]


@pytest.mark.parametrize("small", [0, 64])
@pytest.mark.parametrize("seed", range(40))
def test_chains_of_views_and_writes_agree_with_numpy(seed, small):
    rng = np.random.default_rng(seed)
    plain = np.arange(72.0).reshape(factors(rng, 72)) * (1 + 1j if seed % 4 == 0 else 1)
    with limits(small=small, gather=0):
        live, garbage = [(plain, anp.array(plain))], []
        assert is_sharded(live[0][1])
        for _ in range(30):
            expected, found = live[rng.integers(len(live))]
            action = rng.choice(["derive", "change", "drop", "read"], p=[0.45, 0.3, 0.1, 0.15])
            if action == "derive" and expected.size <= 300:
                step = derivation(rng, expected)
                live.append((step(expected), step(found)))
            elif action == "change" and expected.flags.writeable and expected.size:
                step = change(rng, expected)
                step(expected), step(found)
            elif action == "drop" and len(live) > 1:
                dropped = live.pop(rng.integers(len(live)))
                garbage.append(dropped if RANK == 0 else None)  # as if it were not yet collected
                del dropped
            else:
                np.testing.assert_array_equal(found.to_numpy(), expected, strict=True)
        for expected, found in live:
            np.testing.assert_array_equal(found.to_numpy(), expected, strict=True)
            check(found, expected, gather=False)
            assert found.flags.writeable == expected.flags.writeable
            assert np.shares_memory(found, live[0][1]) == np.shares_memory(expected, live[0][0])


def on_stale_operands(ours, numpys, plain):
    """No operation reads a stale mirror, or writes to one without its base learning of it."""
    bases = [anp.zeros(2 * array.size, array.dtype) for array in plain]
    mirrors = [base.reshape(*a.shape, 2)[..., 0] for base, a in zip(bases, plain, strict=True)]
    for base, mirror, array in zip(bases, mirrors, plain, strict=True):
        base[::2] = array.ravel()
        assert mirror._storage.mirror.missed
    with warnings.catch_warnings(action="ignore"):
        found, expected = ours(*mirrors), numpys(*plain)
    for result, wanted in zip(*map(catalogue.arrays_in, (found, expected)), strict=True):
        assert_same(mapped(mpa.DistArray.copy, result), wanted)
    for base, array in zip(bases, plain, strict=True):
        check(base[::2].copy(), array.ravel(), rounding=True, gather=False)


@pytest.mark.parametrize("line", composed.STATIC + composed.DYNAMIC, ids=composed.short)
def test_functions_bring_their_operands_up_to_date(line, sharded):
    on_stale_operands(function_of(line, anp), function_of(line, np), composed.operands())


@pytest.mark.parametrize("name", [*catalogue.STATIC, *catalogue.DYNAMIC])
def test_each_kind_of_operation_does(name, sharded):
    function = (catalogue.STATIC | catalogue.DYNAMIC)[name]
    on_stale_operands(function, function, [sample(catalogue.SHAPE, seed=seed) for seed in (1, 2)])


@pytest.mark.parametrize("name", OTHERS)
def test_the_other_chapters_do(name, sharded):
    square = sample((6, 6)) + 20 * np.eye(6)
    on_stale_operands(OTHERS[name], OTHERS[name], [square @ square.T / 400, square / 20])


@pytest.mark.host_only
def test_files_and_extensions_do(sharded, folder):
    def use(a, b, c, d, e):
        anp.save(folder / "a", a), anp.savez(folder / "b", out=b), c.tofile(folder / "c")
        with d.window() as window:
            read = anp.array(window.get())
        stored = anp.load(folder / "a.npy"), anp.load(folder / "b.npz", dataset="out")
        return *stored, anp.fromfile(folder / "c"), read, mpa.Halo(e, 1).array

    on_stale_operands(use, lambda *arrays: arrays, [sample(6, seed=seed) for seed in range(5)])


def test_writes_through_a_reshape_reach_the_base(sharded):
    x = anp.zeros(30)
    p = x.reshape(-1, 3)
    p += 1
    assert x.sum() == 30
    a = anp.zeros((3, 40))
    a.ravel()[::7] = 1
    assert a.sum() == 18 and a[0, 7] == 1


@pytest.mark.parametrize("kind", ["columns", "grid", *BOXED])
def test_mirrors_follow_in_every_layout(kind, sharded):
    plain = np.arange(36.0).reshape(6, 6)
    x = anp.array(plain, layout=layout(kind, plain.shape))
    views = [(view(plain), view(x)) for view in (np.ravel, np.diagonal, lambda a: a.reshape(4, 9))]
    for array in (plain, x):
        array[1:4] *= -1
    for array in views[2]:
        array[:, 2:7] += 100
    for expected, found in [(plain, x), *views]:
        check(found + 0, expected)


@pytest.mark.host_only
def test_mirrors_of_fields_and_other_dtypes(sharded):
    plain = np.zeros(12, [("a", "i2"), ("b", "f8")])
    x = anp.array(plain)
    for records in (plain, x):
        records["b"].reshape(3, 4)[1] = 2.5
        records.view("u1").reshape(12, 10)[::2, 0] = 7
    assert x.to_numpy().tolist() == plain.tolist()


def test_a_stale_array_is_refreshed_once_and_straight_from_the_last_writer(sharded):
    x = p = anp.zeros(48)
    for rows in (2, 3, 4, 6) * 5:
        p = p.reshape(rows, -1)
        p += 1
    with mpa.record() as first:
        y = x * 1
    with calls():
        y += x
    assert len(first.events) <= 2 and y.sum() == 48 * 40


def test_views_of_a_stale_array_send_nothing_and_a_look_warns(sharded):
    x = anp.zeros(30)
    x.reshape(-1, 3)[5:] = 1
    with calls():
        front, back = x[:15], x[15:]
        assert not on_host(front.local).any()
        with pytest.warns(RuntimeWarning, match=f"{LACKS}.*\n.*in an operation first"):
            back.local  # noqa: B018
    assert back.sum() == 15 and WORLD.allreduce(float(on_host(x.local).sum())) == 15


def test_a_dead_base_costs_nothing(sharded):
    gc.collect()
    x = anp.zeros(30)
    memory, p = weakref.ref(x._share.block), x.reshape(-1, 3)
    del x
    with calls():
        p += 1
    assert memory() is None and not interceptors and p.base is None


def test_a_dead_writer_is_kept_only_while_something_is_stale(sharded):
    x = anp.zeros(30)
    p = x.reshape(-1, 3)
    p += 1
    memory = weakref.ref(p._share.block)
    del p
    was_kept = memory() is not None
    assert was_kept and x.sum() == 30 and memory() is None


def test_only_what_was_written_is_refreshed(sharded):
    x = anp.zeros(90)
    p = x.reshape(-1, 3)
    x.local[...] = 5
    p[0, 0], p[20:, 1] = 1, 2
    assert x.sum() == 1 + 10 * 2 + 79 * 5


def test_two_outputs_in_one_base(sharded):
    x = anp.zeros(30)
    p = x.reshape(-1, 3)
    for _ in range(6):
        x[5] += 1
        np.divmod(anp.full(3, 7.0), 2, out=(x[:3], p[-1]))
    assert x.sum() == p.sum() == 6 + 3 * 3 + 3 * 1


def test_few_dead_writers_are_kept(sharded):
    x = p = anp.zeros(60)
    memories = []
    for step in range(20):
        p = p.reshape((-1, 3) if step % 2 else (-1, 4))
        p[step // 2, step % 2] = 1
        memories.append(weakref.ref(p._share.block))
    assert sum(memory() is not None for memory in memories) <= 5
    check(x + 0, p.to_numpy().ravel())


@pytest.mark.host_only
def test_compiled_code_writes_to_a_base_and_its_mirror(sharded):
    numba = pytest.importorskip("numba")

    @numba.njit
    def write(flat, rows):
        flat[0], rows[1, 1] = 1, 6

    x = anp.zeros(30)
    p = x.reshape(-1, 3)
    with limits(gather=1000), pytest.warns(RuntimeWarning, match="overlap"):
        write(x, p)
    assert x.sum() == p.sum() == 7


@pytest.mark.parametrize(
    "overwrite",
    [np.copyto, lambda x, y: np.cumsum(y, out=x), lambda x, y: np.add(y, 1, out=x)],
)
def test_an_explicit_array_that_is_overwritten_has_lost_nothing(overwrite):
    x = mpa.zeros(30)
    x.reshape(-1, 3)[:] = 1
    overwrite(x, mpa.ones(30))
    assert x.sum() >= 30


@pytest.mark.parametrize(
    "update",
    [
        lambda x: np.add.at(x, [0], 1),
        lambda x: np.negative(0, out=x, where=np.arange(30) < 3),
        lambda x: np.copyto(x, 2, where=np.arange(30) < 3),
        lambda x: x.__iadd__(1),
    ],
)
def test_an_explicit_array_that_is_updated_warns(update):
    x = mpa.zeros(30)
    x.reshape(-1, 3)[:] = 1
    with pytest.warns(RuntimeWarning, match=LACKS):
        update(x), x.sum()


def test_setting_the_shape_keeps_earlier_views(sharded):
    x = anp.zeros(30)
    tail = x[24:]
    x.shape = 10, 3
    x[-1] = 1
    assert tail.sum() == 3 and x.base is None and x[1:].base is x


def test_an_explicit_copy_stays_a_copy_and_its_use_warns():
    x = mpa.zeros(30)
    p = x.reshape(-1, 3)
    p += 1
    with pytest.warns(RuntimeWarning, match=rf"test_storage.py:\d+ uses .*{LACKS}:\d+: p \+= 1"):
        assert x.sum() == 0
    assert x.sum() == 0 and p.sum() == 30
    assert p.base is None and not np.shares_memory(x, p)
    a = mpa.zeros((3, 40))
    a.ravel()[::7] = 1
    with pytest.warns(RuntimeWarning, match=LACKS):
        assert not a.any()


@pytest.mark.parametrize("namespace", [mpa, anp])
def test_windows_across_blocks_warn_when_their_array_has_changed(namespace, sharded):
    x = namespace.zeros(30)
    windows = namespace.lib.stride_tricks.sliding_window_view(x, 3)
    x[20:] = 1
    assert not windows[:18].any()
    with pytest.warns(RuntimeWarning, match=LACKS):
        windows[18].any()


def test_an_explicit_array_warns_only_where_numpy_would_differ():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        x = mpa.zeros(30)
        p, flat = x.reshape(-1, 3), x.reshape(-1, 3).T.ravel()
        flat += 5  # NumPy's is a copy too
        p[:5] = 1
        assert x[15:].sum() == 0 and x[20] == 0 and np.zeros_like(x).sum() == 0
        x[...] = p.ravel()
        assert x.sum() == p.sum() == 15


@pytest.mark.parametrize("kind", ["rows", "replicated", "grid", *BOXED])
def test_base_is_the_owner(kind):
    x = pair(sample((6, 8)), kind)[1].copy()
    assert x.base is None and x.sum().base is None and (x + 1).base is None
    assert all(view.base is x for view in (x[1:], x.T[2], x[None].squeeze(), x.view(np.int64)))
    view, expected = x[2:], x.to_numpy()
    del x
    check(view.base, expected)
    assert view.base is view.base and view.base.base is None


@pytest.mark.parametrize("small", [0, 2**16])
def test_base_of_automatic_arrays(small):
    with limits(small=small):
        x = anp.arange(24.0)
        views = x[1:], x.reshape(4, 6), x.reshape(4, 6).T[1:], anp.flip(x), x.ravel()
        assert all(view.base is x for view in views)
        assert x.flags.owndata and not views[1].flags.owndata
        assert x.base is None and x.copy().base is None and x[[1, 2]].base is None
        assert type(anp.arange(24.0)[1:].base.sum()) is np.float64


def test_views_of_one_base_are_compared_without_communication():
    plain, x = pair(sample((6, 8)), "rows")
    keys = [np.s_[:3], np.s_[3:], np.s_[:, ::2], np.s_[:, 1::2], np.s_[::-2, 3], np.s_[2:2]]
    with calls():
        for first, second in ((a, b) for a in keys for b in keys):
            for test in (np.shares_memory, np.may_share_memory):
                assert test(x[first], x[second]) == test(plain[first], plain[second])
    assert np.shares_memory(x, mpa.from_local(x.local, x.layout))
