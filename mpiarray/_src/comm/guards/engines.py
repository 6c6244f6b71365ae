"""What a rank is doing if it is a notebook's engine, which runs cells and is idle in between."""

import sys
import threading
import traceback
import zlib
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any, NamedTuple

_TOGETHER = timedelta(seconds=2)


class Cell(NamedTuple):
    submitted: datetime
    """By the notebook's clock. Each engine gets a message of its own, so the times differ."""
    digest: int


def _kernel() -> Any:
    ipython = sys.modules.get("IPython")
    shell = getattr(ipython, "get_ipython", lambda: None)()
    return getattr(shell, "kernel", None)


def is_engine() -> bool:
    return _kernel() is not None


def is_idle() -> bool:
    if not is_engine():
        return False
    frame = sys._current_frames().get(threading.main_thread().ident or 0)
    names = (caller.f_code.co_name for caller, _ in traceback.walk_stack(frame))
    return {"do_execute", "do_apply"}.isdisjoint(names)


def current_cell() -> Cell | None:
    """What the engine was last asked to run: a cell's code, or a function by `apply`."""
    request = _kernel().get_parent("shell") if is_engine() else None
    if not request:
        return None
    code = request["content"].get("code", "").encode()
    submitted = datetime.fromisoformat(str(request["header"]["date"]))
    return Cell(submitted, zlib.crc32(code or b"".join(request["buffers"][:1])))


def behind(cells: Mapping[int, Cell | None]) -> set[int]:
    """The ranks that are still in an earlier cell; all of them, if there is no such difference."""
    newest = max(filter(None, cells.values()), default=None)
    earlier = {r for r, cell in cells.items() if cell and newest and cell.digest != newest.digest}
    return earlier or set(cells)


def has_been_left(cells: Mapping[int, Cell | None]) -> bool:
    """Whether some engines are in a cell from well before. Those sent together may differ."""
    known = sorted(filter(None, cells.values()))
    return any(
        cell.digest != known[-1].digest and known[-1].submitted - cell.submitted > _TOGETHER
        for cell in known
    )
