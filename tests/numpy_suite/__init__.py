"""NumPy's own installed tests, run on sharded operands: `make test-numpy`."""
