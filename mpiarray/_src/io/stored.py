"""What the formats have in common."""

import importlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..array.share import Share
from ..comm.files import shared_file
from ..comm.mesh import parent_of
from ..comm.predicting import poll
from ..devices import HOST
from ..devices.base import DType, as_bytes
from ..layout.region import Shape, ravelled
from ..refusals import refusal
from .streaming import Access, Piece, stream_in, stream_out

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


def on_first_rank(mesh: Any, act: Callable[[], Result]) -> Result:
    """Give all ranks the result, or the error, of what rank 0 alone does. Collective."""
    answers: Any = poll(HOST, mesh, lambda: act() if mesh.rank == 0 else None)
    return answers[0]


def on_first_member(mesh: Any, act: Callable[[], Result]) -> Result:
    """`on_first_rank`, of which the ranks outside the mesh hear too."""
    answers: Any = poll(HOST, parent_of(mesh), lambda: [act()] if mesh.rank == 0 else None)
    return next(filter(None, answers))[0]


def write_run(path: str, offset: int, source: Share) -> None:
    """Write the elements in C order, into a file that exists. Collective."""
    mesh: Any = source.tiling.grid
    with shared_file(mesh, path, writing=True) as file:
        stream_out(source, None, _by_offset(file.write, offset, source.tiling.shape))


def read_run(path: str, offset: int, stored: DType, target: Share) -> None:
    """The reverse of `write_run`. Collective."""
    mesh: Any = target.tiling.grid
    with shared_file(mesh, path, writing=False) as file:
        stream_in(target, None, stored, _by_offset(file.read, offset, target.tiling.shape))


def _by_offset(move: Callable[[int, Any], None], offset: int, shape: Shape) -> Access:
    def access(piece: Piece | None) -> None:
        if piece is None:
            move(0, np.empty(0, np.uint8))
            return
        region, block = piece
        first = ravelled([start for start, _ in region], shape) if shape else 0
        move(offset + first * block.itemsize, as_bytes(block))

    return access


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
        raise ValueError(
            f"{path!r} holds {listed(names)}" + "; name one with dataset=" * bool(names)
        )
    return names[0]


def no_such_dataset(name: str, names: Sequence[str], path: str) -> KeyError:
    return KeyError(f"{path!r} has no dataset {name!r}; it holds {listed(names)}")


def listed(names: Sequence[str]) -> str:
    shown = [*map(repr, sorted(names)[:20]), *["..."] * (len(names) > 20)]
    return f"the datasets {', '.join(shown)}" if names else "no dataset"


def extra(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"this format needs {module}: pip install {module}", name=module
        ) from error


@contextmanager
def decoding(path: str, kind: str) -> Iterator[None]:
    """Turn whatever a parser or a decompressor raises into one error that names the file."""
    try:
        yield
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise
        reason = str(error)[:300] or type(error).__name__
        raise ValueError(f"{path!r} is damaged, or is not {kind}: {reason}") from None
