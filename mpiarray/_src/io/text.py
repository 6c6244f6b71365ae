"""`savetxt`: rank 0 formats and writes, a piece at a time."""

from contextlib import ExitStack, nullcontext
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..layout.region import Region
from ..layout.tiles import tiles
from .paths import agreed_path, is_path
from .replacing import draft_of
from .saving import array_to_save, writer
from .stored import on_first_rank, opened_on_first_rank
from .streaming import stream_out

FORMATTED_AT_ONCE = 2**14
"""Elements. As Python objects and as text, they take ten times their memory."""


@writer(np.savetxt)
def savetxt(
    fname: Any,
    X: Any,
    fmt: Any = "%.18e",
    delimiter: str = " ",
    newline: str = "\n",
    header: str = "",
    footer: str = "",
    comments: str = "# ",
    encoding: str | None = None,
) -> None:
    """Write a vector or a matrix as text, with NumPy's bytes.

    Collective. Rank 0 receives the array in bounded pieces. A path is replaced in one step; of an
    open file, rank 0's is written. Of a plain array it is NumPy's own, on the rank that calls it.
    """
    array = array_to_save(X)
    if array.ndim not in (1, 2):
        raise ValueError(f"Expected 1D or 2D array, got {array.ndim}D array instead")
    mesh, source = array.mesh, array._share
    is_one_format = isinstance(fmt, str) and fmt.count("%") == 1
    rows = None if is_one_format or array.ndim == 1 else (1, array.shape[1])
    path = agreed_path(source.device, mesh, fname) if is_path(fname) else None
    if not array.has_values:
        stream_out(source, chunks=rows, sequential=True)
        return

    def write_piece(region: Region, values: NDArray[Any]) -> None:
        """A part of a long row ends in the delimiter."""
        for tile in [(slice(None),) * 2] if rows else tiles(values.shape, FORMATTED_AT_ONCE):
            goes_on = array.ndim == 2 and not rows and region[1][0] + tile[1].stop < array.shape[1]
            write(values[tile], newline=delimiter if goes_on else newline)

    with ExitStack() as stack:
        if path is None:
            opening: Any = partial(nullcontext, fname)
        else:
            draft = stack.enter_context(draft_of(mesh, path))
            opening = partial(np.lib.npyio.DataSource().open, draft, "wt", encoding)
        file = stack.enter_context(opened_on_first_rank(mesh, opening))
        write = partial(
            np.savetxt, file, fmt=fmt, delimiter=delimiter, newline=newline, encoding=encoding
        )
        nothing = np.empty((0, *array.shape[1:]) if rows else 0, array.dtype)
        empty_rows = nothing if array.size else np.empty(array.shape, array.dtype)
        on_first_rank(mesh, lambda: write(empty_rows, header=header, comments=comments))
        stream_out(source, write_piece, rows, sequential=True)
        on_first_rank(mesh, lambda: write(nothing, footer=footer, comments=comments))
