import numpy as np
import pytest
import xarray as xr

import mpiarray as mpa
import mpiarray.xarray

from ..oracle import RANK, SIZE
from .climate import assert_identical, is_sharded, record

pytestmark = pytest.mark.mpi

CALLS = {
    "arithmetic": lambda d: (d.tas - 273.15) * d.rain + np.cos(np.deg2rad(d.lat)),
    "sel": lambda d: d.tas.sel(time=slice("2001-03", "2002-06"), lat=slice(-40, 50)),
    "nearest": lambda d: d.tas.sel(lat=[3, 44], method="nearest"),
    "where": lambda d: d.tas.where(d.is_land).fillna(0),
    "mean": lambda d: d[["tas", "rain"]].mean("lon"),
    "std": lambda d: d.tas.std("time"),
    "weighted": lambda d: d.tas.weighted(np.cos(np.deg2rad(d.lat))).mean(("lat", "lon")),
    "quantile": lambda d: d.rain.quantile([0.1, 0.9], "time", skipna=False),
    "median": lambda d: d.tas.median("time"),
    "argmax": lambda d: d.rain.argmax("time"),
    "climatology": lambda d: d.tas.groupby("time.month").mean(),
    "anomalies": lambda d: d.tas.groupby("time.month") - d.tas.groupby("time.month").mean(),
    "seasons": lambda d: d.rain.groupby("time.season").max(),
    "resample": lambda d: d.tas.resample(time="MS").mean(),
    "rolling": lambda d: d.tas.rolling(time=5, center=True, min_periods=2).mean(),
    "coarsen": lambda d: d.rain.coarsen(lat=3, lon=2).mean(),
    "shift": lambda d: d.rain.shift(lat=2) - d.rain.roll(lon=3),
    "differences": lambda d: d.rain.diff("time") + d.rain.differentiate("lat").cumsum("lon"),
    "integrate": lambda d: d.rain.integrate("lat"),
    "concat": lambda d: xr.concat([d.rain, d.rain * 2], "member"),
    "corr": lambda d: xr.corr(d.tas, d.rain, "time"),
    "dot": lambda d: xr.dot(d.rain, d.rain, dim="lon"),
    "stack": lambda d: d.rain.stack(place=("lat", "lon")),
    "sortby": lambda d: d.rain.sortby("lat", ascending=False),
    "reindex": lambda d: d.rain.reindex(lon=[0.0, 45.0, 90.0]),
}


@pytest.mark.parametrize("split", ["lat", "time"])
@pytest.mark.parametrize("name", CALLS)
def test_everyday_calls_agree_and_stay_sharded(name, split):
    result = CALLS[name](record().mpi.distribute(split))
    xr.testing.assert_allclose(result.mpi.gather(), CALLS[name](record()), atol=1e-5)
    for array in result.values() if isinstance(result, xr.Dataset) else [result]:
        assert array.nbytes <= 2**13 or is_sharded(array)


def test_resplit_and_gather():
    dataset = record().mpi.distribute("lat").mpi.resplit("time")
    assert [dataset[n].data.placements for n in ("tas", "rain")] == [
        (mpa.Shard(0),),
        (mpa.Shard(1),),
    ]
    whole = dataset.tas.mpi.gather(root=SIZE - 1)
    assert whole is None if RANK < SIZE - 1 else whole.identical(record().tas)


@pytest.mark.parametrize("split", ["time", ("time", "lat")], ids=str)
def test_map_blocks_interpolates(split):
    def finer(slab, lon):
        assert type(slab.rain.data) is np.ndarray
        return (
            slab[["rain", "is_land"]].astype(float).interp(lon=lon).assign(first=slab.lon[0].item())
        )

    lon = np.arange(0, 330.0, 7)
    result = record().mpi.distribute(split).mpi.map_blocks(finer, [lon])
    assert_identical(result, finer(record(), lon))
    assert is_sharded(result.rain)


def test_map_blocks_may_change_the_split_dimensions_length():
    rain = record().rain.mpi.distribute("lat")
    result = rain.mpi.map_blocks(lambda slab: slab.sel(time=slab.time.dt.month == 5), split="time")
    assert_identical(result, record().rain.sel(time=rain.time.dt.month == 5))


@pytest.mark.mpi(min_size=2)
@pytest.mark.parametrize(
    ("func", "error", "message"),
    [
        (lambda slab: slab.mean("lat"), ValueError, "must keep the split dimension"),
        (lambda slab: slab if RANK else 1 / 0, ZeroDivisionError, "division"),
        (lambda slab: slab.values, TypeError, "must give a Dataset"),
    ],
)
def test_map_blocks_raises_on_every_rank(func, error, message):
    with pytest.raises(error, match=message):
        record().rain.mpi.distribute("lat").mpi.map_blocks(func)


def test_slabs_that_agree_may_not_drop_the_split_dimension():
    with pytest.raises(ValueError, match="keep the split dimension 'lat'"):
        record().rain.mpi.distribute("lat").mpi.map_blocks(lambda part: part.count("lat"))


def test_an_index_is_its_own_whole():
    lat = record().mpi.distribute("lat").lat
    xr.testing.assert_identical(lat.mpi.distribute().mpi.gather(), record().lat)
