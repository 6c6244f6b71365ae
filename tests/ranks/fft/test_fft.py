import inspect

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray import Layout, Mesh, Replicate, Shard
from mpiarray._src.algorithms.fourier import four_step
from mpiarray._src.devices.cuda import Cuda
from mpiarray._src.devices.host import Host
from mpiarray._src.rules import fourier
from tests.matrix import ALL, BOXED, CORE, grid, layout, sample, spread
from tests.oracle import SIZE, calls, check, total_bytes

ONE_AXIS = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
SEVERAL_AXES = [name + suffix for suffix in "2n" for name in ONE_AXIS[:4]]
ALLTOALL = "Alltoallv"


def signal(name, shape):
    return sample(shape, float if name.startswith(("rfft", "ihfft")) else complex)


def assert_close(actual, expected, ulps=20):
    """A transform's rounding errors are relative to its largest term."""
    values = actual.to_numpy()
    assert (values.shape, values.dtype) == (expected.shape, expected.dtype)
    bound = ulps * np.finfo(expected.dtype).eps * abs(expected).max(initial=0)
    assert abs(values - expected).max(initial=0) <= bound
    check(actual, values, gather=False)


def same(name, a, x, *args, **kwargs):
    result = getattr(np.fft, name)(x, *args, **kwargs)
    assert_close(result, getattr(np.fft, name)(a, *args, **kwargs))
    return result


@pytest.fixture
def never_gathered(monkeypatch):
    """Let small arrays take the ways of large ones."""
    monkeypatch.setattr(fourier, "MAX_GATHERED", 0)
    fourier.fourier_stages.cache_clear()
    yield
    fourier.fourier_stages.cache_clear()


def test_the_names_and_parameters_are_numpys():
    scipys = {"dct", "dctn", "dst", "dstn", "idct", "idctn", "idst", "idstn"}
    assert set(mpa.fft.__all__) == set(np.fft.__all__) | scipys
    for name in np.fft.__all__:
        ours, numpys = (inspect.signature(getattr(m, name)).parameters for m in (mpa.fft, np.fft))
        positional = [p for p in ours.values() if p.kind is not p.KEYWORD_ONLY]
        assert [(p.name, p.default) for p in positional] == [
            (p.name, p.default) for p in numpys.values()
        ]
    assert type(mpa.fft.rfft(np.ones(4))) is np.ndarray


@pytest.mark.parametrize("kind", ALL + BOXED)
def test_every_layout(kind):
    for name in ("fftn", "rfftn", "irfftn"):
        a = signal(name, (5, 3, 6))
        x = spread(a, kind)
        same(name, a, x)
    check(x, a, gather=False)


@pytest.mark.parametrize("name", ONE_AXIS)
def test_lengths_and_norms_along_one_axis(name):
    a = signal(name, (7, 6))
    x = spread(a, "grid")
    for arguments in [(), (4, 0, "ortho"), (15, 0, "forward"), (1, 1, "backward")]:
        same(name, a, x, *arguments)
    check(x, a, gather=False)


@pytest.mark.parametrize("name", SEVERAL_AXES)
def test_lengths_and_repeated_axes(name):
    a = signal(name, (6, 5, 4))
    x = spread(a, "grid")
    same(name, a, x)
    same(name, a, x, (3, 9), (2, 0), "ortho")
    same(name, a, x, (8, -1, 5), (0, 1, 0), "forward")
    same(name, a, x, axes=(2, 2))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(("s", "axes"), [((3, 4), None), ((None, 4), (0, 1))])
def test_deprecated_lengths_work_and_warn(s, axes):
    a = sample((5, 6))
    x = spread(a, "rows")
    with pytest.warns(DeprecationWarning, match="NumPy 2.0") as caught:
        result = mpa.fft.fftn(x, s, axes)
    assert caught[0].filename == __file__
    assert_close(result, np.fft.fftn(a, s, axes))


HOST_DTYPES = [pytest.param(code, marks=pytest.mark.host_only) for code in ("g", ">f8")]


@pytest.mark.parametrize("dtype", ["?", "i1", "f2", "f4", "c8", *HOST_DTYPES])
def test_dtypes(dtype, never_gathered):
    for shape in [(4, 6), (36,), (37,)]:
        a = sample(shape, dtype)
        x = spread(a, "rows")
        same("fftn", a, x)
        same("hfft", a, x)


