"""The functions of `numpy.linalg`."""
