"""ScaLAPACK, through ctypes: finding a library that fits the MPI, and calling it."""
