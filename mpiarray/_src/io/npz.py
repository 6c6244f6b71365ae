"""NumPy's archives. A zip file is written and checked from start to end, so rank 0 does that."""

import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..array.distarray import DistArray
from ..devices.base import as_bytes
from ..diagnostics.recording import call_as
from ..dispatch.operands import Context
from ..layout.region import Region
from ..numpy.variants import variant
from . import npy
from .loading import Loader
from .paths import agreed_path, naming
from .replacing import draft_of
from .saving import array_to_save, in_npy_order, writer
from .stored import Header, decoding, no_such_dataset, on_first_rank, opened_on_first_rank
from .streaming import stream_in, stream_out

_KIND = "a .npz file"


class Encoded(bytes):
    """A whole .npy file, which every rank has."""


def _archive(name: str, /, file: Any, *args: Any, allow_pickle: bool = True, **kwds: Any) -> None:
    """{} The path gets ".npz" added if it lacks that.

    Collective. Rank 0 receives the arrays in bounded pieces, and the file is replaced in one step.
    Nothing is ever pickled. Of plain arrays alone it is NumPy's own, on the rank that calls it.
    """
    for number, value in enumerate(args):
        if kwds.setdefault(f"arr_{number}", value) is not value:
            raise ValueError(f"Cannot use un-named variables and keyword arr_{number}")
    _write(file, kwds, zipfile.ZIP_STORED if name == "savez" else zipfile.ZIP_DEFLATED)


savez = variant(_archive, "savez", "Write several arrays to one archive.", writer(np.savez))
savez_compressed = variant(
    _archive, "savez_compressed", "`savez`, with compression.", writer(np.savez_compressed)
)


def _write(file: Any, values: Mapping[str, Any], compression: int) -> None:
    mesh: Any = Context.of(values.values()).mesh
    with mesh:
        arrays = {
            name: array_to_save(v) for name, v in values.items() if not isinstance(v, Encoded)
        }
    if any(tuple(a.mesh._processes) != tuple(mesh._processes) for a in arrays.values()):
        raise ValueError("the arrays of one archive need meshes of the same ranks, in one order")
    device = next(iter(arrays.values()))._share.device if arrays else Context.of(()).device
    path = agreed_path(device, mesh, file, ".npz")
    if not all(array.has_values for array in arrays.values()):
        for array in arrays.values():
            stream_out(array._share, sequential=True)
        return
    with (
        draft_of(mesh, path) as draft,
        opened_on_first_rank(mesh, partial(zipfile.ZipFile, draft, "w", compression)) as archive,
    ):
        for name, value in values.items():
            if name in arrays:
                _write_member(archive, name, arrays[name])
            else:
                write = partial(zipfile.ZipFile.writestr, archive, f"{name}.npy", value)
                on_first_rank(mesh, write)


def _write_member(archive: zipfile.ZipFile, name: str, array: DistArray) -> None:
    source, header = in_npy_order(array)
    opening = partial(zipfile.ZipFile.open, archive, f"{name}.npy", "w", force_zip64=True)
    with opened_on_first_rank(array.mesh, opening) as member:
        on_first_rank(array.mesh, lambda: member.write(npy.encoded(header)))
        stream_out(source, lambda _, values: member.write(as_bytes(values)), sequential=True)


class Archive(Mapping[str, DistArray]):
    """What `load` gives for a .npz file: its arrays by name.

    Looking one up reads it, and is collective. Close the archive, or use it in a `with` block.
    """

    def __init__(self, path: str, loader: Loader, max_header_size: int) -> None:
        self._path, self._loader, self._limit = path, loader, max_header_size
        self._is_open = True
        self._zip: Any = None
        self._members: dict[str, str] = self._ask(self._open)
        self.files = list(self._members)
        """The names of the arrays."""

    def _ask(self, question: Any) -> Any:
        if not self._is_open:
            raise ValueError(f"the archive {self._path!r} has been closed")
        with naming(self._path):
            return self._loader.ask(question)

    def _open(self) -> dict[str, str]:
        with decoding(self._path, _KIND):
            self._zip = zipfile.ZipFile(self._path)
        return {member.removesuffix(".npy"): member for member in self._zip.namelist()}

    def __getitem__(self, name: str) -> DistArray:
        member = self._members.get(name, name)
        if member not in self._members.values():
            raise no_such_dataset(name, self.files, self._path)
        arguments = self._loader.everyone, member  # the mesh tells a check who takes part
        return call_as("load", lambda mesh, member: self._read(member), arguments, {})

    def _read(self, member: str) -> DistArray:
        file: Any = None

        def describe() -> Header:
            nonlocal file
            with decoding(self._path, _KIND):
                file = stack.enter_context(self._zip.open(member))
            size = self._zip.getinfo(member).file_size
            return npy.parsed_header(file, size, f"{self._path}/{member}", self._limit)

        def read(region: Region, values: NDArray[Any]) -> None:
            with decoding(self._path, _KIND):
                as_bytes(values)[...] = np.frombuffer(file.read(values.nbytes), np.uint8)

        with ExitStack() as stack:
            header = self._ask(describe)
            fill = partial(stream_in, stored=header.dtype, read=read, sequential=True)
            return self._loader.new_array(header, fill)

    def __iter__(self) -> Iterator[str]:
        return iter(self.files)

    def __len__(self) -> int:
        return len(self.files)

    def __contains__(self, name: object) -> bool:
        return name in self._members or name in self._members.values()

    @property
    def f(self) -> "_Attributes":
        """The arrays as attributes: ``archive.f.u`` is ``archive["u"]``."""
        return _Attributes(self)

    def close(self) -> None:
        """Let go of the file. Not collective."""
        self._is_open = False
        if self._zip is not None:
            self._zip.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"NpzFile {self._path!r} with keys: {', '.join(self.files)}"


class _Attributes:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive

    def __getattr__(self, name: str) -> DistArray:
        if name.startswith("_") or name not in self._archive:
            raise AttributeError(f"the archive has no array {name!r}")
        return self._archive[name]
