"""Sparse matrices that are split by rows. Their structure is worked out on the host, by SciPy."""
