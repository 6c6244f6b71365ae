"""What the formats have in common."""

import importlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..array.share import Share
from ..comm.files import shared_file
from ..comm.local_errors import is_local, on_each_rank
from ..comm.predicting import poll
from ..devices import HOST
from ..devices.base import DType, as_bytes
from ..layout.region import Region, Shape, ravelled
from ..refusals import refusal
from .netcdf.packing import Packing
from .streaming import PieceIO, stream_in, stream_out

Result = TypeVar("Result")

DEFAULT_DATASET = "data"


class Header(NamedTuple):
    """What a file says of the array in it."""

    shape: Shape
    dtype: DType
    offset: int | None = None
    """Where the elements start, if they are one run of bytes."""
    is_fortran: bool = False
    chunks: Shape | None = None
    dataset: str = ""
    packing: Packing = Packing()


Getter = Callable[[tuple[slice, ...], NDArray[Any]], None]
"""It fills C-contiguous memory with what these slices, of positive steps, select of a dataset."""


def on_first_rank(mesh: Any, act: Callable[[], Result]) -> Result:
    """Give all ranks the result, or the error, of what rank 0 alone does. Collective."""
    answers: Any = poll(HOST, mesh, lambda: act() if mesh.rank == 0 else None)
    return answers[0]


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


def write_run(path: str, offset: int, source: Share) -> None:
    """Write the elements in C order, into a file that exists. Collective."""
    mesh: Any = source.tiling.grid
    with shared_file(mesh, path, writing=True) as file:
        write, idle = _by_offset(file.write, offset, source.tiling.shape)
        stream_out(source, write, idle=idle)


def read_run(path: str, offset: int, stored: DType, target: Share) -> None:
    """The reverse of `write_run`. Collective."""
    mesh: Any = target.tiling.grid
    with shared_file(mesh, path, writing=False) as file:
        read, idle = _by_offset(file.read, offset, target.tiling.shape)
        stream_in(target, stored, read, idle=idle)


def _by_offset(
    move: Callable[[int, Any], None], offset: int, shape: Shape
) -> tuple[PieceIO, Callable[[], None]]:
    """A collective read or write of a piece, and the same of nothing."""

    def access(region: Region, values: NDArray[Any]) -> None:
        first = ravelled([start for start, _ in region], shape) if shape else 0
        move(offset + first * values.itemsize, as_bytes(values))

    return access, lambda: move(0, np.empty(0, np.uint8))


def checked(header: Header, path: str) -> Header:
    """Refuse what no array could be. The axes of a subarray dtype become the array's."""
    if header.dtype.hasobject:
        reason = "holds pickled objects or items of varying length, which mpiarray never loads"
        raise refusal(ValueError(f"{path!r} {reason}"))
    try:
        if any(isinstance(length, bool) for length in header.shape):
            raise ValueError("a length is no integer")
        shape, dtype = header.shape + header.dtype.shape, header.dtype.base
        np.broadcast_to(np.empty((), dtype), shape)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{path!r} has an impossible shape, {header.shape}: {error}") from None
    chunks = header.chunks and header.chunks + header.dtype.shape
    return header._replace(shape=shape, dtype=dtype, chunks=chunks or None)


def only_dataset(names: Sequence[str], path: str) -> str:
    if len(names) != 1:
        advice = "; name one with dataset=" if names else ""
        raise ValueError(f"{path!r} holds {_listed(names)}{advice}")
    return names[0]


def no_such_dataset(name: str, names: Sequence[str], path: str) -> KeyError:
    return KeyError(f"{path!r} has no dataset {name!r}; it holds {_listed(names)}")


def _listed(names: Sequence[str]) -> str:
    shown = [*map(repr, sorted(names)[:20]), *["..."] * (len(names) > 20)]
    return f"the datasets {', '.join(shown)}" if names else "no dataset"


def optional_module(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImportError(f"this format needs {name}: pip install {name}", name=name) from error


@contextmanager
def decoding(path: str, kind: str) -> Iterator[None]:
    """Turn whatever a parser or a decompressor raises into one error that names the file."""
    try:
        yield
    except Exception as error:
        if isinstance(error, OSError) and (error.errno or 0) > 0:  # NetCDF's own are negative
            raise
        reason = str(error)[:300] or type(error).__name__
        raise ValueError(f"{path!r} is damaged, or is not {kind}: {reason}") from None
