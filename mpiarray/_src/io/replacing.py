"""Replace a file or a folder in one step, so that a failed or killed save spoils nothing."""

import ctypes
import errno
import os
import secrets
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from ..array.share import Share
from ..comm.local_errors import is_local
from .locking import ENOTSUPP, locked
from .paths import naming
from .stored import on_first_rank, write_run

_LIBC = ctypes.CDLL(None, use_errno=True)
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2
_STRIPING = "lustre.lov"
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP, ENOTSUPP)


@contextmanager
def scratch_beside(mesh: Any, path: str, in_turn: bool = False) -> Iterator[str]:
    """An unused name in the folder of `path`. What is left under it is removed. Collective.

    With `in_turn`, other such blocks for `path` wait, in this job or another.
    """

    def begin() -> str:
        if in_turn:
            cleanup.enter_context(locked(_hidden(path, "lock")))
        scratch = _hidden(path, f"{secrets.token_hex(4)}.tmp")
        cleanup.callback(_remove, scratch)
        return scratch

    try:
        with ExitStack() as cleanup:
            yield on_first_rank(mesh, begin)
    except Exception as error:  # not an interrupt, which may be this rank's alone
        if not is_local(error):
            on_first_rank(mesh, lambda: None)
        raise
    on_first_rank(mesh, lambda: None)  # no rank returns before the folder is tidy


@contextmanager
def draft_of(mesh: Any, path: str) -> Iterator[str]:
    """An empty file with the name of `path`, which it replaces if the block succeeds. Collective.

    A device or a pipe cannot be replaced, and is its own draft.
    """
    with naming(path):
        if on_first_rank(mesh, lambda: _is_special(path)):
            yield path
            return
        target = on_first_rank(mesh, lambda: os.path.realpath(path))
        with scratch_beside(mesh, target) as folder:
            draft = os.path.join(folder, os.path.basename(path))  # a suffix may ask for compression
            on_first_rank(mesh, lambda: _begin(folder, draft, target))
            yield draft
            on_first_rank(mesh, lambda: commit(draft, target))


def _is_special(path: str) -> bool:
    is_stream = path.startswith(("/dev/std", "/dev/fd/"))  # which may lead to a regular file
    return is_stream or (os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)))


def _begin(folder: str, draft: str, target: str) -> None:
    os.mkdir(folder)
    create(draft, target)


def write_in_parallel(
    path: str, source: Share, prepare: Callable[[str], int | None], in_turn: bool = False
) -> None:
    """Replace a file by one that has the elements as a run. Collective.

    `prepare` makes the rest of it on rank 0, and says where they start, if there are any.
    """
    mesh = source.tiling.grid
    with scratch_beside(mesh, path, in_turn) as scratch:
        offset = on_first_rank(mesh, lambda: prepare(scratch))
        if offset is not None:
            write_run(scratch, offset, source)
        on_first_rank(mesh, lambda: commit(scratch, path))


def create(scratch: str, path: str) -> None:
    """Make an empty file that is to replace `path`, and that no more users can read."""
    mode = 0o666
    if os.path.exists(path):
        require_file(path)
        require_writable(path)
        mode = 0o600
    if (striping := _striping_of(path)) is None:
        os.close(os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode))
        return
    os.mknod(scratch, stat.S_IFREG | mode)  # opening it would fix its striping
    with suppress(OSError):
        os.setxattr(scratch, _STRIPING, striping)


def _striping_of(path: str) -> bytes | None:
    """Of a file on Lustre. A new one would only have its folder's."""
    try:
        return os.getxattr(path, _STRIPING)
    except (OSError, AttributeError):
        return None


def require_file(path: str) -> None:
    mode = os.stat(path).st_mode
    if stat.S_ISDIR(mode):
        raise system_error(errno.EISDIR, path)
    if not stat.S_ISREG(mode):
        raise OSError(errno.EINVAL, "Not a regular file", path)


def require_writable(path: str) -> None:
    """A rename would ignore the protection of what it replaces."""
    if not os.access(path, os.W_OK):
        raise system_error(errno.EACCES, path)


def system_error(code: int, path: str) -> OSError:
    return OSError(code, os.strerror(code), path)


def reserve(path: str, nbytes: int) -> None:
    """Claim the space now, where the file system can, so that a full disk shows at once.

    `os.posix_fallocate` would elsewhere write to every block of the file, from this one rank.
    """
    with open(path, "r+b") as file:
        if hasattr(_LIBC, "fallocate64"):
            span = ctypes.c_int64(0), ctypes.c_int64(nbytes)
            _succeeds(_LIBC.fallocate64(file.fileno(), 0, *span), path)


def commit(scratch: str, path: str) -> None:
    """Put a finished file or folder in the place of `path`, with the permissions of that."""
    with suppress(FileNotFoundError):
        old = os.stat(path)
        for owner in (-1, old.st_uid):  # only root may give a file away
            with suppress(OSError):
                os.chown(scratch, owner, old.st_gid)
        with suppress(PermissionError):  # a file system without modes
            os.chmod(scratch, stat.S_IMODE(old.st_mode))
    sync(scratch)
    if not os.path.isdir(path):
        os.replace(scratch, path)
    elif not _exchange(scratch, path):
        _replace_in_two_steps(scratch, path)
    with suppress(PermissionError):  # a folder that we may write but not list
        sync(os.path.dirname(path))


def recover(path: str) -> None:
    """Put back a folder whose replacement was killed between its two steps."""
    aside = _hidden(path, "old")
    if os.path.isdir(aside) and not os.path.exists(path):
        os.rename(aside, path)


def sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
    finally:
        os.close(descriptor)


def _exchange(first: str, second: str) -> bool:
    if not hasattr(_LIBC, "renameat2"):
        return False
    ends = _AT_FDCWD, os.fsencode(first), _AT_FDCWD, os.fsencode(second)
    return _succeeds(_LIBC.renameat2(*ends, _RENAME_EXCHANGE), second)


def _replace_in_two_steps(scratch: str, path: str) -> None:
    aside = _hidden(path, "old")
    _remove(aside)
    os.rename(path, aside)
    try:
        os.rename(scratch, path)
    finally:
        recover(path)
    os.rename(aside, scratch)


def _succeeds(result: int, path: str) -> bool:
    """False if the file system lacks the system call. Any other failure raises."""
    if result and ctypes.get_errno() not in _UNSUPPORTED:
        raise system_error(ctypes.get_errno(), path)
    return not result


def _hidden(path: str, suffix: str) -> str:
    folder, name = os.path.split(path)
    while len(os.fsencode(name)) > 240:  # a name has at most 255 bytes
        name = name[:-1]
    return os.path.join(folder, f".{name}.{suffix}")


def _remove(path: str) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        os.unlink(path)
