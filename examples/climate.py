"""From packed NetCDF files to anomalies, a trend and the leading modes, with xarray across ranks.

mpiexec -n 2 python examples/climate.py
"""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

import mpiarray as mpa
import mpiarray.xarray as mx
from mpiarray.sparse.linalg import svds

PACKING = {"dtype": "int16", "scale_factor": 0.01, "add_offset": 273.15, "_FillValue": -32767}
MODES = 2
WORLD = mpa.Mesh().comm


def make_year(year: int, size: int) -> xr.Dataset:
    """Daily temperatures: seasons, warming that is fastest in the north, two waves, and noise."""
    time = xr.DataArray(xr.date_range(f"{year}-01-01", f"{year}-12-31"), dims="time")
    lat, lon = np.linspace(-85, 85, size), np.linspace(0, 360, 2 * size, endpoint=False)
    grid = xr.Dataset(coords={"time": time, "lat": lat, "lon": lon})
    years, y, x = elapsed_years(grid), np.deg2rad(grid.lat), np.deg2rad(grid.lon)
    tas = 260 + 40 * np.cos(y) - 12 * np.sin(y) * np.cos(2 * np.pi * years)
    tas = tas + 0.3 * (1 + np.sin(y)) * years
    tas = tas + 3 * np.sin(17 * years) * np.cos(y) * np.sin(2 * x)
    tas = tas + np.sin(41 * years) * np.sin(2 * y) * np.cos(3 * x)
    tas = tas.transpose("time", "lat", "lon")
    tas = tas + np.random.default_rng(year).normal(size=tas.shape)
    return grid.assign(tas=tas.assign_attrs(units="K"))


def elapsed_years(data: Any) -> Any:
    return (data.time - np.datetime64("2001-01-01")) / np.timedelta64(1, "D") / 365.25


def analyse(tas: Any, leading: Any) -> xr.Dataset:
    """Ordinary xarray, for distributed arrays and NumPy's alike."""
    by_month = tas.groupby("time.month")
    anomaly = (by_month - by_month.mean()).drop_vars("month")
    years = elapsed_years(tas) - elapsed_years(tas).mean()
    trend = xr.dot(anomaly, years, dim="time") / (years**2).sum()
    weighted = (anomaly - trend * years) * np.sqrt(np.cos(np.deg2rad(tas.lat)))
    patterns = leading(weighted.transpose("time", ...).data.reshape(len(tas.time), -1))
    modes = xr.DataArray(patterns.reshape(MODES, *trend.shape), dims=("mode", *trend.dims))
    modes = modes * np.sign(modes.isel(lat=len(tas.lat) // 3, lon=1))  # a mode's sign is arbitrary
    return xr.Dataset(
        {"anomaly": anomaly, "trend": trend.assign_attrs(units="K/year"), "modes": modes}
    )


def difference_from_serial(folder: Path, found: xr.Dataset) -> float:
    tas = xr.concat([xr.load_dataset(path).tas for path in sorted(folder.glob("tas*.nc"))], "time")
    expected = analyse(tas, lambda field: np.linalg.svd(field, full_matrices=False).Vh[:MODES])
    return max(float(abs(found[name] - expected[name]).max()) for name in expected)


def plot(result: xr.Dataset, path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 3), layout="constrained")
    fields = [
        ("Trend, K/year", result.trend),
        *((f"Mode {n + 1}", result.modes[n]) for n in range(MODES)),
    ]
    for axes, (title, field) in zip(figure.subplots(1, len(fields)), fields, strict=True):
        figure.colorbar(axes.pcolormesh(field.lon, field.lat, field, cmap="coolwarm"))
        axes.set(title=title, xlabel="longitude", ylabel="latitude")
    figure.savefig(path, dpi=120)


def run(folder: Path, arguments: argparse.Namespace) -> None:
    for year in range(2001, 2001 + arguments.years)[WORLD.rank :: WORLD.size]:
        make_year(year, arguments.size).to_netcdf(
            folder / f"tas{year}.nc", encoding={"tas": PACKING}
        )
    WORLD.Barrier()

    tas = mx.open_mfdataset(folder / "tas*.nc", split="lat").tas
    analyse(tas, lambda field: svds(field, MODES)[2][::-1]).mpi.to_netcdf(folder / "result.nc")

    if WORLD.rank == 0:
        result = xr.load_dataset(folder / "result.nc")
        plot(result, arguments.png)
        error = difference_from_serial(folder, result)
        print(f"{tas.shape} temperatures; mean trend {float(result.trend.mean()):.3f} K/year")
        print(f"largest difference from serial xarray: {error:.1e}; drawn in {arguments.png}")
        if not error < 1e-8:
            sys.exit("the results differ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=36, help="latitudes")
    parser.add_argument("--years", type=int, default=4)
    parser.add_argument("--png", default="climate.png", help="where to draw the maps")
    arguments = parser.parse_args()
    if arguments.size < 6 or arguments.years < 2:
        parser.error("--size must be at least 6, and --years 2")
    with tempfile.TemporaryDirectory(dir=".") as own:  # on a file system that the ranks share
        run(Path(WORLD.bcast(own)), arguments)


if __name__ == "__main__":
    main()
