"""Files that rank 0 writes from start to end, while the others feed it."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

from ..comm.local_errors import is_local, on_each_rank
from ..comm.predicting import poll
from ..devices import HOST
from . import replacing
from .paths import naming
from .stored import on_first_rank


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
        with replacing.scratch_beside(mesh, target) as folder:
            draft = os.path.join(folder, os.path.basename(path))  # a suffix may ask for compression
            on_first_rank(mesh, lambda: _begin(folder, draft, target))
            yield draft
            on_first_rank(mesh, lambda: replacing.commit(draft, target))


def _is_special(path: str) -> bool:
    is_stream = path.startswith(("/dev/std", "/dev/fd/"))  # which may lead to a regular file
    return is_stream or (os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)))


def _begin(folder: str, draft: str, target: str) -> None:
    os.mkdir(folder)
    replacing.create(draft, target)


@contextmanager
def opened_on_first_rank(
    mesh: Any, opening: Callable[[], AbstractContextManager[Any]]
) -> Iterator[Any]:
    """What rank 0 alone opens; None on the others. All hear if it fails to open or to close."""
    with ExitStack() as stack:
        opener = opening if mesh.rank == 0 else nullcontext
        opened = on_each_rank(HOST, mesh, lambda: stack.enter_context(opener()))
        try:
            yield opened
        except Exception as error:
            if not is_local(error):
                poll(HOST, mesh, stack.close)
            raise
        poll(HOST, mesh, stack.close)
