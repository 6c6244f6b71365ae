"""Differences and sums of neighbours. Only the slices at the blocks' edges move."""

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ...array.distarray import DistArray
from ...dispatch.arguments import is_true, sample_of, unwrap_scalars
from ...ops.arrays import as_array
from ..composing import composed, on_axis
from ..declaring import implements
from ..manipulation.axes import along
from ..manipulation.joining import concatenate, stack


def _cut(a: Any, axis: int, start: int | None, stop: int | None) -> Any:
    return a[along(axis, slice(start, stop))]


@composed(np.diff)
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> DistArray:
    """The `n`-th difference along `axis`. Collective: one exchange with neighbours for each."""
    np.diff(sample_of(a), min(operator.index(n), 1), axis)
    if not n:
        return a
    axis = normalize_axis_index(axis, a.ndim)
    if prepend is not None or append is not None:
        edge = (*a.shape[:axis], 1, *a.shape[axis + 1 :])
        parts = [part for part in (prepend, a, append) if part is not None]
        a = np.concatenate([p if np.ndim(p) else np.broadcast_to(p, edge) for p in parts], axis)
    difference = np.not_equal if a.dtype == bool else np.subtract
    for _ in range(n):
        a = difference(_cut(a, axis, 1, None), _cut(a, axis, None, -1))
    return a


@implements(np.gradient)
def gradient(
    f: Any, *varargs: Any, axis: Any = None, edge_order: int = 1
) -> DistArray | tuple[DistArray, ...]:
    """Second-order central differences, one-sided at the ends, in the layout of `f`. Collective."""
    f = as_array(f, *varargs)
    axes = normalize_axis_tuple(range(f.ndim) if axis is None else axis, f.ndim)
    if len(varargs) == 1 and not np.ndim(varargs[0]):
        varargs *= len(axes)
    if varargs and len(varargs) != len(axes):
        raise TypeError("invalid number of arguments")
    np.gradient(sample_of(f, 3), axis=axes, edge_order=edge_order)  # type: ignore[call-overload]
    f = f.astype(float) if f.dtype.kind in "iu" else f
    results = [
        _derivative(f, axis, _steps(spacing, f, axis), edge_order)
        for axis, spacing in zip(axes, varargs or [1.0] * len(axes), strict=True)
    ]
    return results[0] if len(axes) == 1 else tuple(results)


def _steps(spacing: Any, f: DistArray, axis: int) -> Any:
    if not np.ndim(spacing):
        return unwrap_scalars(spacing)
    if np.shape(spacing) != (f.shape[axis],):
        raise ValueError("distances must be either scalars or 1d, as long as their dimension")
    coordinates = as_array(spacing, f)
    steps = diff(coordinates.astype(float) if coordinates.dtype.kind in "iu" else coordinates)
    return unwrap_scalars(steps[0]) if is_true((steps == steps[:1]).all()) else steps


def _derivative(f: Any, axis: int, steps: Any, edge_order: int) -> Any:
    """With NumPy's weights for each point: differences of differences would part at infinities."""
    result = np.empty_like(f, np.subtract(sample_of(f), sample_of(f)).dtype)
    lines, into = np.moveaxis(f, axis, 0), np.moveaxis(result, axis, 0)
    is_even = not np.ndim(steps)
    if is_even:
        np.subtract(lines[2:], lines[:-2], out=into[1:-1])
        np.divide(into[1:-1], 2.0 * steps, out=into[1:-1], casting="unsafe")
    else:
        steps = on_axis(steps, 0, f.ndim)
        into[1:-1] = _weighted(lines, _central_weights(steps[:-1], steps[1:]))
    for step, end in ((1, slice(3)), (-1, slice(-3, None))):  # the far end is the near end reversed
        ends = lines[::step]
        near, far = (steps, steps) if is_even else (steps[::step][:1], steps[::step][1:2])
        if edge_order == 1:
            into[::step][:1] = (ends[1:2] - ends[:1]) / (near * step)
        else:
            weights = [w / near for w in (-1.5, 2.0, -0.5)] if is_even else _end_weights(near, far)
            into[::step][:1] = _weighted(lines[end], [w * step for w in weights][::step])
    return result


