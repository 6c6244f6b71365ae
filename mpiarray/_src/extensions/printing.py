"""Printing an array that no rank has."""

import io
import itertools
from typing import Any, TextIO

import numpy as np

from ..array.distarray import DistArray
from ..comm.mesh import channel_along
from ..devices import HOST
from ..diagnostics.recording import call_as
from ..dispatch.arguments import is_replicated
from ..dispatch.operands import Context
from ..dispatch.results import new_array
from ..layout.grid import Grid
from ..layout.tiling import owned_by
from ..numpy.declaring import takes_automatic


@takes_automatic
def show(
    *values: Any,
    sep: str | None = " ",
    end: str | None = "\n",
    file: TextIO | None = None,
    flush: bool = True,
) -> None:
    """`print`, once, with each `DistArray` as NumPy would print the whole of it.

    Collective. Only the elements that are printed move, to rank 0; `numpy.set_printoptions` says
    how many those are. Other values, and `file`, are rank 0's, and may differ on the others.
    """
    arrays = [value for value in values if isinstance(value, DistArray)]
    mesh = _mesh_for(arrays)
    summaries = iter(call_as("show", _summaries, arrays, {}))
    texts = [next(summaries) if isinstance(value, DistArray) else value for value in values]
    # The others print too, so that a bad argument raises on all.
    print(*texts, sep=sep, end=end, file=file if mesh.rank == 0 else io.StringIO(), flush=flush)


def summary_for_all(array: DistArray) -> str:
    """What `show` would print, on every rank. Collective."""

    def agreed(array: DistArray) -> str:
        text = _summary(array)
        return channel_along(array.mesh).poll(lambda: text if array.mesh.rank == 0 else "")[0]

    return call_as("str", agreed, (array,), {})


def _mesh_for(arrays: list[DistArray]) -> Grid:
    """The mesh whose rank 0 gets the corners."""
    divided = [array for array in arrays if not is_replicated(array)]
    if len({array.mesh._processes[0] for array in divided}) > 1:
        raise ValueError("arrays that are shown together need meshes that begin with the same rank")
    return Context.of((divided or arrays)[:1]).mesh


def _summaries(*arrays: DistArray) -> list[str]:
    return [_summary(array) for array in arrays]


def _summary(array: DistArray) -> str:
    if is_replicated(array):
        return str(array)
    settings = np.get_printoptions()
    is_summary = array.size > settings["threshold"]
    corners = _corners_on_first_rank(
        array, max(settings["edgeitems"] if is_summary else array.size, 1)
    )
    if not (array.has_values and array.mesh.rank == 0):
        return repr(array)
    with np.printoptions(threshold=0 if is_summary else settings["threshold"]):
        return str(corners._share.readable(corners.local, HOST))


def _corners_on_first_rank(array: DistArray, edge: int) -> DistArray:
    """A long axis keeps both its ends, and one unset element between them for NumPy to skip."""
    shape = tuple(min(length, 2 * edge + 1) for length in array.shape)
    tiling = owned_by(array.mesh, shape, 0)
    corners = new_array(tiling, array.dtype, array._share.device, zeroed=True)
    ends = slice(edge), slice(-edge, None)
    per_axis = [ends if length > 2 * edge else [slice(None)] for length in array.shape]
    for key in itertools.product(*per_axis):
        corners[(*key, ...)] = array[(*key, ...)]
    return corners
