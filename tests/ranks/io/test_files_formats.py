"""HDF5, NetCDF-4 and Zarr, held against their own libraries."""

import errno
import fcntl
import os
import sys
import warnings
from contextlib import nullcontext

import h5py
import numpy as np
import pytest
import zarr

import mpiarray as mpa
from mpiarray import Layout, Mesh, Shard
from mpiarray._src.io import replacing
from tests import matrix
from tests.matrix import sample, spread
from tests.oracle import RANK, SIZE, WORLD, check
from tests.ranks.io.test_files import data_calls, once, small_pieces  # noqa: F401

KINDS = ["rows", "grid", "replicated", "partial", "cyclic"]
A = sample((6, 7, 5))


def in_hdf5(path, act):
    def run():
        with h5py.File(path, "a") as file:
            act(file)

    once(run)


def stored(path, name):
    if path.suffix == ".zarr":
        return once(lambda: zarr.open(path, mode="r")[name][...])
    with h5py.File(path) as file:
        return file[name][...]


@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize("kind", KINDS)
def test_each_compressed_chunk_is_decoded_once(folder, monkeypatch, kind):
    path, touched, usual = folder / "a.h5", [], h5py.Dataset.read_direct
    in_hdf5(path, lambda f: f.create_dataset("g/u", data=A, chunks=(2, 3, 5), compression="gzip"))

    def noting(dataset, block, key):
        touched.extend(tuple(s.start for s in part) for part in dataset.iter_chunks(key))
        usual(dataset, block, key)

    monkeypatch.setattr(h5py.Dataset, "read_direct", noting)
    check(mpa.load(path, layout=matrix.layout(kind, A.shape)), A)
    assert sorted(WORLD.allreduce(touched)) == [(i, j, 0) for i in (0, 2, 4) for j in (0, 3, 6)]


@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize("kind", ["columns", "uneven", "boxes"])
def test_each_zarr_shard_has_one_writer(folder, monkeypatch, kind):
    path, written, usual = folder / "a.zarr", [], zarr.storage.LocalStore.set
    options = {"shape": A.shape, "dtype": A.dtype, "chunks": (2, 2, 5), "shards": (4, 4, 5)}
    once(lambda: zarr.create_array(path, **options) and None)

    async def noting(store, key, value):
        written.append(key)
        await usual(store, key, value)

    monkeypatch.setattr(zarr.storage.LocalStore, "set", noting)
    mpa.save(path, spread(A, kind))
    shards = sorted(key for key in WORLD.allreduce(written) if key.startswith("c/"))
    assert shards == ["c/0/0/0", "c/0/1/0", "c/1/0/0", "c/1/1/0"]
    np.testing.assert_array_equal(once(lambda: zarr.open(path)[...]), A)
    check(mpa.load(path, layout=matrix.layout(kind, A.shape)), A)


@pytest.mark.parametrize("name", ["a.h5", "a.zarr"])
def test_saving_a_dataset_keeps_the_others(folder, name):
    path = folder / name
    mpa.save(path, spread(A, "grid"), dataset="fields/deep/u")
    mpa.save(path, spread(A.T, "fortran"))  # the only one
    check(mpa.load(path), A.T)
    mpa.save(path, mpa.arange(3), dataset="/v")
    mpa.save(path, mpa.arange(9.0), dataset="v")
    np.testing.assert_array_equal(stored(path, "fields/deep/u"), A.T, strict=True)
    np.testing.assert_array_equal(stored(path, "v"), np.arange(9.0), strict=True)
    for call in (lambda: mpa.load(path), lambda: mpa.save(path, A)):
        with pytest.raises(ValueError, match="'fields/deep/u', 'v'; name one with dataset="):
            call()
    with pytest.raises(KeyError, match="no dataset 'fields'"):
        mpa.load(path, dataset="fields")
    for dataset, why in (("fields", "is a group"), ("v/w", "cannot hold"), ("../w", "a name")):
        with pytest.raises(ValueError, match=why):
            mpa.save(path, A, dataset=dataset)
    assert os.listdir(folder) == [name]


