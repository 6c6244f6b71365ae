"""Windows. `as_strided` has no meaning across ranks."""

from ..ops.convolving import sliding_window_view

__all__ = ["sliding_window_view"]
