"""Note an error that only some ranks may have raised, for the guard to compare."""

import dis
import sys
from collections.abc import Iterable
from typing import Any

from ..array.distarray import DistArray
from ..comm.guards.ledger import KernelError, note_error
from ..diagnostics.formatting import shortened
from ..diagnostics.recording import dry_runs
from ..diagnostics.source import module_of, users_line

_RAISE = dis.opmap["RAISE_VARARGS"]
_GEOMETRY = ("mpiarray._src.layout", "mpiarray._src.rules")


def note_kernel_error(error: Exception, call: str, operands: Iterable[Any]) -> None:
    """Only the values of a sharded array can make a computation fail on some ranks alone."""
    arrays = (x for value in operands for x in (value if type(value) in (list, tuple) else [value]))
    tilings = (x._share.tiling for x in arrays if type(x) is DistArray and x.device != "meta")
    sharded = next((tiling for tiling in tilings if not tiling.is_replicated), None)
    if sharded is not None and not dry_runs and not _is_about_arguments(error):
        message, line = shortened(" ".join(str(error).split())), users_line(sys._getframe())
        text = f"{type(error).__name__} ({message}) at {line}"
        note_error(error, KernelError(f"{call} in {line.source}", text), sharded.grid._processes)


def _is_about_arguments(error: Exception) -> bool:
    """Our own checks raise on all ranks that make the call. Only a kernel looks at values."""
    trace, is_check = error.__traceback__, False
    while trace is not None:
        module, code = module_of(trace.tb_frame), trace.tb_frame.f_code
        if module.startswith(_GEOMETRY):
            return True
        is_ours = module.startswith("mpiarray.") and ".devices." not in module
        is_check, trace = is_ours and code.co_code[trace.tb_lasti] == _RAISE, trace.tb_next
    return is_check or isinstance(error, TypeError)
