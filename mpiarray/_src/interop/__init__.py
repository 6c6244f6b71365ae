"""What other libraries need of us: SciPy's special functions, and xarray."""
