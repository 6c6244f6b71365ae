"""The ufuncs with core axes: `matmul`, `matvec`, `vecmat` and `vecdot`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ....array.distarray import DistArray
from ....dispatch.arguments import is_stretched, unstretched
from ....layout.caching import cached
from ....layout.layout import Layout
from ....layout.region import as_integers
from ....ops.arrays import as_view, move_result
from ....ops.linalg.products import contract
from ...declaring import entry_point
from ...manipulation.axes import expand_dims
from ...variants import variant
from .pairwise import Labels, as_operand, in_order, lengths_of, tiled_once, tiny_like, unbroadcast

_ROW, _SUMMED, _COLUMN = range(3)
"""The core labels. Those of the stack count down from -1, which aligns them from the right."""


def _gufunc(
    name: str, /, x1: Any, x2: Any, out: Any = None, layout: Layout | None = None, **options: Any
) -> DistArray:
    """Collective. Whatever is cheapest moves, in panels if it is large."""
    ufunc, a, b = getattr(np, name), as_operand(x1), as_operand(x2)
    sample = ufunc(tiny_like(a), tiny_like(b), **options)
    if out is not None:
        ufunc(tiny_like(a), tiny_like(b), out=tiny_like(out), **options)
    cores = _core_labels(name, a.ndim, b.ndim)
    places = _core_axes(cores, options)
    first, second = _labels(a.ndim, cores[0], places[0]), _labels(b.ndim, cores[1], places[1])
    lengths = lengths_of((a.shape, b.shape), (first, second), exact=(_SUMMED,))
    (a, first), (b, second) = unbroadcast(a, first, lengths), unbroadcast(b, second, lengths)
    if name in ("vecdot", "vecmat") and a.dtype.kind == "c":
        a, b = tiled_once([a, b])
        # The conjugate of a whole broadcast view would move to the default layout.
        a = np.broadcast_to(unstretched(a).conj(), a.shape) if is_stretched(a) else a.conj()
    if options.get("keepdims"):
        output, like = _labels(sample.ndim - 1, (), ()), as_view([], a, b, out, layout=layout)
        result = contract(a, b, (first, second), output, sample.dtype, like=like)
        result = move_result(expand_dims(result, places[2]).copy(), out, layout)
    else:
        output = _labels(sample.ndim, cores[2], places[2])
        result = contract(a, b, (first, second), output, sample.dtype, out, layout)
    return in_order(result, options.get("order"), out)


matmul = variant(_gufunc, "matmul", "", entry_point)
matvec = variant(_gufunc, "matvec", "", entry_point)
vecmat = variant(_gufunc, "vecmat", "", entry_point)
vecdot = variant(_gufunc, "vecdot", "", entry_point)


@cached
def _core_labels(name: str, first_ndim: int, second_ndim: int) -> tuple[Labels, ...]:
    """Those of the two operands and of the result."""
    rows = (_ROW,) * (name in ("matmul", "matvec") and first_ndim > 1)
    columns = (_COLUMN,) * (name in ("matmul", "vecmat") and second_ndim > 1)
    return (*rows, _SUMMED), (_SUMMED, *columns), rows + columns


def _core_axes(cores: Sequence[Labels], options: dict[str, Any]) -> list[tuple[int, ...]]:
    """Where the core axes of the three arrays are. NumPy has checked the options."""
    counts = [len(cores[0]), len(cores[1]), len(cores[2]) + bool(options.get("keepdims"))]
    if "axis" in options:
        return [as_integers(options["axis"]) * count for count in counts]
    given = [as_integers(axes) for axes in options.get("axes", [])]
    return [*given, *(tuple(range(-count, 0)) for count in counts[len(given) :])]


@cached
def _labels(ndim: int, core: Labels, axes: tuple[int, ...]) -> Labels:
    placed = dict(zip(normalize_axis_tuple(axes, ndim), core, strict=True))
    stack = iter(range(len(core) - ndim, 0))
    return tuple([placed[axis] if axis in placed else next(stack) for axis in range(ndim)])
