"""A small record of packed temperatures, and the comparison with serial xarray."""

import numpy as np
import pandas as pd
import xarray as xr

import mpiarray as mpa

from ..oracle import SIZE

PACKING = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -32767}


def record():
    rng, time = np.random.default_rng(0), pd.date_range("2001-01-01", periods=72, freq="10D")
    tas = 280 + rng.normal(size=(72, 9, 12)) * 5
    tas[rng.random(tas.shape) < 0.02] = np.nan
    dataset = xr.Dataset(
        {
            "tas": (("time", "lat", "lon"), tas.round(2), {"units": "K"}),
            "rain": (("lon", "time", "lat"), rng.random((12, 72, 9), "f4")),
            "is_land": (("lat", "lon"), rng.random((9, 12)) < 0.3),
            "station": ("lat", [f"s{n}" for n in range(9)]),
        },
        {"time": time, "lat": np.linspace(-60, 60, 9), "lon": np.arange(12) * 30.0, "height": 2.0},
        {"title": "Températures"},
    )
    dataset.tas.encoding = dict(PACKING)
    return dataset


def is_sharded(array):
    data = array.data
    return isinstance(data, mpa.DistArray) and (SIZE == 1 or data.local.size < data.size)


def assert_identical(ours, theirs):
    xr.testing.assert_identical(ours.mpi.gather(), theirs)
