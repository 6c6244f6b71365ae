"""What is particular to NetCDF: its library, and the packed values that Zarr stores have too."""
