"""Samples from a population."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...array.distarray import DistArray
from ...dispatch.arguments import unwrap_scalars
from ...dispatch.placing import fresh_tiling, mesh_of
from ...layout.layout import Layout, layout_of
from ...layout.region import ShapeLike
from ...ops.arrays import move_result
from ...ops.creation import mesh_and_device
from ..indexing.take import take
from ..reductions.by_ufunc import sum
from . import quantiles
from .distributions import FLOAT, real_parameter
from .drawing import Request, anywhere, draw_into, parameter
from .integers import as_bound, integers
from .permutations import INDEX, fill_permuted
from .stream import Stream

_WHOLE_WEIGHT = 2**62
"""Probabilities become integers, whose running sum is the same in every layout."""


def choice(
    stream: Stream,
    a: Any,
    size: ShapeLike | None,
    replace: bool,
    p: Any,
    axis: int,
    layout: Layout | None,
    device: str | None,
) -> Any:
    a = parameter(a)
    if not a.ndim and a.dtype.kind not in "iu":
        raise ValueError(f"a must be a sequence or an integer, not {a.dtype}")
    length = a.shape[normalize_axis_index(axis, a.ndim)] if a.ndim else int(a)
    request = Request(size, None if a.ndim else layout, device)
    if length <= 0 and request.size:
        raise ValueError("a cannot be empty unless no samples are taken")
    if not replace and request.size > max(length, 0):
        raise ValueError("Cannot take a larger sample than population when replace is False")
    p = None if p is None else _checked_probabilities(p, length, 0 if replace else request.size)
    arrays = [value for value in (a, p) if isinstance(value, DistArray)]
    if request.layout is None and (layout is not None or (arrays and size is not None)):
        mesh = mesh_and_device(arrays)[0] if layout is None else mesh_of(layout)
        request = Request(size, layout_of(fresh_tiling(mesh, request.shape)), device)
    request.device = device or next((array.device for array in arrays), None)
    indices = _indices(stream, length, replace, p, request)
    if a.ndim:
        chosen = take(a, indices, axis, layout=layout)
        return unwrap_scalars(chosen) if request.is_plain else chosen
    return int(indices) if request.is_plain and not isinstance(indices, DistArray) else indices


def _checked_probabilities(p: Any, length: int, distinct: int) -> Any:
    given = parameter(p)
    p = real_parameter(given)
    if p.ndim != 1:
        raise ValueError("p must be 1-dimensional")
    if p.size != length:
        raise ValueError("a and p must have same size")
    if anywhere(~(p >= 0)):
        raise ValueError("Probabilities must be non-negative, and not NaN")
    precision = np.finfo(given.dtype if given.dtype.kind == "f" else FLOAT).eps
    total = sum(p, reproducible=isinstance(p, DistArray))
    if anywhere(abs(total - 1) > max(float(precision), np.finfo(FLOAT).eps) ** 0.5):
        raise ValueError("Probabilities do not sum to 1")
    if distinct and anywhere((p > 0).sum() < distinct):
        raise ValueError("Fewer non-zero entries in p than size")
    return p


def _indices(stream: Stream, length: int, replace: bool, p: Any, request: Request) -> Any:
    if not request.size:
        return request.empty(INDEX)
    if p is not None:
        return (_weighted if replace else _weighted_distinct)(stream, p, request)
    if replace:
        return _below(stream, length, request)
    return request.result(fill_permuted(stream, length, request.empty(INDEX)))


def _below(stream: Stream, limit: Any, request: Request) -> Any:
    size, bounds = None if request.is_plain else request.shape, map(as_bound, (0, limit))
    return integers(stream, Request(size, request.layout, request.device, *bounds), INDEX, False)


def _weighted(stream: Stream, p: Any, request: Request) -> Any:
    edges = np.cumsum((p * float(_WHOLE_WEIGHT)).astype(INDEX))
    targets = _below(stream, edges[-1], request)
    indices: Any = np.searchsorted(edges, targets, side="right")
    if request.is_plain:
        return unwrap_scalars(indices)
    return move_result(indices, None, request.layout)


def _weighted_distinct(stream: Stream, p: Any, request: Request) -> Any:
    """The first to arrive, if each entry comes after an exponential wait at the rate `p`."""
    result = request.empty(INDEX)
    is_spread = isinstance(p, DistArray)
    waits = Request(p.shape, None, None, p).empty(FLOAT) if is_spread else np.empty(p.shape)
    lateness = -p / (draw_into(stream, quantiles.exponential, waits) + 2.0**-64)
    first = np.argsort(lateness, kind="stable")[: request.size]
    if request.is_plain:
        return unwrap_scalars(first[0])
    result[...] = first.reshape(request.shape)
    return result
