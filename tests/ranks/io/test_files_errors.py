"""Every failure is raised on all ranks, and leaves the folder as it was."""

import errno
import io
import os
import resource
from contextlib import contextmanager

import h5py
import numpy as np
import pytest

import mpiarray as mpa
from mpiarray import Layout, Mesh, Shard
from mpiarray._src.io import replacing, streaming
from tests.matrix import sample, spread
from tests.oracle import RANK, SIZE, WORLD
from tests.ranks.io.test_files import as_npy, once

NAMES = ["a.npy", "a.h5", "a.zarr"]


def claiming(descr="<f8", shape=(1,)):
    stream = io.BytesIO()
    fields = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, fields)
    return stream.getvalue() + bytes(64)


BAD_NPY = {
    "empty": (b"", "not a .npy file"),
    "foreign": (b"x,y\n1,2\n3,4\n", "not a .npy file"),
    "short-header": (as_npy(np.ones(9))[:40], "truncated"),
    "short-data": (as_npy(np.ones(9))[:-1], "truncated"),
    "pickled": (as_npy(np.array([{}, 1])), "pickled"),
    "version": (b"\x93NUMPY\x09\x00" + bytes(99), "version"),
    "endless-header": (b"\x93NUMPY\x02\x00\xff\xff\xff\xff" + b" " * 50000, "max_header_size"),
    "no-literal": (b"\x93NUMPY\x01\x00\x04\x00{'a(", "damaged"),
    "dtype": (claiming("<q9"), "dtype"),
    "negative": (claiming(shape=(-2, -2)), "impossible shape"),
    "overflowing": (claiming(shape=(0, 2**70)), "impossible shape"),
    "axes": (claiming(shape=(1,) * 99), "impossible shape"),
    "huge": (claiming(shape=(10**15,)), "truncated"),
}


@contextmanager
def unchanged(folder):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}

    before = once(contents)
    yield
    assert once(contents) == before


