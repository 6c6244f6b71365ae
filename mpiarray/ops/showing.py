"""Printing an array that no rank has."""

import itertools
from typing import Any

import numpy as np

from ..core.array import DistArray
from ..core.table import operation, takes_boxes
from ..devices import HOST
from ..layout.tiling import owned_by
from .operands import Home
from .results import new_array


@operation
@takes_boxes
def show(*values: Any, **options: Any) -> None:
    """`print`, once, with each `DistArray` as NumPy would print the whole of it.

    Collective. Only the elements that are printed move, to rank 0; `numpy.set_printoptions` says
    how many those are. `options` are those of `print`.
    """
    arrays = [value for value in values if isinstance(value, DistArray)]
    mesh = Home.of(arrays[:1]).mesh
    if any(
        array.mesh._processes[0] != mesh._processes[0] for array in arrays if _is_divided(array)
    ):
        raise ValueError("arrays that are shown together need meshes that begin with the same rank")
    texts = [_summary(value) if isinstance(value, DistArray) else value for value in values]
    if mesh.rank == 0:
        print(*texts, **{"flush": True, **options})


def _is_divided(array: DistArray) -> bool:
    return not array._share.tiling.is_replicated


def _summary(array: DistArray) -> str:
    if not _is_divided(array):
        return str(array)
    settings = np.get_printoptions()
    is_summary = array.size > settings["threshold"]
    corners = _corners_on_root(array, max(settings["edgeitems"] if is_summary else array.size, 1))
    if not (array.has_values and array.mesh.rank == 0):
        return repr(array)
    with np.printoptions(threshold=0 if is_summary else settings["threshold"]):
        return str(corners._share.readable(corners.local, HOST))


def _corners_on_root(array: DistArray, edge: int) -> DistArray:
    """A long axis keeps both its ends, and one unset element between them for NumPy to skip."""
    shape = tuple(min(length, 2 * edge + 1) for length in array.shape)
    corners = new_array(
        owned_by(array.mesh, shape, 0), array.dtype, array._share.device, zeroed=True
    )
    ends = slice(edge), slice(-edge, None)
    per_axis = [ends if length > 2 * edge else [slice(None)] for length in array.shape]
    for key in itertools.product(*per_axis):
        corners[(*key, ...)] = array[(*key, ...)]
    return corners