@pytest.mark.parametrize("kind", ["rows", "grid"])
def test_arrays_without_elements(kind):
    a = np.zeros((0, 5))
    x = spread(a, kind)
    with calls():
        results = mpa.fft.rfft(x), mpa.fft.fft(x, 3, 0), mpa.fft.fft2(x, axes=())
    check(results, (np.fft.rfft(a), np.fft.fft(a, 3, 0), a))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("fft", {"n": 0}),
        ("fft", {"n": 2.5}),
        ("fft", {"axis": 2}),
        ("fft", {"norm": "unit"}),
        ("rfft", {}),
        ("irfft", {"axis": 1}),
        ("fftn", {"s": (2,), "axes": (0, 1)}),
        ("fftn", {"axes": 0}),
        ("irfftn", {"axes": ()}),
        ("fftshift", {"axes": 2}),
    ],
)
def test_numpys_errors_come_before_any_message(name, options):
    a = sample((4, 1), complex)
    x = spread(a, "partial")
    with pytest.raises((TypeError, ValueError, IndexError)) as expected:
        getattr(np.fft, name)(a, **options)
    with calls(), pytest.raises(expected.type):
        getattr(mpa.fft, name)(x, **options)


def test_out_and_layout():
    a = sample((6, 8), complex)
    x, expected = spread(a, "rows"), np.fft.fft2(a)
    for kind in ("rows", "columns", "partial", "cyclic"):
        result = mpa.fft.fft2(x, layout=layout(kind, a.shape))
        assert result.layout == layout(kind, a.shape).bind(a.shape)
        assert np.allclose(result.to_numpy(), expected)
    for out, error in [(x.real, TypeError), (x[1:], ValueError), (a, TypeError)]:
        with calls(), pytest.raises(error):
            mpa.fft.fft2(x, out=out)
    assert np.fft.fft2(x, out=x) is x
    assert_close(x, expected)


def test_whole_axes_need_no_communication():
    x = spread(sample((5, 4, 6)), "uneven")
    with calls():
        assert mpa.fft.rfft2(x).placements == x.placements


@pytest.mark.parametrize("name", ["fftn", "rfftn"])
@pytest.mark.parametrize(
    "axes",
    [(0,), (1,), (2,), (0, 1), (1, 2), (2, 0)],
    ids=lambda axes: "".join(map(str, axes)),
)
def test_one_transpose_for_each_mesh_axis_and_the_inverse_comes_back(name, axes):
    mesh, a = Mesh((-1,) * len(axes)), signal(name, (12, 12, 22))
    x = mpa.asarray(a, layout=Layout(mesh, [Shard(axis) for axis in axes]))
    transposes = [ALLTOALL for length in mesh.shape if length > 1]
    with calls(*transposes):
        spectrum = getattr(mpa.fft, name)(x)
    assert spectrum.placements == tuple(Shard((axis + 1) % 3) for axis in axes)
    with calls(*transposes):
        back = getattr(mpa.fft, "i" + name)(spectrum)
    assert back.layout == x.layout
    assert_close(spectrum, getattr(np.fft, name)(a))
    assert_close(back, a)


def test_with_no_whole_axis_the_mesh_axes_nest():
    assert mpa.fft.fft2(spread(sample((8, 8)), "grid")).placements == (Shard(1), Shard(1))


