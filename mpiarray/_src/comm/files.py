"""Collective MPI-IO on runs of bytes."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from time import perf_counter
from typing import Any

from numpy.typing import NDArray

from ..diagnostics.recording import log_event
from .channel import Channel
from .local_errors import is_local
from .mesh import Mesh, channel_along
from .runtime import MPI

# Collective buffering sends all data through a few ranks. If the disk fails one of those, the
# others wait for ever. The runs are long and disjoint, so there is nothing to merge anyway.
# MPICH takes hints against it; on Open MPI only the independent calls avoid it.
_HINTS = {"romio_cb_write": "disable", "romio_cb_read": "disable"}
_SUFFIX = "" if MPI.get_vendor()[0] == "Open MPI" else "_all"
READ, WRITE = f"Read_at{_SUFFIX}", f"Write_at{_SUFFIX}"

_PLAIN_PATH = re.compile(r"[\w/.+-]{1,200}", re.ASCII)
_ERRNOS = {
    MPI.ERR_NO_SPACE: errno.ENOSPC,
    MPI.ERR_QUOTA: errno.EDQUOT,
    MPI.ERR_ACCESS: errno.EACCES,
    MPI.ERR_READ_ONLY: errno.EROFS,
}


class SharedFile:
    """Reads and writes are collective, each of under 2 GiB a rank. Their errors are local."""

    def __init__(self, handle: MPI.File, descriptor: int, channel: Channel) -> None:
        self._handle, self._descriptor, self._channel = handle, descriptor, channel

    def write(self, offset: int, run: NDArray[Any]) -> None:
        status = MPI.Status()
        with _calling(self._channel, f"File_{WRITE.lower()}", "the disk or a quota may be full"):
            getattr(self._handle, WRITE)(offset, [run, MPI.BYTE], status)
        if run.size and status.Get_count(MPI.BYTE) != run.size:
            raise OSError(errno.ENOSPC, "a write was cut short; the disk or a quota may be full")

    def read(self, offset: int, run: NDArray[Any]) -> None:
        status = MPI.Status()
        with _calling(self._channel, f"File_{READ.lower()}"):
            getattr(self._handle, READ)(offset, [run, MPI.BYTE], status)
        if not run.size:
            return
        # MPI may report the full count even past the end.
        is_inside = offset + run.size <= os.fstat(self._descriptor).st_size
        if not is_inside or status.Get_count(MPI.BYTE) != run.size:
            raise OSError(errno.EIO, "a read was cut short; the file changed while it was read")

    def sync(self) -> None:
        with _calling(self._channel, "File_sync"):
            self._handle.Sync()

    def close(self) -> None:
        with _calling(self._channel, "File_close"):
            self._handle.Close()


@contextmanager
def shared_file(mesh: Mesh, path: str, writing: bool) -> Iterator[SharedFile]:
    """Open a file that exists; if written, it is synced at the end. Collective.

    A failure is raised on all ranks.
    """
    channel, descriptor = channel_along(mesh), -1
    poll = channel.poll
    opened: list[SharedFile] = []

    def reach() -> None:  # unlike MPI, the system says why a rank cannot
        nonlocal descriptor
        descriptor = os.open(path, os.O_RDWR if writing else os.O_RDONLY)
        cleanup.callback(os.close, descriptor)

    def open_together() -> None:
        # ROMIO takes all before a colon for a driver's name, and Open MPI fails on long names.
        name = path if _PLAIN_PATH.fullmatch(path) else f"/dev/fd/{descriptor}"
        mode, hints = MPI.MODE_RDWR if writing else MPI.MODE_RDONLY, MPI.Info.Create(_HINTS)
        cleanup.callback(hints.Free)
        with _calling(channel, "File_open"):
            handle = MPI.File.Open(mesh.comm, name, mode, hints)
        opened.append(SharedFile(handle, descriptor, channel))

    with ExitStack() as cleanup:
        poll(reach)
        poll(open_together)
        try:
            yield opened[0]
            if writing:
                poll(opened[0].sync)
        except Exception as error:  # not an interrupt, which the other ranks may not have had
            if not is_local(error):
                poll(opened[0].close)
            raise
        poll(opened[0].close)


@contextmanager
def _calling(channel: Channel, routine: str, hint: str = "") -> Iterator[None]:
    started = perf_counter()
    try:
        with channel.waiting():
            yield
    except MPI.Exception as error:
        reason = " ".join(error.Get_error_string().split())
        for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            if os.strerror(code) in reason:  # MPICH gives these only as text
                raise OSError(code, os.strerror(code)) from None
        code = _ERRNOS.get(error.Get_error_class(), errno.EIO)
        raise OSError(code, f"MPI_{routine} failed ({reason}){hint and '; '}{hint}") from None
    log_event(routine, 0, started)  # an event's bytes are those sent to other ranks