@pytest.mark.parametrize("name", ["a.h5", "a.zarr"])
def test_meshes_that_save_to_one_file_at_once_take_turns(folder, name):
    own = mpa.full(5, RANK, layout=Layout(Mesh((-1, 1))[1], [Shard(0)]))
    WORLD.Barrier()
    mpa.save(folder / name, own, dataset=f"member{RANK}")
    WORLD.Barrier()
    assert [stored(folder / name, f"member{n}")[0] for n in range(SIZE)] == list(range(SIZE))
    assert os.listdir(folder) == [name]


def test_a_file_system_without_locks(folder, monkeypatch):
    def refuse(descriptor, operation):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", refuse)
    mpa.save(folder / "a.h5", A)
    assert (stored(folder / "a.h5", "data") == A).all() and os.listdir(folder) == ["a.h5"]


@pytest.mark.parametrize("holder", [0, SIZE - 1], ids=["first", "last"])
def test_an_hdf5_file_that_the_program_still_writes_to_is_not_replaced(folder, holder):
    path = folder / "a.h5"
    with h5py.File(path, "w") if holder == RANK else nullcontext() as file:
        with pytest.raises(OSError, match=r"a\.h5"):
            mpa.save(path, A, dataset="u")
        if holder == RANK:
            file["late"] = [3]
    check(mpa.load(path), np.array([3]))


def test_hdf5_keeps_attributes_reuses_space_and_goes_by_mpi_io(folder):
    path, x = folder / "a.h5", mpa.ones(2**15)
    once(lambda: h5py.File(path, "w", userblock_size=512).close())
    in_hdf5(path, lambda file: file.attrs.update(step=7))
    with mpa.record() as log:
        for step in range(3):
            mpa.save(path, x * step)
        check(mpa.load(path), np.full(x.shape, 2.0), gather=False)
    assert data_calls(log).count("File_write_at_all") == 3 and "File_read_at_all" in data_calls(log)
    assert path.stat().st_size < 1.1 * x.nbytes and (stored(path, "data") == 2).all()
    with h5py.File(path) as file:
        assert file.attrs["step"] == 7


@pytest.mark.host_only
@pytest.mark.parametrize("dtype", ["?", ">i4", "f2", "c8", "S3", "M8[s]", "i1,f8"])
def test_hdf5_dtypes(folder, dtype):
    a = sample((5, 3), int).astype(dtype)
    mpa.save(folder / "a.h5", spread(a, "columns"))
    assert stored(folder / "a.h5", "data").tolist() == a.tolist()
    check(mpa.load(folder / "a.h5"), a)


@pytest.mark.host_only
def test_unusual_hdf5_datasets(folder):
    path, other = folder / "a.h5", folder / "b.h5"
    in_hdf5(other, lambda file: file.create_dataset("g/far", data=A))

    def fill(file):
        file.create_dataset("unwritten", (9,), "i2", fillvalue=3)
        file.create_dataset("vectors", (6, 7), ("f8", (5,)))[...] = A
        file.update(text=["a", "bc"], null=h5py.Empty("f4"), link=h5py.ExternalLink("b.h5", "g"))

    in_hdf5(path, fill)
    for name, a in {"unwritten": np.full(9, 3, "i2"), "vectors": A, "link/far": A}.items():
        check(mpa.load(path, dataset=name, layout=matrix.layout("columns", a.shape)), a)
    for name, why in {"text": "varying length", "null": "no shape"}.items():
        with pytest.raises(ValueError, match=why):
            mpa.load(path, dataset=name)
    with pytest.raises(ValueError, match="link to another file"):
        mpa.save(path, A, dataset="link/far")
    with pytest.raises(TypeError, match="HDF5 has no type for <U1"):
        mpa.save(path, ["a"], dataset="text")


