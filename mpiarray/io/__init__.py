"""Arrays in files: .npy, HDF5, NetCDF-4 and Zarr."""

from .arrays import load, save

__all__ = ["load", "save"]
