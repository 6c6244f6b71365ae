"""Files in every layout and format, held against NumPy's, h5py's and Zarr's own reading."""

import io
import os
import tracemalloc

import numpy as np
import pytest
from mpi4py import MPI

import mpiarray as mpa
from mpiarray import Layout, Mesh, Replicate, Shard
from mpiarray._src.io import rounds
from tests import matrix
from tests.matrix import sample, spread
from tests.oracle import RANK, SIZE, WORLD, check, total_bytes

RECORD = np.dtype([("a", ">i2"), ("b", "f8", (2,)), ("c", "U3")], align=True)


def once(act):
    """On rank 0, while the others wait."""
    WORLD.Barrier()
    return WORLD.bcast(act() if RANK == 0 else None)


def as_npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(rounds, "SMALLEST_PIECE", 1)
    monkeypatch.setattr(rounds, "LARGEST_PIECE", 100)


@pytest.mark.parametrize("kind", matrix.ALL + matrix.BOXED)
def test_every_layout_is_saved_as_numpy_would(folder, small_pieces, kind):
    a = sample((3, 5, 7))
    mpa.save(folder / "a.npy", spread(a, kind))
    expected = np.asfortranarray(a) if kind == "fortran" else a
    assert (folder / "a.npy").read_bytes() == as_npy(expected)
    assert os.listdir(folder) == ["a.npy"]


@pytest.mark.parametrize("kind", matrix.DIRECT + matrix.BOXED)
def test_every_layout_is_loaded_from_both_orders(folder, small_pieces, kind):
    a = sample((3, 5, 7))
    layout = matrix.layout(kind, a.shape)
    for order in "CF":
        once(lambda order=order: np.save(folder / "a.npy", a.copy(order)))
        x = mpa.load(folder / "a.npy", layout=layout)
        check(x, a)
        assert x.layout == layout.bind(a.shape)


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1,), (1, 1, 9)], ids=str)
@pytest.mark.parametrize("suffix", ["npy", "h5", "zarr"])
def test_small_shapes(folder, shape, suffix):
    a = sample(shape, np.int32)
    mpa.save(folder / f"a.{suffix}", spread(a, "columns"))
    check(mpa.load(folder / f"a.{suffix}"), a)


@pytest.mark.host_only
@pytest.mark.parametrize(
    "dtype",
    ["?", ">f4", ">c16", "M8[ms]", "m8[D]", "S3", "U2", RECORD, [("温度", "f4")], []],
    ids=str,
)
def test_dtypes(folder, small_pieces, dtype):
    a = sample((4, 6), int).astype(dtype) if dtype != [] else np.zeros((4, 6), [])
    mpa.save(folder / "ours.npy", spread(a, "columns"))
    np.testing.assert_array_equal(np.load(folder / "ours.npy"), a, strict=True)
    once(lambda: (folder / "theirs.npy").write_bytes(as_npy(a, (3, 0))))
    np.testing.assert_array_equal(mpa.load(folder / "theirs.npy").to_numpy(), a, strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)], ids=str)
def test_header_versions_and_big_endian_input(folder, version):
    a = sample((5, 4), ">f8")
    once(lambda: (folder / "a.npy").write_bytes(as_npy(a, version)))
    x = mpa.load(folder / "a.npy")
    check(x, a if x.device == "cpu" else a.astype("=f8"))


@pytest.mark.host_only
def test_a_long_header_needs_consent_as_in_numpy(folder):
    a = np.ones(3, [(f"field{n}", "u1") for n in range(3500)])
    mpa.save(folder / "a.npy", a)
    with pytest.raises(ValueError, match="max_header_size"):
        mpa.load(folder / "a.npy")
    assert mpa.load(folder / "a.npy", max_header_size=10**5, device="meta").dtype == a.dtype


@pytest.mark.parametrize(
    "name", ["a b", "温度 é", "ufs:12:30", "100%s", "n" * 250, "\udcff"], ids=len
)
def test_any_path(folder, name):
    a, inner = sample((6, 2)), folder / name
    once(inner.mkdir)
    for suffix in (".npy", ".h5", ".zarr"):
        mpa.save(os.fsencode(inner / (name + suffix)), spread(a, "rows"))
        check(mpa.load(inner / (name + suffix)), a)
    assert len(os.listdir(inner)) == 3


