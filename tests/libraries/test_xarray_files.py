import os

import h5py
import numpy as np
import pytest
import xarray as xr

import mpiarray as mpa
import mpiarray.xarray as mx

from ..oracle import RANK, SIZE, WORLD
from ..ranks.io.test_files import once, small_pieces  # noqa: F401
from .climate import PACKING, assert_identical, is_sharded, record

pytestmark = [
    pytest.mark.mpi,
    pytest.mark.filterwarnings("ignore:Consolidated", "ignore:The data type"),
]

COMPRESSED = {"tas": PACKING | {"zlib": True, "chunksizes": (5, 9, 7)}}
WRITERS = {
    "a.nc": lambda ds, path: ds.to_netcdf(path),
    "classic.nc": lambda ds, path: ds.to_netcdf(path, format="NETCDF3_64BIT"),
    "compressed.nc": lambda ds, path: ds.to_netcdf(
        path, encoding=COMPRESSED, unlimited_dims="time"
    ),
    "2.zarr": lambda ds, path: ds.to_zarr(
        path, zarr_format=2, encoding={"rain": {"chunks": (5, 7, 9)}}
    ),
    "3.zarr": lambda ds, path: ds.to_zarr(path, zarr_format=3),
}


def serial(path, **options):
    return xr.load_dataset(path, engine="zarr" if path.suffix == ".zarr" else None, **options)


def written(folder, name, dataset=None):
    once(lambda: WRITERS[name](record() if dataset is None else dataset, folder / name) and None)
    return folder / name


def encodings(dataset):
    return {
        name: {key: repr(value) for key, value in variable.encoding.items() if key != "source"}
        for name, variable in dataset.variables.items()
    }


@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("split", [None, "time", ("lon", "lat")], ids=str)
def test_opening(folder, name, split):
    dataset = mx.open_dataset(path := written(folder, name), split)
    assert_identical(dataset, serial(path))
    assert encodings(dataset) == encodings(serial(path))
    assert is_sharded(dataset.tas) and is_sharded(dataset.rain)
    assert (dataset.tas.data.local.shape[0] < 72) == (split == "time" and SIZE > 1)


@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("route", ["accessor", "own"])
def test_writing_gives_the_serial_file(folder, name, route):
    plain = record()
    plain["wet"], plain["onset"] = plain.rain > 0.5, plain.time + (plain.rain * 1e3).astype("m8[s]")
    plain.onset.encoding = {"units": "seconds since 2001-01-01", "dtype": "f8"}
    expected, dataset = written(folder, name, plain), plain.mpi.distribute("lon")
    assert is_sharded(dataset.wet) and is_sharded(dataset.onset)
    WRITERS[name](dataset.mpi if route == "accessor" else dataset, ours := folder / f"ours-{name}")
    for decode in (True, False):
        xr.testing.assert_identical(
            serial(ours, decode_cf=decode), serial(expected, decode_cf=decode)
        )
    assert encodings(serial(ours)) == encodings(serial(expected))


def test_what_was_opened_is_written_back_over_its_file(folder):
    before = serial(path := written(folder, "compressed.nc"))
    mx.open_dataset(path).mpi.to_netcdf(path)
    xr.testing.assert_identical(serial(path), before)
    assert encodings(serial(path))["tas"] == encodings(before)["tas"]
    assert serial(path).encoding["unlimited_dims"] == {"time"}


def test_arrays_groups_and_dates_without_units(folder):
    plain = record()
    dates = (plain.time + (plain.rain * 1e3).astype("m8[s]")).rename(None)
    dates.mpi.distribute().to_netcdf(path := folder / "a.nc")
    xr.testing.assert_identical(xr.load_dataarray(path), dates)
    plain.rain.mpi.distribute().mpi.to_netcdf(path, "a", group="g")
    xr.testing.assert_identical(xr.load_dataarray(path), dates)
    assert_identical(mx.open_dataset(path, group="g").rain, plain.rain)


def test_only_the_selection_is_read(folder, monkeypatch):
    path, counts = written(folder, "a.nc"), []
    wrapper = xr.backends.netCDF4_.NetCDF4ArrayWrapper

    def counting(self, key, usual=wrapper._getitem):
        values = usual(self, key)
        counts.append(np.size(values) * (self.variable_name == "tas"))
        return values

    with xr.open_dataset(path) as lazy:
        monkeypatch.setattr(wrapper, "_getitem", counting)
        year = lazy.tas.sel(time="2002").mpi.distribute("lat")
        assert WORLD.allreduce(sum(counts)) == year.size < lazy.tas.size
    assert_identical(year, serial(path).tas.sel(time="2002"))


@pytest.mark.parametrize(
    "options", [{}, {"combine": "nested", "concat_dim": "time", "data_vars": "minimal"}], ids=str
)
def test_several_files(folder, options):
    plain, parts = record(), [slice(0, 2), slice(2, 40), slice(40, None)]
    for number, part in enumerate(parts):
        once(lambda n=number, part=part: plain.isel(time=part).to_netcdf(folder / f"{n}.nc"))
    dataset = mx.open_mfdataset(folder / "*.nc", "lat", **options)
    assert_identical(dataset, serial(written(folder, "a.nc")))
    assert dataset.tas.data.placements == (mpa.Shard(1),)
    assert dataset.tas.encoding["scale_factor"] == 0.01
    north = mx.open_mfdataset(
        [folder / "1.nc", folder / "0.nc"],
        preprocess=lambda ds: ds[["rain"]].isel(lat=slice(4, None)),
    )
    assert_identical(north, plain[["rain"]].isel(lat=slice(4, None), time=slice(40)))


