"""Elementwise calls that skip the search for a route, which costs more than small arithmetic."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import settings
from ..array.distarray import NUMBERS, DistArray, replica, small_replica
from ..array.share import AnyTiling
from ..array.taping import tapes
from ..comm.mesh import is_alone
from ..diagnostics.recording import dry_runs
from ..dispatch.arguments import is_stretched
from ..layout.tiling import Tiling
from ..refusals import is_refusal
from .calls import CHEAP
from .growth import broadcast_size
from .operands import mapped
from .results import automatic, placed, settled

_ABSENT: Any = object()
_NDARRAY = np.ndarray


def unwrap_small(value: Any) -> Any:
    """The NumPy array behind a small automatic array; anything else as it is."""
    return value._whole if isinstance(value, DistArray) and value._whole is not None else value


def elementwise(function: Callable[..., Any], left: Any, right: Any = _ABSENT) -> Any:
    """``function(left, right)`` of small arrays, of sharded ones of one shape, or with a number.

    None for other operands, which need a route.
    """
    array, other = (left, right) if type(left) is DistArray else (right, left)
    if type(array) is not DistArray or dry_runs:
        return None
    whole = None if tapes else array._whole
    tiling: Any = array._share.tiling  # a `Tiling` if there is a `whole`
    if type(other) is DistArray:
        if whole is None or other._whole is None:
            return _on_shards(function, left, right)
        if other._share.tiling is not tiling and not _broadcast_is_small(
            tiling, other._share.tiling
        ):
            return None
        result = function(whole, other._whole)
    elif other is not _ABSENT and type(other) not in NUMBERS:
        return None
    elif whole is None:
        return _on_shards(function, left, right)
    elif other is _ABSENT:
        result = function(whole)
    else:
        result = function(whole, right) if array is left else function(left, whole)
    if result is whole:  # in place
        return array
    if type(result) is _NDARRAY and result.nbytes <= settings.SMALL_BYTES:
        is_alike = result.shape == tiling.shape
        return small_replica(result, tiling) if is_alike else replica(result, tiling.grid)
    return mapped(lambda whole: placed(whole, tiling.grid, "cpu"), result, np.ndarray)


def _broadcast_is_small(first: AnyTiling, second: AnyTiling) -> bool:
    shapes = first.shape, second.shape
    return first.grid is second.grid and (
        first.size * second.size <= CHEAP or broadcast_size(shapes) <= CHEAP
    )


def _on_shards(function: Callable[..., Any], *operands: Any) -> Any:
    """With numbers and sharded arrays of one shape, the result stays in their layout."""
    if is_alone():
        return None
    views, shape = [], None
    for value in operands:
        if type(value) is DistArray:
            share = value._share
            is_sharded = type(share.tiling) is not Tiling or share.tiling.shard_axes
            is_usual = value._automatic and is_sharded and share.dtype.kind in "biufc"
            if not is_usual or shape not in (None, share.tiling.shape) or is_stretched(value):
                return None
            shape, value = share.tiling.shape, value._view(share, value._strides)
        if value is not _ABSENT:
            views.append(value)
    try:
        result = function(*views)
    except TypeError as error:
        if is_refusal(error):  # as of a ufunc that gives objects
            return None
        raise
    return operands[0] if result is views[0] else mapped(_fresh, result)


def _fresh(result: DistArray) -> Any:
    return automatic(settled(result))
