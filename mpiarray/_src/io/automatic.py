"""NumPy's functions of files, for automatic arrays. A path is written once, whatever the route."""

import io
import os
import pickle
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np

from .. import settings
from ..automatic.calls import Routes, by_operation, call
from ..automatic.operands import Operands
from ..automatic.results import placed
from ..comm.lockstep import is_main_thread, may_be_alone
from ..comm.mesh import alone, default_mesh
from ..comm.opening import open_device
from ..devices.selection import is_gpu_array
from ..dispatch.arguments import is_distributed
from ..dropin.routes import OVERRIDES
from ..refusals import is_refusal, refusal
from .arrays import load, save
from .npz import Archive, Encoded, savez, savez_compressed
from .paths import agreed_path, is_path, with_suffix
from .raw import dump, fromfile, tofile
from .replacing import draft_of
from .stored import on_first_rank
from .text import savetxt


def _writer(
    namesake: Any, distributed: Callable[..., Any], suffix: str = "", keyword: str = "file"
) -> Routes:
    """The file is the first argument of a function, and the second of a method."""
    at = int(namesake in (np.ndarray.tofile, np.ndarray.dump))
    serial = getattr(namesake, "_implementation", namesake)

    def split(args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Any, Sequence[Any]]:
        """The file, which is taken out of `kwargs`, and the positional arguments after it."""
        if len(args) <= at and keyword not in kwargs:
            serial(*args, **kwargs)  # for NumPy's own message
        return (args[at] if len(args) > at else kwargs.pop(keyword)), args[at + 1 :]

    def whole(*args: Any, **kwargs: Any) -> None:
        file, rest = split(args, kwargs)
        if suffix:  # rank 0 will pickle alone, so the sharded arrays in objects are gathered now
            rest, kwargs = _for_objects(lambda item: pickle.loads(pickle.dumps(item)), rest, kwargs)
        if not is_main_thread():
            return serial(*args[:at], file, *rest, **kwargs)
        with alone() if may_be_alone() else nullcontext():
            return _write_once(file, suffix, lambda to: serial(*args[:at], to, *rest, **kwargs))

    def in_pieces(*args: Any, **kwargs: Any) -> None:
        file, rest = split(args, kwargs)
        if suffix == ".npz":  # a dict of parameters is no reason to gather the arrays beside it
            encode = partial(_encoded, allow_pickle=kwargs.get("allow_pickle", True))
            rest, kwargs = _for_objects(encode, rest, kwargs)
        if not is_path(file):
            raise refusal(TypeError("each rank writes to its own open file"))
        distributed(*args[:at], with_suffix(os.fsdecode(file), suffix), *rest, **kwargs)

    return Routes(namesake.__name__, whole, in_pieces)


def _write_once(file: Any, suffix: str, write: Callable[[Any], None]) -> None:
    mesh = default_mesh()
    where = open_device(mesh, "cpu")
    try:
        path = agreed_path(where, mesh, file, suffix)
    except (TypeError, ValueError) as error:  # an open file, or a path of each rank's own
        if not is_refusal(error):
            raise
        return write(file)
    if where.has_values:
        with draft_of(mesh, path) as draft:
            on_first_rank(mesh, lambda: write(draft if draft != path else file))
    return None


def _encoded(value: Any, allow_pickle: bool) -> Encoded:
    np.save(file := io.BytesIO(), value, allow_pickle)
    return Encoded(file.getbuffer())


def _for_objects(
    convert: Callable[[Any], Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[Sequence[Any], dict[str, Any]]:
    """The arguments, with `convert` applied to those that NumPy would pickle."""

    def converted(value: Any) -> Any:
        is_array = is_distributed([value]) or is_gpu_array(value)
        return convert(value) if not is_array and np.asanyarray(value).dtype.hasobject else value

    return [*map(converted, args)], {name: converted(value) for name, value in kwargs.items()}


OVERRIDES.update({
    np.save: _writer(np.save, save, ".npy"),
    np.savez: _writer(np.savez, savez, ".npz"),
    np.savez_compressed: _writer(np.savez_compressed, savez_compressed, ".npz"),
    np.savetxt: _writer(np.savetxt, savetxt, keyword="fname"),
    np.ndarray.tofile: _writer(np.ndarray.tofile, tofile),
    np.ndarray.dump: _writer(np.ndarray.dump, dump),
})  # fmt: skip


def _read(distributed: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    routes = Routes(distributed.__name__, distributed, distributed)
    return by_operation(routes, Operands(args, kwargs))


def _is_own(file: Any) -> bool:
    """Whether this rank reads the file by itself, since the others may not ask for it."""
    is_file = may_be_alone() and is_path(file) and os.path.isfile(file)
    return is_file and os.path.getsize(file) <= settings.SMALL_BYTES


def automatic_fromfile(file: Any, *args: Any, **kwargs: Any) -> Any:
    try:
        if not _is_own(file):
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

    if mmap_mode is not None or _is_own(file):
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
        vars(self).update(vars(archive))
        self._by_numpy = by_numpy

    def __getitem__(self, name: str) -> Any:
        def load(layout: Any) -> Any:
            return Archive.__getitem__(self, name)

        try:
            return _read(load, (), {"layout": self._loader.layout})
        except ValueError as error:
            if not is_refusal(error):
                raise
        with self._by_numpy() as archive:
            return placed(archive[name])
