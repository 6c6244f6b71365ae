"""The ufuncs with core axes: `matmul`, `matvec`, `vecmat` and `vecdot`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ....array.distarray import DistArray
from ....dispatch.operands import Context, tiny_like
from ....layout.caching import cached
from ....layout.layout import Layout
from ....layout.region import as_integers
from ....ops.arrays import move_result
from ....rules.product import Labels
from ...declaring import entry_point
from ...manipulation.axes import expand_dims
from .pairwise import Factor, in_order, lengths_of, multiplied, tiny_out, unbroadcast

_ROW, _SUMMED, _COLUMN = range(3)
"""The core labels. Those of the stack count down from -1, which aligns them from the right."""


@entry_point
def matmul(x1: Any, x2: Any, out: Any = None, layout: Layout | None = None, **options: Any) -> Any:
    """Collective. Whatever is cheapest moves, in panels if it is large."""
    return _apply(np.matmul, (x1, x2), out, layout, options)


@entry_point
def matvec(x1: Any, x2: Any, out: Any = None, layout: Layout | None = None, **options: Any) -> Any:
    return _apply(np.matvec, (x1, x2), out, layout, options)


@entry_point
def vecmat(x1: Any, x2: Any, out: Any = None, layout: Layout | None = None, **options: Any) -> Any:
    return _apply(np.vecmat, (x1, x2), out, layout, options)


@entry_point
def vecdot(x1: Any, x2: Any, out: Any = None, layout: Layout | None = None, **options: Any) -> Any:
    return _apply(np.vecdot, (x1, x2), out, layout, options)


def _apply(
    ufunc: np.ufunc, inputs: Sequence[Any], out: Any, layout: Layout | None, options: dict[str, Any]
) -> Any:
    context = Context.of([*inputs, out], layout)
    shares = [context.share(value) for value in inputs]
    samples = [tiny_like(share) for share in shares]
    sample = ufunc(*samples, **options)
    if out is not None:
        ufunc(*samples, out=tiny_out(out), **options)
    cores = _core_labels(ufunc, samples[0].ndim, samples[1].ndim)
    places = _core_axes(cores, options)
    factors = [
        Factor(share, _labels(share.tiling.ndim, core, axes))
        for share, core, axes in zip(shares, cores, places, strict=False)
    ]
    lengths = lengths_of(factors, exact=(_SUMMED,))
    first, second = (unbroadcast(factor, lengths) for factor in factors)
    if ufunc.__name__ in ("vecdot", "vecmat") and first.share.dtype.kind == "c":
        first = first._replace(share=DistArray(first.share).conj()._share)
    if options.get("keepdims"):
        output = _labels(sample.ndim - 1, (), ())
        result = expand_dims(multiplied(context, (first, second), output, sample.dtype), places[2])
        result = move_result(result.copy(), out, layout)
    else:
        output = _labels(sample.ndim, cores[2], places[2])
        result = multiplied(context, (first, second), output, sample.dtype, out, layout)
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
