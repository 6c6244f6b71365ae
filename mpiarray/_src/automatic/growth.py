"""At most how many elements a NumPy call gives, found without making it.

Small operands are NumPy's business only if the result is not large too. A bound that is too high
costs only the time of the distributed operation.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..layout.region import Shape, as_integers


def result_size(
    name: str, args: Sequence[Any], kwargs: Mapping[str, Any], shapes: Iterable[Shape]
) -> float:
    """For a function that takes these plain arguments, among which are arrays of these shapes."""
    bound = _BOUNDS.get(name)
    if bound is None:
        return broadcast_size(shapes)
    try:
        return bound(*args, **kwargs)
    except (TypeError, ValueError, IndexError, KeyError, ArithmeticError):
        return 0  # NumPy will say what is wrong


def broadcast_size(shapes: Iterable[Shape]) -> int:
    return math.prod(map(max, itertools.zip_longest(*map(reversed, shapes), fillvalue=1)))


def _count(shape: Any) -> int:
    return shape if type(shape) is int else math.prod(as_integers(shape))


def _all_pairs(*arrays: Any, **_: Any) -> int:
    return math.prod(map(np.size, arrays))


def _product(a: Any, b: Any, *_: Any, **__: Any) -> float:
    summed = np.shape(a)[-1] if np.ndim(a) and np.ndim(b) else 1
    return np.size(a) * np.size(b) / summed**2


def _matmul(a: Any, b: Any, *_: Any, **__: Any) -> int:
    first, second = np.shape(a), np.shape(b)
    columns = second[-1] if len(second) > 1 else 1
    return broadcast_size([first[:-2], second[:-2]]) * math.prod(first[-2:-1]) * columns


def _tensordot(a: Any, b: Any, axes: Any = 2) -> float:
    summed = range(-axes, 0) if np.isscalar(axes) else as_integers(axes[0])  # type: ignore[operator, arg-type]
    return np.size(a) * np.size(b) / math.prod(np.shape(a)[axis] for axis in summed) ** 2


def _einsum(*operands: Any, **_: Any) -> int:
    text = operands[0]
    if not isinstance(text, str) or "->" not in text or "." in text:
        return _all_pairs(*operands)
    inputs, output = text.replace(" ", "").split("->")
    axes = zip(inputs.replace(",", ""), sum(map(np.shape, operands[1:]), ()), strict=True)
    lengths = dict(sorted(axes))  # the longest, where one of length 1 broadcasts
    return math.prod(lengths[label] for label in output)


def _selection(a: Any, key: Any) -> float:
    entries = key if type(key) is tuple else (key,)
    indices = [np.asarray(e) for e in entries if isinstance(e, np.ndarray | list | tuple | range)]
    if all(index.dtype == bool for index in indices):
        return a.size
    is_leading = len(indices) == len(entries)
    rest = math.prod(a.shape[len(indices) :]) if is_leading else a.size / min(a.shape)
    return broadcast_size(index.shape for index in indices) * rest


def _take(a: Any, indices: Any, axis: Any = None, *_: Any, **__: Any) -> float:
    return np.size(indices) * np.size(a) / np.size(a, axis)


def _repeat(a: Any, repeats: Any, axis: Any = None) -> float:
    return np.size(a) * float(np.mean(repeats)) if np.size(repeats) else 0


def _pad(array: Any, pad_width: Any, *_: Any, **__: Any) -> int:
    widths = list(pad_width.values()) if isinstance(pad_width, dict) else [pad_width]
    widest = max(int(np.max(width)) for width in widths)
    return math.prod(length + 2 * widest for length in np.shape(array))


def _transform(a: Any, n: Any = None, axis: Any = -1, *_: Any, **__: Any) -> float:
    return np.size(a) if n is None else np.size(a, axis) and n * np.size(a) / np.size(a, axis)


def _transforms(a: Any, s: Any = None, axes: Any = None, *_: Any, **__: Any) -> float:
    if s is None:
        return np.size(a)
    pairs = zip(s, range(-len(s), 0) if axes is None else axes, strict=True)
    return np.size(a) * math.prod(max((n or 0) / np.size(a, axis), 1) for n, axis in pairs)


def _square(v: Any, k: int = 0) -> int:
    return (np.size(v) + abs(k)) ** 2 if np.ndim(v) < 2 else np.size(v)


def _covariance(
    x: Any = None, y: Any = None, rowvar: bool = True, *_: Any, m: Any = None, **__: Any
) -> int:
    arrays = [a for a in (x, m, y) if a is not None]
    return sum(np.shape(a)[0 if rowvar else 1] if np.ndim(a) > 1 else 1 for a in arrays) ** 2


def _like(
    a: Any, dtype: Any = None, order: Any = None, subok: Any = None, shape: Any = None, **_: Any
) -> int:
    return np.size(a) if shape is None else _count(shape)


def _arange(start: Any = 0, stop: Any = None, step: Any = None, *_: Any, **__: Any) -> float:
    span = start if stop is None else stop - start
    is_time = isinstance(span, np.timedelta64)
    return span.astype(int) if is_time else abs(span / (1 if step is None else step))


def _points(start: Any, stop: Any, num: int = 50, *_: Any, **__: Any) -> int:
    return num * broadcast_size(map(np.shape, (start, stop)))


def _matrix(N: int, M: int | None = None, *_: Any, **__: Any) -> int:
    return int(N) * int(N if M is None else M)


def _steps(key: Any) -> list[float]:
    """The length of each slice of a grid, and the size of anything else."""

    def count(entry: slice) -> float:
        if np.iscomplexobj(entry.step):
            return abs(entry.step)
        return _arange(entry.start or 0, entry.stop, entry.step) + 1

    entries = key if type(key) is tuple else (key,)
    return [count(entry) if type(entry) is slice else np.size(entry) for entry in entries]


def _histogramdd(sample: Any, bins: Any = 10, *_: Any, **__: Any) -> int:
    return _bins(math.prod(sample.shape[1:]) if hasattr(sample, "shape") else len(sample), bins)


def _bins(ndim: int, bins: Any) -> int:
    if np.isscalar(bins) or len(bins) != ndim:
        bins = [bins] * ndim
    return math.prod(len(b) if np.ndim(b) else int(b) for b in bins)


_BOUNDS: dict[str, Callable[..., float]] = {
    **dict.fromkeys(["empty", "zeros", "ones", "full"], lambda shape, *_, **__: _count(shape)),
    **dict.fromkeys(["empty_like", "zeros_like", "ones_like"], _like),
    "full_like": lambda a, fill_value, *args, **kwargs: _like(a, *args, **kwargs),
    "arange": _arange,
    **dict.fromkeys(["linspace", "logspace", "geomspace"], _points),
    **dict.fromkeys(["fftfreq", "rfftfreq"], lambda n, *_, **__: n),
    **dict.fromkeys(["eye", "tri"], _matrix),
    "identity": lambda n, *_, **__: _matrix(n),
    "indices": lambda dimensions, *_, **__: len(dimensions) * _count(dimensions),
    "mgrid": lambda key: math.prod(_steps(key)),
    **dict.fromkeys(["ogrid", "r_", "c_"], lambda key: sum(_steps(key))),
    "meshgrid": _all_pairs,
    **dict.fromkeys(["outer", "kron"], lambda a, b, *_, **__: _all_pairs(a, b)),
    **dict.fromkeys(["dot", "inner"], _product),
    **dict.fromkeys(["matmul", "imatmul"], _matmul),
    "multi_dot": lambda arrays, **_: np.shape(arrays[0])[0] * np.shape(arrays[-1])[-1],
    "tensordot": _tensordot,
    "einsum": _einsum,
    "select_by_key": _selection,
    "take": _take,
    "tile": lambda A, reps: np.size(A) * _count(reps),
    "repeat": _repeat,
    "resize": lambda a, new_shape: _count(new_shape),
    "pad": _pad,
    **dict.fromkeys(["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"], _transform),
    **dict.fromkeys(["fft2", "ifft2", "rfft2", "irfft2"], _transforms),
    **dict.fromkeys(["fftn", "ifftn", "rfftn", "irfftn"], _transforms),
    **dict.fromkeys(["diag", "tril", "triu"], _square),
    "diagflat": lambda v, k=0: _square(np.ravel(v), k),
    "vander": lambda x, N=None, *_, **__: _matrix(np.size(x), N),
    **dict.fromkeys(["cov", "corrcoef"], _covariance),
    "bincount": lambda x, weights=None, minlength=0: max(np.max(x, initial=0), minlength),
    "histogram2d": lambda x, y, bins=10, *_, **__: _bins(2, bins),
    "histogramdd": _histogramdd,
}

MAY_GROW = frozenset(_BOUNDS)
