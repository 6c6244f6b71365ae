"""The one gather that nobody asked for: bounded, and reported."""

import sys
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import settings
from ..array.distarray import DistArray
from ..diagnostics.formatting import shortened, size
from ..diagnostics.recording import log_gather
from ..diagnostics.source import Line, users_line
from ..layout.strides import inverse, memory_order
from .results import explicit

_WORTH_A_NOTE = 2**20
_noted: set[tuple[Line, str]] = set()


def check_gather(nbytes: int, what: str) -> None:
    """Raise if so much may not be made whole on every rank."""
    if nbytes > settings.GATHER_BYTES:
        raise TypeError(
            f"this call needs all of {what} on every rank. That is {size(nbytes)}, and "
            f"MPIARRAY_GATHER_MIB allows {size(settings.GATHER_BYTES)}. Pass a slice or a coarser "
            "view such as x[::10], work on each rank's x.local, gather it yourself with "
            "x.to_numpy(root=0), or raise that limit"
        )


def check_gatherable(array: DistArray) -> None:
    if array._automatic and not array._share.tiling.is_replicated:
        check_gather(array.nbytes, f"an array of shape {array.shape} and dtype {array.dtype}")


def gathered(array: DistArray) -> NDArray[Any]:
    """A copy of an automatic array on every rank, with its axes in their nominal order in memory.

    Collective.
    """
    check_gatherable(array)
    order = memory_order(array.shape, array._strides)
    view = explicit(array)
    whole = (
        view.to_numpy()
        if order is None
        else view.transpose(order).to_numpy().transpose(inverse(order))
    )
    log_gather(array.nbytes)
    if array.nbytes > _WORTH_A_NOTE and array.mesh.size > 1:
        note(array.mesh.rank, f"gathers {size(array.nbytes)} to every rank")
    return whole


def note(rank: int | None, message: str, subject: str = "") -> None:
    """On rank 0, once for each line of the program and subject."""
    if rank == 0 and (line := users_line(sys._getframe()), subject) not in _noted:
        _noted.add((line, subject))
        source = f"\n    {shortened(line.source)}" if line.source else ""
        print(f"mpiarray: {line.place} {message}{source}", file=sys.stderr, flush=True)


def gathered_for_numpy(array: DistArray, dtype: DTypeLike | None, copy: bool | None) -> Any:
    """Where NumPy would have given the array's own memory, a write must not be lost in silence."""
    if copy is False:
        raise ValueError(f"{array!r} is spread over the ranks, and cannot be read without a copy")
    whole = gathered(array)
    whole.flags.writeable = bool(copy)
    return np.asarray(whole, dtype)
