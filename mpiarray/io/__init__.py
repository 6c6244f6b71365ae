"""Arrays in files (.npy, HDF5, NetCDF-4 and Zarr), and checkpoints."""
