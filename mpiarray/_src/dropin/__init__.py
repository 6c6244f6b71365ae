"""`mpiarray.numpy`: NumPy's names, classes and random streams, for automatic arrays."""