def _central_weights(before: Any, after: Any) -> list[Any]:
    span = before + after
    return [-after / (before * span), (after - before) / (before * after), before / (after * span)]


def _end_weights(near: Any, far: Any) -> list[Any]:
    span = near + far
    return [-(2.0 * near + far) / (near * span), span / (near * far), -near / (far * span)]


def _weighted(lines: Any, weights: list[Any]) -> Any:
    """The weighted sum of each three neighbours."""
    return weights[0] * lines[:-2] + weights[1] * lines[1:-1] + weights[2] * lines[2:]


@composed(np.ediff1d)
def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> DistArray:
    """The differences of the flattened array. Collective: a `ravel`, a shift and a join."""
    dtype = np.ediff1d(*map(sample_of, (ary, to_end, to_begin))).dtype
    flat = ary.ravel()
    steps = flat[1:] - flat[:-1]
    if to_begin is None and to_end is None:
        return steps
    parts = [np.ravel(part) for part in (to_begin, steps, to_end) if part is not None]
    return concatenate(parts, dtype=dtype)


@composed(np.unwrap)
def unwrap(p: Any, discont: Any = None, axis: int = -1, *, period: Any = 2 * np.pi) -> DistArray:
    """With whole periods added where it jumps. Collective: a `diff` and a `cumsum`."""
    dtype = np.unwrap(sample_of(p), discont, axis, period=period).dtype
    half = period // 2 if dtype.kind in "iu" else period / 2
    steps: Any = diff(p, axis=axis)
    short = (steps + half) % period - half
    if 2 * half == period:  # a jump of exactly half a period keeps its direction
        short = np.where((short == -half) & (steps > 0), half, short)
    is_smooth = abs(steps) < (period / 2 if discont is None else discont)
    result = p.astype(dtype)
    later = _cut(result, axis % p.ndim, 1, None)
    later += np.where(is_smooth, 0, short - steps).cumsum(axis)
    return result


@composed(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> DistArray:
    """The integral by the trapezoidal rule. Collective: a shift and a `sum`."""
    axis = normalize_axis_index(axis, y.ndim)
    if x is not None:
        x = as_array(x, y)
        dx = on_axis(diff(x), axis, y.ndim) if x.ndim == 1 else diff(x, axis=axis - y.ndim)
    return (dx * (_cut(y, axis, 1, None) + _cut(y, axis, None, -1)) / 2.0).sum(axis - y.ndim)


@composed(np.cross, arrays=2)
def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> DistArray:
    """The cross product of vectors of 3 components, or of 2. Collective, as elementwise work."""
    if axis is not None:
        axisa = axisb = axisc = axis
    dtype = np.cross(_sample_vector(a, axisa), _sample_vector(b, axisb)).dtype
    first = list(np.moveaxis(a.astype(dtype, copy=False), axisa, 0))
    second = list(np.moveaxis(b.astype(dtype, copy=False), axisb, 0))
    z = _minor(first, second, 0, 1)
    if len(first) == len(second) == 2:
        return z[...]
    x, y = _minor(first, second, 1, 2), _minor(first, second, 2, 0)
    return stack(np.broadcast_arrays(x[...], y, z), axisc)  # scalars alone would give an ndarray


def _minor(first: list[Any], second: list[Any], i: int, j: int) -> Any:
    """A vector in the plane has no third component. A zero for it would turn infinities to NaN."""
    plus, minus = (
        first[m] * second[n] if m < len(first) and n < len(second) else None
        for m, n in ((i, j), (j, i))
    )
    return plus if minus is None else -minus if plus is None else plus - minus


def _sample_vector(v: Any, axis: int) -> Any:
    length = v.shape[normalize_axis_index(axis, v.ndim)] if v.ndim else None
    return np.ones(() if length is None else min(length, 4), v.dtype)
