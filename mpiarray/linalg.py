"""Linear algebra, with the names of `numpy.linalg`."""

from numpy.linalg import LinAlgError

from .ops.linear_algebra import norm

__all__ = ["LinAlgError", "norm"]
