"""Saves that keep part of a file take turns, or the later would undo the earlier."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

ENOTSUPP = 524
"""The kernel's own code, which Cray's DVS lets out."""
# A file system without locks, or a killed job of another user's.
_NO_LOCK = (errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOLCK, errno.EINVAL, errno.EACCES, ENOTSUPP)


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Wait for a lock file, where one can be had, and remove it after the block."""
    with ExitStack() as held:
        try:
            while not _acquire(path, held):
                held.close()
        except OSError as error:
            if error.errno not in _NO_LOCK:
                raise
        try:
            yield
        finally:
            with suppress(OSError):
                os.unlink(path)


def _acquire(path: str, held: ExitStack) -> bool:
    """False if the last holder has removed the file that this one waited for."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    held.callback(os.close, descriptor)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    with suppress(FileNotFoundError):
        return os.path.samestat(os.fstat(descriptor), os.stat(path))
    return False
