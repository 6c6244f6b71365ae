"""NumPy's functions of files, for automatic arrays. A path is written once, whatever the route."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .._refusals import is_refusal, refusal
from ..automatic.calls import Routes, by_operation, call
from ..automatic.hooks import OVERRIDES
from ..automatic.operands import Operands
from ..automatic.results import placed
from ..comm.mesh import default_mesh
from ..comm.opening import open_device
from ..core.table import OPERATIONS
from .arrays import load, save
from .drafts import draft_of
from .npz import Archive, savez, savez_compressed
from .paths import agreed_path, is_path, with_suffix
from .raw import fromfile
from .stored import on_first_rank
from .text import savetxt


def _writer(
    namesake: Any, distributed: Callable[..., Any], suffix: str = "", keyword: str = "file"
) -> Routes:
    """The file is the first argument of a function, and the second of a method."""
    at = int(namesake in (np.ndarray.tofile, np.ndarray.dump))
    serial = getattr(namesake, "_implementation", namesake)

    def with_file(function: Callable[..., Any]) -> Callable[..., Any]:
        def run(*args: Any, **kwargs: Any) -> None:
            if len(args) <= at and keyword not in kwargs:
                serial(*args, **kwargs)  # for NumPy's own message
            file = args[at] if len(args) > at else kwargs.pop(keyword)
            function(file, lambda write, file: write(*args[:at], file, *args[at + 1 :], **kwargs))

        return run

    def once(file: Any, write_with: Callable[..., None]) -> None:
        mesh = default_mesh()
        where = open_device(mesh, "cpu")
        try:
            path = agreed_path(where, mesh, file, suffix)
        except (TypeError, ValueError) as error:  # an open file, or a path of each rank's own
            if not is_refusal(error):
                raise
            return write_with(serial, file)
        if where.has_values:
            with draft_of(mesh, path) as draft:
                on_first_rank(mesh, lambda: write_with(serial, draft if draft != path else file))
        return None

    def in_pieces(file: Any, write_with: Callable[..., None]) -> None:
        if not is_path(file):
            raise refusal(TypeError("each rank writes to its own open file"))
        write_with(distributed, with_suffix(os.fsdecode(file), suffix))

    return Routes(namesake.__name__, with_file(once), with_file(in_pieces))


OVERRIDES.update({
    np.save: _writer(np.save, save, ".npy"),
    np.savez: _writer(np.savez, savez, ".npz"),
    np.savez_compressed: _writer(np.savez_compressed, savez_compressed, ".npz"),
    np.savetxt: _writer(np.savetxt, savetxt, keyword="fname"),
    np.ndarray.tofile: _writer(np.ndarray.tofile, OPERATIONS["tofile"]),
    np.ndarray.dump: _writer(np.ndarray.dump, OPERATIONS["dump"]),
})  # fmt: skip


def _read(distributed: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    return by_operation(
        Routes(distributed.__name__, distributed, distributed), Operands(args, kwargs)
    )


def automatic_fromfile(file: Any, *args: Any, **kwargs: Any) -> Any:
    try:
        return _read(fromfile, (file, *args), kwargs)
    except (TypeError, ValueError) as error:
        if not is_refusal(error):
            raise
    return call(Routes.of(np.fromfile, None), (file, *args), kwargs)


def automatic_load(
    file: Any, mmap_mode: Any = None, allow_pickle: bool = False, *args: Any, **kwargs: Any
) -> Any:
    """What holds pickles, is mapped or is open already, each rank loads whole with NumPy."""

    def by_numpy() -> Any:
        return call(Routes.of(np.load, None), (file, mmap_mode, allow_pickle, *args), kwargs)

    if mmap_mode is not None:
        return by_numpy()
    try:
        loaded = _read(load, (file, None, allow_pickle, *args), kwargs)
    except (TypeError, ValueError) as error:
        if not (is_refusal(error) or allow_pickle):
            raise
        return by_numpy()
    return _AutomaticArchive(loaded, by_numpy) if isinstance(loaded, Archive) else loaded


class _AutomaticArchive(Archive):
    def __init__(self, archive: Archive, by_numpy: Callable[[], Any]) -> None:
        vars(self).update(vars(archive), _by_numpy=by_numpy)

    def __getitem__(self, name: str) -> Any:
        def load(layout: Any) -> Any:
            return Archive.__getitem__(self, name)

        try:
            return _read(load, (), {"layout": self._layout})
        except ValueError as error:
            if not is_refusal(error):
                raise
        with vars(self)["_by_numpy"]() as archive:
            return placed(archive[name])
