"""`numpy.lib.stride_tricks`, with automatic arrays."""

from typing import Any as _Any

import numpy as _numpy

from ..._src.array.distarray import DistArray as _DistArray
from ..._src.automatic.calls import Routes as _Routes
from ..._src.automatic.calls import call as _call
from ..._src.dropin.namespace import Function as _Function

__all__ = ["as_strided", "sliding_window_view"]

sliding_window_view = _Function(_numpy.lib.stride_tricks.sliding_window_view, __name__)


def as_strided(x: _Any, *args: _Any, **kwargs: _Any) -> _Any:
    """NumPy's. A sharded array is gathered, and the result is a read-only copy."""
    if isinstance(x, _DistArray) and not (x._share.tiling.is_replicated or x.flags.forc):
        raise TypeError("as_strided cannot reach past a view of a sharded array; pass a copy")
    return _call(_Routes.of(_numpy.lib.stride_tricks.as_strided, None), (x, *args), kwargs)


def __getattr__(name: str) -> _Any:
    return getattr(_numpy.lib.stride_tricks, name)