def test_each_transpose_of_a_pencil_stays_within_one_mesh_axis():
    x = mpa.ones((12, 12, 22), layout=Layout(grid(), [Shard(0), Shard(1)]))
    with mpa.record() as log:
        spectrum = mpa.fft.rfftn(x)
    assert total_bytes(log) == sum(spectrum.nbytes * (n - 1) // n for n in grid().shape)


@pytest.mark.parametrize("kind", [*CORE, "nested-yx"])
@pytest.mark.parametrize("n", [60, 61])
def test_an_axis_that_stays_sharded(kind, n, never_gathered):
    a = sample((n,))
    x = spread(a, kind)
    same("ifft", a, x, norm="ortho")
    same("rfft", a, x, 2 * n - 3, norm="forward")
    same("irfft", a + 1j, x + 1j, n)


@pytest.mark.parametrize("kind", ["rows", "grid"])
@pytest.mark.parametrize("shape", [(48, 1), (47, 2), (2, 50, 1)])
def test_short_batches(kind, shape, never_gathered):
    a = sample(shape)
    x = spread(a, kind)
    same("irfftn", np.fft.rfftn(a), same("rfftn", a, x), shape, range(len(shape)))


@pytest.mark.parametrize(("name", "passes"), [("fft", 3), ("rfft", 2)])
def test_a_long_line_takes_three_exchanges(name, passes):
    a = signal(name, (144**2,))
    x = spread(a, "rows")
    with calls(*[ALLTOALL] * 3) as log:
        result = getattr(mpa.fft, name)(x)
    assert total_bytes(log) == pytest.approx(passes * 16 * a.size * (1 - 1 / SIZE), rel=0.02)
    assert result.placements == (Shard(0),)
    assert_close(result, getattr(np.fft, name)(a), ulps=8)


def test_a_prime_length_takes_five():
    a = sample((10007,), complex)
    x = spread(a, "rows")
    with calls(*[ALLTOALL] * 5):
        result = mpa.fft.fft(x)
    assert_close(result, np.fft.fft(a), ulps=8)


def test_the_chirp_is_exact_where_a_square_overflows():
    index, modulus = 2**40 - 3, 2**41 - 2
    assert four_step._squared(np.array([index]), modulus)[0] == index**2 % modulus


def test_a_short_batch_that_feeds_the_ranks_goes_there_and_back():
    a = sample((500, 12))
    x = spread(a, "rows")
    with calls(ALLTOALL, ALLTOALL):
        result = mpa.fft.rfft(x, axis=0)
    assert result.placements == (Shard(0),)
    assert_close(result, np.fft.rfft(a, axis=0))


@pytest.mark.parametrize("shape", [(2**24,), (2**22, 3), (2**20 + 7, 100)])
def test_no_rank_of_a_large_job_sends_much_more_than_its_share(shape):
    x = mpa.empty(shape, complex, layout=Layout(Mesh.virtual((256,)), [Shard(0)]), device="meta")
    plan = mpa.explain(mpa.fft.fft, x, axis=0)
    assert plan.outputs == (x.layout,)
    assert {event.routine for event in plan.events} == {ALLTOALL}
    assert max(event.bytes for event in plan.events) < 3 * x.nbytes / 256


@pytest.mark.parametrize("shape", [(6, 5, 8), (40,), (5000,), (5003,)])
def test_a_dry_run_predicts_the_real_one(shape):
    def round_trip(x):
        return mpa.fft.irfftn(mpa.fft.rfftn(x), shape, range(len(shape)))

    x = spread(sample(shape), "grid")
    with mpa.record() as log:
        result = round_trip(x)
    plan = mpa.explain(round_trip, x)
    assert plan.outputs == (result.layout,)
    assert [(e.routine, e.bytes) for e in plan.events] == [(e.routine, e.bytes) for e in log.events]


@pytest.mark.parametrize("name", ["fftfreq", "rfftfreq"])
def test_frequencies(name):
    ours, numpys = getattr(mpa.fft, name), getattr(np.fft, name)
    for n, kind in [(1, "rows"), (8, "partial"), (9, "cyclic"), (10, "nested")]:
        with calls():
            result = ours(n, 0.3, layout=layout(kind, (n,)))
        check(result, numpys(n, 0.3))
    check(ours(7, dtype=np.float32), numpys(7).astype(np.float32))
    assert ours(7, device="meta", layout=Layout(Mesh(), [Replicate()])).device == "meta"
    for error, n, dtype in [
        (ValueError, 2.0, None),
        (ZeroDivisionError, 0, None),
        (ValueError, 2, int),
    ]:
        with pytest.raises(error):
            ours(n, dtype=dtype)


@pytest.mark.parametrize("name", ["fftshift", "ifftshift"])
@pytest.mark.parametrize("axes", [None, -1, (0, 0), ()])
def test_shifts(name, axes):
    a = sample((5, 6), int)
    check(getattr(np.fft, name)(spread(a, "grid"), axes), getattr(np.fft, name)(a, axes))


@pytest.mark.parametrize("name", SEVERAL_AXES)
@pytest.mark.parametrize("kind", ["rows", "uneven", "grid"])
def test_large_blocks_go_slab_by_slab(name, kind, monkeypatch):
    for device in (Host, Cuda):
        monkeypatch.setattr(device, "piece_sizes", (70, 70))
    a = signal(name, (13, 5, 6))
    same(name, a, spread(a, kind), norm="ortho")
    same(name, a, spread(a, kind), (4, 6), (1, 2))
    single = a.astype(np.complex64 if a.dtype.kind == "c" else np.float32)
    same(name, single, spread(single, kind))
