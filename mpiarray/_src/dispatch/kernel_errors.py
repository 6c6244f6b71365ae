"""Note an error that only some ranks may have raised, for the guard to compare."""

import sys
from collections.abc import Iterable
from typing import Any

from ..array.distarray import DistArray
from ..comm.guards.ledger import KernelError, note_error
from ..comm.mesh import is_connected
from ..diagnostics.formatting import shortened
from ..diagnostics.recording import dry_runs
from ..diagnostics.source import users_line


def note_kernel_error(error: Exception, call: str, operands: Iterable[Any]) -> None:
    """Only the values of a sharded array can make a computation fail on some ranks alone."""
    if dry_runs or isinstance(error, TypeError | NotImplementedError):
        return
    arrays = (x for value in operands for x in (value if type(value) in (list, tuple) else [value]))
    meshes = [x.mesh for x in arrays if type(x) is DistArray and _is_sharded(x)]
    if meshes:
        message = shortened(" ".join(str(error).split()))
        text = f"{type(error).__name__} ({message}) at {users_line(sys._getframe())}"
        note_error(error, KernelError(call, text), meshes[0]._processes)


def _is_sharded(array: DistArray) -> bool:
    return array.has_values and is_connected(array.mesh) and not array._share.tiling.is_replicated
