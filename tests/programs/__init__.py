"""Typical programs in plain NumPy. `main` returns what a run with the import changed must match."""
