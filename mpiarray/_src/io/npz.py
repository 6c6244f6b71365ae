"""NumPy's archives. A zip file is written and checked from start to end, so rank 0 does that."""

import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from typing import IO, Any, Self

import numpy as np

from ..array.distarray import DistArray
from ..array.share import Share
from ..comm.mesh import parent_of
from ..devices import Device
from ..devices.base import as_bytes
from ..diagnostics.recording import call_as
from ..dispatch.operands import Context
from ..layout.grid import Grid
from ..layout.layout import Layout
from ..numpy.variants import variant
from . import npy
from .drafts import draft_of, held_by_first
from .paths import agreed_path, naming
from .preparing import allocate, as_array, can_ask, fill_with_parent, is_fortran, writer
from .stored import Header, decoding, no_such_dataset, on_first_member, on_first_rank
from .streaming import Piece, no_access, stream_in, stream_out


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
        arrays = {name: as_array(v) for name, v in values.items() if not isinstance(v, Encoded)}
    if any(tuple(a.mesh._processes) != tuple(mesh._processes) for a in arrays.values()):
        raise ValueError("the arrays of one archive need meshes of the same ranks, in one order")
    device = next(iter(arrays.values()))._share.device if arrays else Context.of(()).device
    path = agreed_path(device, mesh, file, ".npz")
    if not all(array.has_values for array in arrays.values()):
        for array in arrays.values():
            stream_out(array._share, None, no_access, sequential=True)
        return
    with (
        draft_of(mesh, path) as draft,
        held_by_first(mesh, partial(zipfile.ZipFile, draft, "w", compression)) as archive,
    ):
        for name, value in values.items():
            if name in arrays:
                _write_member(archive, name, arrays[name])
            else:
                on_first_rank(
                    mesh, partial(zipfile.ZipFile.writestr, archive, f"{name}.npy", value)
                )


def _write_member(archive: zipfile.ZipFile, name: str, array: DistArray) -> None:
    header = Header(array.shape, array.dtype, is_fortran=is_fortran(array))
    opening = partial(zipfile.ZipFile.open, archive, f"{name}.npy", "w", force_zip64=True)

    def write(piece: Piece | None) -> None:
        if piece is not None:
            member.write(as_bytes(piece[1]))

    with held_by_first(array.mesh, opening) as member:
        on_first_rank(array.mesh, lambda: member.write(npy.encoded(header)))
        stream_out((array.T if header.is_fortran else array)._share, None, write, sequential=True)


class Archive(Mapping[str, DistArray]):
    """What `load` gives for a .npz file: its arrays by name.

    Looking one up reads it, and is collective. Close the archive, or use it in a `with` block.
    """

    def __init__(
        self, path: str, mesh: Grid, where: Device, layout: Layout | None, limit: int
    ) -> None:
        self._path, self._limit = path, limit
        self._mesh, self._where, self._layout = mesh, where, layout
        self._is_shared, self._is_open = can_ask(mesh, where), True
        self._zip: Any = None
        self._members: dict[str, str] = self._ask(self._open)
        self.files = list(self._members)
        """The names of the arrays."""

    def _ask(self, question: Any) -> Any:
        """Of the mesh's rank 0, if the others can be told."""
        if not self._is_open:
            raise ValueError(f"the archive {self._path!r} has been closed")
        with naming(self._path):
            return on_first_member(self._mesh, question) if self._is_shared else question()

    def _open(self) -> dict[str, str]:
        with decoding(self._path, "a .npz file"):
            self._zip = zipfile.ZipFile(self._path)
        return {member.removesuffix(".npy"): member for member in self._zip.namelist()}

    def __getitem__(self, name: str) -> DistArray:
        member = self._members.get(name, name)
        if member not in self._members.values():
            raise no_such_dataset(name, self.files, self._path)
        arguments = parent_of(self._mesh), member  # the mesh tells a check who takes part
        return call_as("load", lambda mesh, member: self._read(member), arguments, {})

    def _read(self, member: str) -> DistArray:
        with ExitStack() as stack:
            opened: list[IO[bytes]] = []

            def describe() -> Header:
                with decoding(self._path, "a .npz file"):
                    opened.append(stack.enter_context(self._zip.open(member)))
                size = self._zip.getinfo(member).file_size
                return npy.parsed_header(opened[0], size, f"{self._path}/{member}", self._limit)

            header = self._ask(describe)
            with self._mesh:  # type: ignore[attr-defined]
                array = allocate(header, self._layout, self._where)
            target = (array.T if header.is_fortran else array)._share
            fill_with_parent(self._mesh, self._where, partial(self._fill, target, header, opened))
        return array

    def _fill(self, target: Share, header: Header, opened: list[IO[bytes]]) -> None:
        def read(piece: Piece | None) -> None:
            if piece is not None:
                memory = as_bytes(piece[1])
                with decoding(self._path, "a .npz file"):
                    memory[...] = np.frombuffer(opened[0].read(memory.size), np.uint8)

        stream_in(target, None, header.dtype, read, sequential=True)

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
