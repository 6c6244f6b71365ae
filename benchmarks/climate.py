"""The memory of a climate analysis through xarray, in shares of the decoded record.

mpiexec -n 8 python benchmarks/climate.py
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import xarray as xr
from by_hand import COMM
from measuring import extra_peak

import mpiarray.xarray as mx

PACKING = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -32767}
TARGET = 5


def make_record(path, days):
    values = np.random.default_rng(0).integers(-999, 999, (days, 96, 192), np.int16)
    attributes = {name: value for name, value in PACKING.items() if name != "dtype"}
    record = xr.Dataset({"tas": (("time", "lat", "lon"), values, attributes)})
    record.assign_coords(time=xr.date_range("2001-01-01", periods=days)).to_netcdf(path)


def anomalies(source, target):
    tas = mx.open_dataset(source).tas
    by_month = tas.groupby("time.month")
    (by_month - by_month.mean()).mpi.to_netcdf(target)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--days", type=int, default=3650)
    days = parser.parse_args().days
    with tempfile.TemporaryDirectory() as own:
        small, large, result = (Path(COMM.bcast(own), name) for name in ("a.nc", "b.nc", "c.nc"))
        if COMM.rank == 0:
            make_record(small, 40)
            make_record(large, days)
        anomalies(small, result)  # so that imports and compiling are not counted
        share = days * 96 * 192 * 8 / COMM.size
        shares = extra_peak(lambda: anomalies(large, result)) / share
    if COMM.rank == 0:
        print(
            f"open, monthly anomalies, write: {shares:.1f} shares of {share / 2**20:.0f} MiB",
            end="",
        )
        print(f" (target {TARGET})")


if __name__ == "__main__":
    main()
