"""The part of `numpy.lib` that has a distributed version."""

from . import stride_tricks

__all__ = ["stride_tricks"]
