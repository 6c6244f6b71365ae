"""Files without a header: `tofile` and `fromfile`. And `dump`, which pickles."""

import operator
import os
import sys
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..array.distarray import DistArray
from ..array.share import Share
from ..devices import HOST
from ..devices.base import DType
from ..dispatch.operation import operation
from ..layout.layout import Layout
from ..layout.region import Region
from ..numpy.declaring import creator, entry_point
from .loading import Loader
from .paths import Place, agreed_path, decoded, is_path, naming
from .replacing import draft_of, require_file, reserve
from .stored import Header, checked, on_first_rank, opened_on_first_rank, read_run, write_run
from .streaming import stream_in, stream_out

_READ_AT_ONCE = 2**20


@entry_point
@operation()
def tofile(array: DistArray, file: Any, sep: str = "", format: str = "") -> None:
    source, mesh = array._share, array.mesh
    path = agreed_path(source.device, mesh, file) if is_path(file) else None
    if not array.has_values:
        stream_out(source, sequential=bool(sep) or path is None)
        return
    with nullcontext() if path is None else draft_of(mesh, path) as draft:
        if draft is not None and draft != path and array.nbytes and not sep:
            on_first_rank(mesh, lambda: reserve(draft, array.nbytes))
            write_run(draft, 0, source)
            return
        opening: Any = partial(nullcontext, file) if draft is None else partial(open, draft, "wb")
        with opened_on_first_rank(mesh, opening) as opened:
            stream_out(source, partial(_append, opened, sep, format), sequential=True)


def _append(file: Any, sep: str, format: str, region: Region, values: NDArray[Any]) -> None:
    if sep and any(start for start, _ in region):
        np.array(["", ""]).tofile(file, sep, "%s")  # the separator alone, to any kind of file
    values.tofile(file, sep, format)


@entry_point
def dump(array: DistArray, file: Any) -> None:
    whole = np.asarray(array)
    if not is_path(file):
        whole.dump(file)
        return
    with draft_of(array.mesh, agreed_path(HOST, array.mesh, file)) as draft:
        on_first_rank(array.mesh, lambda: whole.dump(draft))


@creator
def fromfile(
    file: Any,
    dtype: DTypeLike = float,
    count: int = -1,
    sep: str = "",
    offset: int = 0,
    *,
    layout: Layout | None = None,
    device: str | None = None,
) -> DistArray:
    """Read what `tofile` has written to a path, as a vector. Collective.

    Each rank reads its own part of a binary file. Text, with `sep`, is read by rank 0 in bounded
    pieces, after a first pass that counts the numbers.
    """
    loader, stored = Loader(layout, device), np.dtype(dtype)
    count, offset = operator.index(count), operator.index(offset)
    HOST.check_dtype(stored)
    if sep and offset:
        raise TypeError("'offset' argument only permitted for binary files")
    given = loader.agreed(lambda: Place(decoded(file))).path

    def describe() -> tuple[str, Header]:
        require_file(path := os.path.realpath(given))
        found = _count_text(path, stored, sep, count) if sep else _count_bytes(path, stored, offset)
        length = found if count < 0 else min(count, found)
        return path, checked(Header((length,), stored, offset), path)

    with naming(given):
        path, header = loader.ask(describe)
        return loader.new_array(header, partial(_fill, path, header, sep))


def _count_bytes(path: str, dtype: DType, offset: int) -> int:
    if offset < 0 or not dtype.itemsize:
        raise ValueError("fromfile needs a dtype with a size, and an offset that is not negative")
    return max(os.path.getsize(path) - offset, 0) // dtype.itemsize


def _count_text(path: str, dtype: DType, sep: str, limit: int) -> int:
    total, most = 0, sys.maxsize if limit < 0 else limit
    with open(path, "rb") as file:
        while wanted := min(_READ_AT_ONCE, most - total):
            total += (found := np.fromfile(file, dtype, wanted, sep).size)
            if found < wanted:
                break
    return total


def _fill(path: str, header: Header, sep: str, target: Share) -> None:
    def parse(region: Region, values: NDArray[Any]) -> None:
        values[...] = np.fromfile(file, header.dtype, values.size, sep)

    if not target.device.has_values:
        stream_in(target, header.dtype, sequential=bool(sep))
    elif not sep:
        read_run(path, header.offset or 0, header.dtype, target)
    else:
        with opened_on_first_rank(target.tiling.grid, partial(open, path, "rb")) as file:
            stream_in(target, header.dtype, parse, sequential=True)
