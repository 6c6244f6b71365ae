"""The ufuncs with core axes: `matmul`, `matvec`, `vecmat` and `vecdot`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ....array.distarray import DistArray
from ....layout.caching import cached
from ....layout.layout import Layout
from ....layout.region import as_integers
from ....ops.arrays import move_result
from ....ops.linalg.products import contract
from ...declaring import entry_point
from ...manipulation.axes import expand_dims
from .pairwise import Factor, Labels, as_operand, conformed, in_order, model_for, tiny_like

_ROW, _SUMMED, _COLUMN = range(3)
"""The core labels. Those of the stack count down from -1, which aligns them from the right."""


@entry_point
def matmul(
    x1: Any, x2: Any, out: Any = None, layout: Layout | None = None, **options: Any
) -> DistArray:
    """Collective. Whatever is cheapest moves, in panels if it is large."""
    return _apply(np.matmul, (x1, x2), out, layout, options)


@entry_point
def matvec(
    x1: Any, x2: Any, out: Any = None, layout: Layout | None = None, **options: Any
) -> DistArray:
    return _apply(np.matvec, (x1, x2), out, layout, options)


@entry_point
def vecmat(
    x1: Any, x2: Any, out: Any = None, layout: Layout | None = None, **options: Any
) -> DistArray:
    return _apply(np.vecmat, (x1, x2), out, layout, options)


@entry_point
def vecdot(
    x1: Any, x2: Any, out: Any = None, layout: Layout | None = None, **options: Any
) -> DistArray:
    return _apply(np.vecdot, (x1, x2), out, layout, options)


def _apply(
    ufunc: np.ufunc, inputs: Sequence[Any], out: Any, layout: Layout | None, options: dict[str, Any]
) -> DistArray:
    arrays = list(map(as_operand, inputs))
    samples = list(map(tiny_like, arrays))
    sample = ufunc(*samples, **options)
    if out is not None:
        ufunc(*samples, out=tiny_like(out), **options)
    cores = _core_labels(ufunc, arrays[0].ndim, arrays[1].ndim)
    places = _core_axes(cores, options)
    factors = [Factor(a, _labels(a.ndim, cores[i], places[i])) for i, a in enumerate(arrays)]
    (a, first), (b, second) = conformed(factors, exact=(_SUMMED,))
    if ufunc.__name__ in ("vecdot", "vecmat") and a.dtype.kind == "c":
        a = a.conj()
    if options.get("keepdims"):
        output, like = _labels(sample.ndim - 1, (), ()), model_for(a, b, out, layout=layout)
        result = contract(a, b, (first, second), output, sample.dtype, None, None, like)
        result = move_result(expand_dims(result, places[2]).copy(), out, layout)
    else:
        output = _labels(sample.ndim, cores[2], places[2])
        result = contract(a, b, (first, second), output, sample.dtype, out, layout)
    return in_order(result, options.get("order"), out)


def _core_labels(ufunc: np.ufunc, first_ndim: int, second_ndim: int) -> tuple[Labels, ...]:
    """Those of the two operands and of the result."""
    name = ufunc.__name__  # NumPy before 2.2 has no matvec or vecmat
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