@contextmanager
def files_limited_to(nbytes):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (nbytes or usual[0], usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


@pytest.mark.parametrize("case", BAD_NPY)
def test_a_bad_npy_file(folder, case):
    content, why = BAD_NPY[case]
    once(lambda: (folder / "a.npy").write_bytes(content))
    with pytest.raises(ValueError, match=rf"a\.npy.*{why}"):
        mpa.load(folder / "a.npy")


@pytest.mark.parametrize("name", NAMES)
def test_a_missing_file_or_folder(folder, name):
    for call in (mpa.load, lambda path: mpa.save(path, mpa.ones(3))):
        with pytest.raises(FileNotFoundError) as caught:
            call(folder / "absent" / name)
        assert caught.value.filename == str(folder / "absent" / name)


@pytest.mark.parametrize("name", NAMES)
def test_someone_elses_folder_is_not_replaced(folder, name):
    once(lambda: ((folder / name).mkdir(), (folder / name / "thesis").write_text("precious")))
    for call in (mpa.load, lambda path: mpa.save(path, mpa.ones(3))):
        with unchanged(folder), pytest.raises((IsADirectoryError, ValueError), match=name):
            call(folder / name)


def test_damaged_hdf5(folder):
    path = folder / "a.h5"

    def spoil_a_chunk():
        with h5py.File(path, "w") as file:
            dataset = file.create_dataset("u", data=np.ones(64), chunks=(8,), compression="gzip")
            dataset.id.write_direct_chunk((56,), b"not deflated")

    once(spoil_a_chunk)
    with pytest.raises(ValueError, match=r"a\.h5.* damaged"):
        mpa.load(path)
    once(lambda: os.truncate(path, 900))
    for call in (mpa.load, lambda path: mpa.save(path, [1])):
        with unchanged(folder), pytest.raises(ValueError, match="truncated"):
            call(path)


@pytest.mark.parametrize("victim", ["zarr.json", "c/0"])
def test_damaged_zarr(folder, victim):
    mpa.save(folder / "a.zarr", mpa.arange(99))
    once(lambda: os.truncate(folder / "a.zarr" / victim, 20))
    with pytest.raises(ValueError, match=r"a\.zarr.* damaged"):
        mpa.load(folder / "a.zarr")


def test_ranks_outside_the_mesh_hear_of_damage(folder):
    mpa.save(folder / "a.zarr", mpa.arange(99))
    once(lambda: os.truncate(folder / "a.zarr" / "c/0", 20))
    with pytest.raises(ValueError, match=r"a\.zarr.* damaged"):
        mpa.load(folder / "a.zarr", layout=Layout(Mesh(ranks=[SIZE - 1]), [Shard(0)]))


def no_memory(*args):
    raise MemoryError


@pytest.mark.parametrize("step", ["_on_host", "_room_for"])
def test_one_rank_lacks_the_memory_for_its_piece(folder, monkeypatch, step):
    if RANK == SIZE - 1:
        monkeypatch.setattr(streaming, step, no_memory)
    with pytest.raises(MemoryError):
        mpa.save(folder / "a.npy", mpa.ones(9))
        mpa.load(folder / "a.npy")


@pytest.mark.parametrize("step", ["aligned", "copy_into"])
def test_no_mpi_call_follows_a_failed_exchange(folder, monkeypatch, step):
    """If it failed on one rank alone, the others would never come to that call."""
    checkpoints, x = mpa.Checkpointer(folder), spread(sample((4, 6)), "cyclic")
    with mpa.record() as log, pytest.raises(MemoryError):
        monkeypatch.setattr(streaming, step, lambda *args: no_memory(log.events.clear()))
        checkpoints.save(x=x)
        checkpoints.restore(layout=x.layout)
    assert log.events == []


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("when", ["at once", "on the last rank", "in the last bytes"])
def test_a_full_disk(folder, monkeypatch, name, when):
    dataset = None if name == "a.npy" else "u"
    mpa.save(folder / name, [1], dataset=dataset and "other")
    x = mpa.asarray(np.random.default_rng(0).integers(2**63, size=SIZE * 2**15))
    limit = 2**17 if when != "in the last bytes" or name == "a.zarr" else x.nbytes
    if when != "at once" and name == "a.npy":
        monkeypatch.setattr(replacing, "reserve", lambda path, nbytes: None)
    limited = files_limited_to(limit * (when == "at once" or RANK == SIZE - 1))
    with unchanged(folder), pytest.raises(OSError, match=name), limited:
        mpa.save(folder / name, x, dataset=dataset)


@pytest.mark.host_only
def test_a_full_disk_where_the_ranks_write_out_of_order(folder, monkeypatch):
    """MPICH would then send the data through one rank, in rounds of 16 MiB."""
    monkeypatch.setattr(replacing, "reserve", lambda path, nbytes: None)
    x = mpa.ones(5 * 2**20)[::-1]
    with unchanged(folder), pytest.raises(OSError, match=r"a\.npy"), files_limited_to(2**20):
        mpa.save(folder / "a.npy", x)


@pytest.mark.parametrize("name", NAMES)
def test_a_read_only_folder(folder, name):
    x, is_root = mpa.ones(3), os.geteuid() == 0
    mpa.save(folder / name, x)
    once(lambda: folder.chmod(0o555))
    if is_root:  # whom no mode stops
        os.seteuid(65534)
    try:
        with pytest.raises(PermissionError, match=name) as caught:
            mpa.save(folder / f"new-{name}", x)
    finally:
        if is_root:
            os.seteuid(0)
        once(lambda: folder.chmod(0o700))
    assert caught.value.errno == errno.EACCES and os.listdir(folder) == [name]


def test_bad_arguments(folder):
    x = spread(sample((4, 3)), "rows")
    with pytest.raises(TypeError, match="open file"):
        np.save(io.BytesIO(), x)
    with pytest.raises(ValueError, match="npz archive, which savez writes"):
        mpa.save(folder / "a.npz", x)
    with pytest.raises(ValueError, match="dataset= is for"):
        mpa.save(folder / "a.npy", x, dataset="u")
    with pytest.raises(TypeError, match="Python objects"):
        mpa.save(folder / "a.npy", [{} if RANK == SIZE - 1 else 1])
    with pytest.raises(ValueError, match="mmap_mode"):
        mpa.load(folder / "a.npy", mmap_mode="r+")
    assert not os.listdir(folder)


@pytest.mark.mpi(min_size=2)
def test_ranks_that_disagree(folder):
    with pytest.raises(ValueError, match="same file"):
        mpa.save(folder / f"{WORLD.rank}.npy", mpa.ones(3))
    with pytest.raises(ValueError, match="same on every rank"):
        mpa.save(folder / "a.npy", np.ones(RANK))
    assert not os.listdir(folder)
