"""Windows. `as_strided` has no meaning across ranks."""

from .._src.numpy.numerical.convolving import sliding_window_view

__all__ = ["sliding_window_view"]
