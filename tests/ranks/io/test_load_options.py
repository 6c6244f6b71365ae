"""NetCDF as its library reads it, packed values, slices, and the ways to name a Zarr array."""

import errno
import fcntl
import os
import sys
import warnings

import h5py
import numpy as np
import pytest
import zarr

import mpiarray as mpa
from mpiarray._src.io import replacing
from tests.matrix import layout, sample
from tests.oracle import check
from tests.ranks.io.test_files import once, small_pieces  # noqa: F401

with warnings.catch_warnings(action="ignore"):  # of the NumPy that it was built against
    import netCDF4

A = sample((6, 7, 5))


def netcdf(path, fill, format="NETCDF4", **dimensions):
    def write():
        with netCDF4.Dataset(path, "w", format=format) as file:
            for name, length in (dimensions or {"t": None, "y": 7, "x": 5}).items():
                file.createDimension(name, length)
            fill(file)

    once(write)
    return path


def field(file, dtype="f8", values=A, fill_value=None, **attributes):
    variable = file.createVariable("u", dtype, tuple("tyx"), fill_value=fill_value)
    variable.setncatts(attributes)
    variable.set_auto_maskandscale(False)
    variable[:] = values


@pytest.mark.parametrize("has_library", [True, False])
def test_a_variable_with_the_name_of_another_dimension(folder, monkeypatch, has_library):
    def fill(file):
        file.createVariable("x", "i4", "y")[:] = [4, 5, 6]

    path = netcdf(folder / "a.nc", fill, x=2, y=3)
    if not has_library:
        monkeypatch.setitem(sys.modules, "netCDF4", None)
    for name in ("x", None):
        check(mpa.load(path, dataset=name), np.array([4, 5, 6], "i4"))


