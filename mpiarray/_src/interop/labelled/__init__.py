"""`mpiarray.xarray`."""