@pytest.mark.parametrize("name", ["a.nc", "3.zarr"])
def test_a_failed_write_leaves_the_old_contents(folder, name):
    before = serial(path := written(folder, name))
    dataset, listing = record().mpi.distribute(), sorted(os.listdir(folder))
    write = getattr(
        dataset.assign_attrs(bad=object()), f"to_{'zarr' if 'zarr' in name else 'netcdf'}"
    )
    for options in ({}, {"encoding": {"absent": {}}}, {"compute": False}):
        with pytest.raises((TypeError, KeyError)):
            write(path, mode="w", **options)
    xr.testing.assert_identical(serial(path), before)
    assert sorted(os.listdir(folder)) == listing


def test_what_must_not_be_replaced(folder):
    dataset, store = record().mpi.distribute(), written(folder, "3.zarr")
    for path, mode in [(store, None), (folder, "w")]:
        with pytest.raises(FileExistsError):
            dataset.to_zarr(path, mode=mode)
    with pytest.raises(TypeError, match="cannot write distributed"):
        xr.save_mfdataset([dataset], [folder / "b.nc"])
    with pytest.raises(TypeError, match="cannot write distributed"):
        xr.DataTree(dataset).to_netcdf(folder / "b.nc")
    assert os.listdir(folder) == ["3.zarr"]
    WORLD.Barrier()
    dataset[["rain"]].to_zarr(store, mode="w")
    assert list(serial(store)) == ["rain"]


def test_a_small_result_is_written_once_too(folder):
    series = record().mpi.distribute().tas.mean(("lat", "lon"))
    series.to_netcdf(folder / "a.nc")
    series.to_netcdf(folder / f"{RANK}.nc", engine="scipy")  # which ours cannot do
    for name in ("a.nc", f"{RANK}.nc"):
        np.testing.assert_allclose(serial(folder / name).tas, record().tas.mean(("lat", "lon")))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda path: mx.open_dataset(path, "depth"), ValueError, "distinct dimensions"),
        (lambda path: mx.open_dataset(path.with_name("b.nc")), FileNotFoundError, "b.nc"),
        (lambda path: mx.open_dataset(path, chunks={}), TypeError, "Dask"),
        (lambda path: mx.open_mfdataset(f"{path}*x"), FileNotFoundError, "nothing matches"),
    ],
)
def test_bad_input_raises_on_every_rank(folder, call, error, message):
    with pytest.raises(error, match=message):
        call(written(folder, "a.nc"))


def test_one_rank_alone_writes_what_is_not_split(folder):
    series = record().mpi.distribute().tas.mean(("lat", "lon"))
    if RANK == SIZE - 1:
        series.to_netcdf(folder / "a.nc")
        series.to_zarr(folder / "a.zarr", mode="a")
    WORLD.Barrier()
    for name in ("a.nc", "a.zarr"):
        np.testing.assert_allclose(serial(folder / name).tas, record().tas.mean(("lat", "lon")))


def test_a_store_gets_its_parent_folders(folder):
    record().mpi.distribute().to_zarr(path := folder / "new/a.zarr")
    xr.testing.assert_identical(serial(path), serial(written(folder, "3.zarr")))


@pytest.mark.parametrize("encoding", [{}, {"dtype": "f8"}], ids=str)
def test_dates_get_the_coarsest_unit_that_holds_them(folder, encoding):
    plain = record()
    dates = (plain.time + (plain.rain * 50).astype("m8[h]")).rename("onset")
    path, options = folder / "a.nc", {"encoding": {"onset": encoding}, "format": "NETCDF3_64BIT"}
    dates.mpi.distribute().mpi.to_netcdf(path, **options)
    xr.testing.assert_identical(serial(path).onset, dates)
    stored = serial(path, decode_times=False).onset
    assert stored.units.startswith("hours since") and stored.dtype == encoding.get("dtype", "i4")


def test_a_grid_mapping_is_written_as_xarray_writes_it(folder):
    plain = record().assign_coords(crs=0)
    plain.rain.encoding["grid_mapping"] = "crs"
    plain.mpi.distribute().to_netcdf(ours := folder / "ours.nc")
    theirs = written(folder, "a.nc", plain)
    xr.testing.assert_identical(serial(ours, decode_cf=False), serial(theirs, decode_cf=False))


def test_a_classic_file_that_lacks_a_few_bytes(folder):
    path = written(folder, "classic.nc")
    once(lambda: os.truncate(path, path.stat().st_size - 8))
    for read in (mx.open_dataset, lambda path: mpa.load(path, dataset="rain")):
        with pytest.raises(ValueError, match="truncated"):
            read(path)


def test_a_save_without_a_suffix_leaves_a_store_alone(folder):
    once(lambda: record().to_zarr(folder / "store") and None)
    before = xr.load_dataset(folder / "store", engine="zarr")
    for name in ("store", "store/rain"):
        mpa.save(folder / name, mpa.ones(5))
        assert np.load(folder / f"{name}.npy").tolist() == [1] * 5
    assert np.array_equal(mpa.load(folder / "store/rain").to_numpy(), before.rain)


@pytest.mark.parametrize("dtype", ["c16", "?", "f2", "S3"])
def test_plain_hdf5_under_the_name_of_netcdf(folder, dtype):
    def write():
        with h5py.File(folder / "a.nc", "w") as file:
            file["a"] = values

    values = np.arange(6).astype(dtype)
    once(write)
    np.testing.assert_array_equal(mpa.load(folder / "a.nc").to_numpy(), values, strict=True)
