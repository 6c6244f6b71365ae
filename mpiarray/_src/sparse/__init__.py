"""`mpiarray.sparse`: matrices split by rows, and the iterative solvers."""