@pytest.mark.parametrize("format", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_DATA", "NETCDF4_CLASSIC"])
@pytest.mark.parametrize("name", ["a.nc", "a.cdf"])
def test_every_format(folder, format, name):
    check(mpa.load(netcdf(folder / name, field, format)), A)


def test_a_variable_that_is_shorter_than_its_dimension(folder):
    def fill(file):
        field(file)
        file.createGroup("g").createVariable("v", "i2", "t", fill_value=-9)[:2] = [1, 2]

    path = netcdf(folder / "a.nc", fill)
    check(mpa.load(path, dataset="g/v", decode=False), np.array([1, 2, -9, -9, -9, -9], "i2"))
    with pytest.raises(KeyError, match="'g/v', 'u'"):
        mpa.load(path, dataset="t")


def test_a_truncated_netcdf_3_file(folder):
    path = netcdf(folder / "a.nc", field, "NETCDF3_CLASSIC")
    once(lambda: os.truncate(path, 1000))
    with pytest.raises(ValueError, match="truncated"):
        mpa.load(path)


PACKED = (A * 100).astype("i2")


@pytest.mark.parametrize(
    ("dtype", "stored", "attributes"),
    [
        ("i2", PACKED, {"scale_factor": 0.01, "add_offset": 280.0, "fill_value": PACKED[0, 0, 0]}),
        ("i2", PACKED, {"scale_factor": np.float32(0.5), "missing_value": PACKED[1, 0, :2]}),
        ("f4", np.where(A > 3, 1e20, A), {"fill_value": 1e20}),
        ("i2", PACKED, {"_Unsigned": "true", "fill_value": PACKED.min()}),
    ],
    ids=["packed", "missing", "fill", "unsigned"],
)
def test_packed_values_warn_or_are_decoded(folder, dtype, stored, attributes):
    path = netcdf(folder / "a.nc", lambda file: field(file, dtype, stored, **attributes))
    with pytest.warns(UserWarning, match="decode=True"):
        check(mpa.load(path), stored.astype(dtype))
    with netCDF4.Dataset(path) as file:
        expected = file["u"][...]
    decoded = mpa.load(path, decode=True, key=np.s_[::-1, 1:])
    assert np.ma.is_masked(expected) and decoded.dtype.kind == "f"
    check(decoded, expected.astype(decoded.dtype).filled(np.nan)[::-1, 1:])


def test_a_fill_value_of_nan_is_no_reason_to_warn(folder):
    check(mpa.load(netcdf(folder / "a.nc", lambda file: field(file, fill_value=np.nan))), A)


KEYS = [np.s_[2], np.s_[1:5:2, ..., -1], np.s_[::-2, None, 3:], np.s_[4, 3, 2], np.s_[:0], np.s_[:]]


@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize("name", ["a.npy", "fortran.npy", "a.h5", "chunked.h5", "a.zarr", "a.nc"])
def test_a_key_reads_a_slice(folder, name):
    path = folder / name

    def chunked():
        with h5py.File(path, "w") as file:
            file.create_dataset("u", data=A, chunks=(2, 3, 2))

    if name.endswith("nc"):
        netcdf(path, field)
    elif "chunked" in name:
        once(chunked)
    else:
        mpa.save(path, np.asfortranarray(A) if "fortran" in name else A)
    for key in KEYS:
        expected = np.asarray(A[key])
        check(mpa.load(path, key=key, layout=layout("columns", expected.shape)), expected)
    with pytest.raises(IndexError, match="out of bounds"):
        mpa.load(path, key=6)
    for key in (True, [0, 1], np.s_[:, A[0] > 0]):
        with pytest.raises(IndexError, match="not lists or masks"):
            mpa.load(path, key=key)


def test_a_key_touches_only_its_chunks(folder):
    path = folder / "a.zarr"

    def write():
        zarr.create_array(path, data=A, chunks=(2, 7, 5))
        (path / "c/2/0/0").write_bytes(b"damaged")

    once(write)
    check(mpa.load(path, key=np.s_[:4]), A[:4])
    with pytest.raises(ValueError, match="damaged"):
        mpa.load(path)


@pytest.mark.parametrize("version", [2, 3])
def test_the_names_of_a_zarr_array(folder, version):
    once(
        lambda: zarr.create_array(folder / "s.zarr", name="a", data=A, zarr_format=version) and None
    )
    mpa.save(folder / "s.zarr/a", 2 * A)
    check(mpa.load(folder / "s.zarr/a"), 2 * A)
    once(lambda: (folder / "s.zarr").rename(folder / "s.store"))
    for path in (folder / "s.store", folder / "s.store/a"):
        check(mpa.load(path), 2 * A)
    once(lambda: (folder / "s.store" / ("zarr.json" if version == 3 else ".zgroup")).unlink())
    for name in ("a", None):
        check(mpa.load(folder / "s.store", dataset=name), 2 * A)


def test_a_replaced_zarr_2_array_keeps_its_filters_and_order(folder):
    import numcodecs

    path, options = (
        folder / "a.zarr",
        {"zarr_format": 2, "order": "F", "filters": [numcodecs.Delta("f8")]},
    )
    once(lambda: zarr.create_array(path, shape=A.shape, dtype="f8", **options) and None)
    mpa.save(path, A)
    array = zarr.open_array(path, mode="r")
    assert (array.order, list(array.filters)) == ("F", options["filters"])
    check(mpa.load(path), A)


def test_a_file_system_whose_locks_fail_as_on_a_cray(folder, monkeypatch):
    def refuse(*_):
        raise OSError(524, "Unknown error 524")

    monkeypatch.setattr(fcntl, "flock", refuse)
    mpa.save(folder / "a.h5", A)
    check(mpa.load(folder / "a.h5"), A)


def test_a_save_keeps_a_files_striping(folder, monkeypatch):
    """With a user's attribute in place of Lustre's."""
    monkeypatch.setattr(replacing, "_STRIPING", "user.striping")
    mpa.save(path := folder / "a.npy", A)
    try:
        once(lambda: os.setxattr(path, "user.striping", b"16"))
    except OSError as error:
        assert error.errno == errno.ENOTSUP
        pytest.skip("this file system has no attributes")
    mpa.save(path, 2 * A)
    assert os.getxattr(path, "user.striping") == b"16"
    check(mpa.load(path), 2 * A)