def test_the_only_variable_of_a_netcdf_file(folder):
    def write():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of the NumPy that it was built against
            import netCDF4

            with netCDF4.Dataset(folder / "a.nc", "w") as file:
                for name, length in zip("tyx", (None, 7, 5), strict=True):
                    file.createDimension(name, length)
                file.createVariable("x", "i8", "x")[:] = np.arange(5)
                file.createVariable("u", "f8", tuple("tyx"), compression="zlib")[:] = A

    once(write)
    check(mpa.load(folder / "a.nc"), A)
    check(mpa.load(folder / "a.nc", dataset="x"), np.arange(5))
    with pytest.raises(ValueError, match="only be read"):
        mpa.save(folder / "a.nc", A)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.filterwarnings("ignore:Consolidated")
def test_a_consolidated_zarr_group_stays_true(folder, version):
    path = folder / "a.zarr"

    def write():
        zarr.open_group(path, zarr_format=version, attributes={"step": 7})["u"] = A
        zarr.consolidate_metadata(path)

    once(write)
    check(mpa.load(path), A)
    mpa.save(path, mpa.arange(4), dataset="v")
    assert stored(path, "v").tolist() == [0, 1, 2, 3] and zarr.open(path).attrs["step"] == 7


@pytest.mark.host_only
@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.filterwarnings("ignore:The data type")
def test_zarr_keeps_big_endian_fields_and_the_sign_of_zero(folder, version):
    path = folder / "a.zarr"
    once(lambda: zarr.open_group(path, zarr_format=version) and None)
    for a in (np.ones(3, ">i2,>f8"), np.full(3, -0j), np.full(3, 5, ">i4")):
        mpa.save(path, mpa.asarray(a), dataset="u")
        assert repr(stored(path, "u").tolist()) == repr(a.tolist())
        assert repr(mpa.load(path).to_numpy().tolist()) == repr(a.tolist())


@pytest.mark.parametrize(("version", "names"), [(2, None), (3, ("x",))])
def test_a_zarr_array_of_the_same_form_keeps_its_description(folder, version, names):
    path, attributes = folder / "a.zarr", {"units": "K"}
    options = {"zarr_format": version, "dimension_names": names, "attributes": attributes}
    once(lambda: zarr.create_array(path, shape=(4,), dtype="f8", fill_value=-1, **options) and None)
    mpa.save(path, mpa.zeros(4))
    array = zarr.open(path, mode="r")
    assert (dict(array.attrs), array.fill_value, array[...].tolist()) == (attributes, -1, [0] * 4)
    assert getattr(array.metadata, "dimension_names", None) == names


def test_a_zarr_store_is_replaced_where_folders_cannot_be_exchanged(folder, monkeypatch):
    monkeypatch.setattr(replacing, "_exchange", lambda first, second: False)
    for length in (3, 4):
        mpa.save(folder / "a.zarr", mpa.arange(length))
    assert os.listdir(folder) == ["a.zarr"]
    once(lambda: os.rename(folder / "a.zarr", folder / ".a.zarr.old"))  # as a kill leaves it
    check(mpa.load(folder / "a.zarr"), np.arange(4))


def test_a_dtype_that_zarr_lacks(folder):
    if np.dtype("g") != np.dtype("d"):
        with pytest.raises(TypeError, match="Zarr has no type"):
            mpa.save(folder / "a.zarr", np.ones(3, "g"))
    assert not os.listdir(folder)


@pytest.mark.parametrize(("module", "suffix"), [("h5py", "hdf5"), ("zarr", "zarr")])
def test_a_missing_library_is_named(folder, monkeypatch, module, suffix):
    monkeypatch.setitem(sys.modules, module, None)
    for call in (mpa.load, lambda path: mpa.save(path, A)):
        with pytest.raises(ImportError, match=f"pip install {module}"):
            call(folder / f"a.{suffix}")
