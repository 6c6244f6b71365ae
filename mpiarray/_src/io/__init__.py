"""Arrays in files (.npy, HDF5, NetCDF-4 and Zarr), and checkpoints."""

from . import automatic  # noqa: F401  (reached through the methods of automatic arrays)