def test_they_stand_in_for_numpys(folder, monkeypatch):
    monkeypatch.chdir(folder)
    a = sample((6, 2))
    np.save("step.1", spread(a, "rows"), allow_pickle=False)
    check(mpa.load("step.1.npy", allow_pickle=True, encoding="latin1"), a)
    with pytest.raises(ValueError, match="read-only"):
        mpa.load("step.1.npy", mmap_mode="r")[0] = 1
    for plain in (a.T, [1, 2], 2.5, spread(a, "rows").sum()):
        mpa.save(file="plain", arr=plain)
        assert (folder / "plain.npy").read_bytes() == as_npy(np.asarray(plain))
    mpa.save("first", np.full(2**15, RANK))
    assert not np.load("first.npy").any()


def test_links_and_permissions_are_kept(folder):
    real, link = folder / "real", folder / "link.npy"
    once(lambda: (real.touch(), real.chmod(0o640), link.symlink_to("real")))
    mpa.save(link, mpa.arange(5))
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert real.read_bytes() == as_npy(np.arange(5))


def data_calls(log):
    routines = (event.routine for event in log.events if event.routine != "allgather")
    if MPI.get_vendor()[0] == "Open MPI":  # whose collective calls hang on a full disk
        return [routine.replace("_at", "_at_all") for routine in routines]
    return list(routines)


@pytest.mark.parametrize("kind", ["rows", "uneven", "reversed", "owner", "replicated"])
def test_runs_of_the_file_are_written_where_they_are(folder, kind):
    x = spread(sample((64, 1024)), kind)
    for view in [x] if kind == "reversed" else [x, x.T]:
        with mpa.record() as log:
            mpa.save(folder / "a.npy", view)
        assert data_calls(log) == ["File_open", "File_write_at_all", "File_sync", "File_close"]
        assert {event.call for event in log.events} == {"save"} and log.bytes_sent < 5000


@pytest.mark.mpi(min_size=2)
def test_columns_move_once_and_are_read_in_one_run(folder):
    x = spread(sample((96, 1020)), "columns")
    mpa.save(folder / "a.npy", x)
    with mpa.record() as log:
        mpa.load(folder / "a.npy", layout=x.layout)
    assert data_calls(log) == ["File_open", "File_read_at_all", "Alltoallv", "File_close"]
    assert 0 < total_bytes(log) - x.nbytes * (SIZE - 1) // SIZE < 20000


@pytest.mark.host_only
@pytest.mark.parametrize("kind", ["rows", "columns", "cyclic"])
def test_buffers_are_far_smaller_than_a_share(folder, monkeypatch, kind):
    monkeypatch.setattr(rounds, "LARGEST_PIECE", 2**16)
    x = mpa.ones((256 * SIZE, 1024), layout=matrix.layout(kind, (2, 2)))[:, ::-1]
    tracemalloc.start()
    mpa.save(folder / "a.npy", x)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < x.nbytes / SIZE / 2


@pytest.mark.parametrize("suffix", ["npy", "h5", "zarr"])
def test_ranks_outside_the_mesh_learn_the_shape(folder, suffix):
    a, path, last = sample((5, 3)), folder / f"a.{suffix}", Mesh(ranks=[SIZE - 1])
    mpa.save(path, mpa.asarray(a, layout=Layout(last, [Shard(1)])))
    x = mpa.load(path, layout=Layout(last, [Shard(0)]))
    assert (x.shape, x.dtype, x.local.size) == (a.shape, a.dtype, a.size * last.is_member)
    check(x.redistribute(Layout(Mesh(), [Replicate()])), a)


def test_without_values_only_a_header_is_read_and_nothing_written(folder):
    mpa.save(folder / "a.npy", x := spread(sample((256, 256)), "columns"))
    with mpa.record() as log:
        meta = mpa.load(folder / "a.npy", device="meta")
        mpa.save(folder / "b.npy", meta)
        wide = mpa.load(folder / "a.npy", layout=Layout(Mesh.virtual(64), [Shard(1)]))
    assert (meta.shape, meta.device, wide.shape, log.events) == (x.shape, "meta", x.shape, [])
    told = mpa.explain(mpa.save, folder / "b.npy", x)
    assert ("Alltoallv" in data_calls(told)) == (SIZE > 1)
    assert os.listdir(folder) == ["a.npy"]
