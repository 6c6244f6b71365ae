"""NumPy's own format."""

import io
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ..array.share import Share
from . import replacing
from .stored import Getter, Header, checked, decoding


def read_header(path: str, max_header_size: int) -> Header | None:
    """None for an archive, which NumPy too knows by its content."""
    with open(path, "rb") as file:
        if file.peek(4).startswith((b"PK\x03\x04", b"PK\x05\x06")):
            return None
        return parsed_header(file, os.fstat(file.fileno()).st_size, path, max_header_size)


def parsed_header(file: IO[bytes], size: int, path: str, max_header_size: int) -> Header:
    """The header of an open file of `size` bytes, which is left at its first element."""
    with decoding(path, "a .npy file"):
        shape, is_fortran, dtype = _parsed(file, max_header_size)
        if dtype.shape:
            raise ValueError(f"no array has the dtype {dtype}")
    header, found = checked(Header(shape, dtype, file.tell(), is_fortran), path), size - file.tell()
    if found < (needed := math.prod(shape) * dtype.itemsize):
        raise ValueError(
            f"{path!r} is truncated: shape {shape} of {dtype} needs {needed:,} bytes, "
            f"but it has {found:,}"
        )
    return header


def _parsed(file: IO[bytes], limit: int) -> Any:
    """NumPy has no public reader of version 3, and reads a header of any length into memory."""
    version = npy.read_magic(file)
    if version not in ((1, 0), (2, 0), (3, 0)):
        raise ValueError(f"its format version is {version}")
    length = int.from_bytes(file.read(2 if version == (1, 0) else 4), "little")
    raw = file.read(min(length, 4 * limit + 4))
    text = raw.decode("utf-8" if version == (3, 0) else "latin-1")
    if len(text) > limit:
        raise ValueError(f"its header has {length:,} bytes, but max_header_size is {limit:,}")
    if len(raw) < length:
        raise ValueError("it is truncated within the header")
    escaped = text.encode("latin-1", "backslashreplace")  # the same literal, in version 2
    stream = io.BytesIO(len(escaped).to_bytes(4, "little") + escaped)
    return npy.read_array_header_2_0(stream, max_header_size=len(escaped))


@contextmanager
def reading(path: str, header: Header) -> Iterator[Getter]:
    """For a part of the array. The file is mapped anew for each piece, so its pages are let go."""

    def get(key: tuple[slice, ...], values: NDArray[Any]) -> None:
        order: Any = "F" if header.is_fortran else "C"
        values[...] = np.memmap(path, header.dtype, "r", header.offset or 0, header.shape, order)[
            key
        ]

    yield get


def write(path: str, header: Header, source: Share) -> None:
    """`source` has the axes in the order of the file. Collective."""

    def prepare(scratch: str) -> int:
        replacing.create(scratch, path)
        offset = Path(scratch).write_bytes(encoded(header))
        replacing.reserve(scratch, offset + source.tiling.size * source.dtype.itemsize)
        return offset

    replacing.write_in_parallel(path, source, prepare)


class _Escaped:
    """With escapes in its field names, no header needs version 3, which has no public writer."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self._descr = npy.dtype_to_descr(dtype)

    def __repr__(self) -> str:
        return ascii(self._descr)


def encoded(header: Header) -> bytes:
    descr, stream = _Escaped(header.dtype), io.BytesIO()
    fields: Any = {"descr": descr, "fortran_order": header.is_fortran, "shape": header.shape}
    try:
        npy.write_array_header_1_0(stream, fields)
    except ValueError:  # too long
        npy.write_array_header_2_0(stream, fields)
    return stream.getvalue()
