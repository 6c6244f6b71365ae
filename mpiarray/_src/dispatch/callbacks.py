"""Calling a user's function on one rank's data."""

from collections.abc import Callable
from typing import Any

from ..array.distarray import DistArray
from ..comm.mesh import alone


def call_alone(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """With the import changed, it creates our arrays. They must be this rank's own."""
    with alone():
        result = function(*args, **kwargs)
    is_own = isinstance(result, DistArray) and result.mesh.size == 1 and result.has_values
    return result.local if is_own else result
