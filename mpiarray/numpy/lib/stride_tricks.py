"""`numpy.lib.stride_tricks`, with automatic arrays."""

import typing as _typing

import numpy as _numpy

from ..._src.array.distarray import DistArray as _DistArray
from ..._src.automatic.calls import Routes as _Routes
from ..._src.automatic.calls import call as _call
from ..._src.dropin.namespace import Function as _Function

__all__ = ["as_strided", "sliding_window_view"]

if _typing.TYPE_CHECKING:
    from numpy.lib.stride_tricks import as_strided, sliding_window_view
else:
    sliding_window_view = _Function(_numpy.lib.stride_tricks.sliding_window_view, __name__)

    def as_strided(x: _typing.Any, *args: _typing.Any, **kwargs: _typing.Any) -> _typing.Any:
        """NumPy's. A sharded array is gathered, and the result is a read-only copy."""
        if isinstance(x, _DistArray) and not (x._share.tiling.is_replicated or x.flags.forc):
            raise TypeError("as_strided cannot reach past a view of a sharded array; pass a copy")
        return _call(_Routes.of(_numpy.lib.stride_tricks.as_strided, None), (x, *args), kwargs)

    def __getattr__(name: str) -> _typing.Any:
        return getattr(_numpy.lib.stride_tricks, name)
