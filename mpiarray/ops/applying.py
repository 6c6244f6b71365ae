"""Users' Python functions, applied to elements, pieces or lines."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..comm.predicting import poll
from ..core.array import DistArray
from ..core.share import Share
from ..core.transfer import transferred
from ..devices import HOST, Block
from ..layout.split import Split
from ..rules.default import spread
from .aligning import Elementwise
from .composing import composed
from .custom import common_dtype
from .dispatch import is_distributed, plain, unsupported
from .operands import Home
from .results import as_result


class vectorize:
    """A function of scalars, as one of arrays. Collective, as a ufunc; each rank does its part.

    On a `DistArray` it runs on the host, and takes no `signature`, `excluded` or second result.
    """

    def __init__(self, pyfunc: Callable[..., Any], otypes: Any = None, *args: Any, **kwargs: Any):
        self._serial = np.vectorize(pyfunc, otypes, *args, **kwargs)
        functools.update_wrapper(self, pyfunc)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        serial, values = self._serial, plain([*args, *kwargs.values()])
        if not is_distributed(values):
            return serial(*plain(args), **dict(zip(kwargs, values[len(args) :], strict=True)))
        if serial.signature or serial.excluded or len(serial.otypes or "d") > 1:
            raise unsupported("numpy.vectorize with a signature, excluded or several results")
        home = Home.of(values)

        def call(function: Any, *given: Any) -> Any:
            return function(
                *given[: len(args)], **dict(zip(kwargs, given[len(args) :], strict=True))
            )

        dtype = serial.otypes[0] if serial.otypes else _first_dtype(call, serial, values, home)
        typed = np.vectorize(serial.pyfunc, [dtype])
        on_host = [v.to_device("cpu") if _is_on_gpu(v) else v for v in values]
        aligning = Elementwise(Home.of(on_host), on_host)
        result = aligning.mapped(functools.partial(call, typed), np.dtype(dtype), None)
        return result[...].to_device(home.device.name)


def _is_on_gpu(value: Any) -> bool:
    return isinstance(value, DistArray) and value._share.device.is_gpu


def _first_dtype(call: Any, serial: Any, values: Sequence[Any], home: Home) -> Any:
    """As in NumPy, the result for the first elements decides."""
    arrays = list(map(home.array, values))
    if not all(array.size for array in arrays):
        raise ValueError("cannot call `vectorize` on size 0 inputs unless `otypes` is set")
    if not home.device.has_values:
        return call(serial, *(np.ones((), array.dtype) for array in arrays)).dtype
    return call(serial, *(np.asarray(array[(0,) * array.ndim]) for array in arrays)).dtype


@composed(np.piecewise)
def piecewise(x: Any, condlist: Any, funclist: Sequence[Any], *args: Any, **kw: Any) -> Any:
    """Each function, or value, where its condition holds. Collective, as indexing by a mask."""
    conditions = list(condlist) if type(condlist) in (list, tuple) else [condlist]
    masks = [Home.of((x,)).array(condition).astype(bool) for condition in conditions]
    if len(funclist) == len(masks) + 1:
        masks.append(~functools.reduce(np.logical_or, masks))
    elif len(funclist) != len(masks):
        raise ValueError(f"{len(masks)} conditions need as many functions, or one more")
    result = np.zeros_like(x)
    for mask, piece in zip(masks, funclist, strict=True):
        if not callable(piece):
            result[mask] = piece
        elif (chosen := x[mask]).size:
            result[mask] = piece(chosen, *args, **kw)
    return result


@composed(np.apply_along_axis, arrays=0, boxes=False)
def apply_along_axis(func1d: Any, axis: int, arr: Any, *args: Any, **kwargs: Any) -> Any:
    """`func1d` of each line along `axis`, on the rank that has it. Collective.

    If that axis is sharded, the array is transposed first. The lines are NumPy or CuPy arrays.
    """
    share = Home.of((arr,)).values(arr)
    tiling, axis = share.tiling, normalize_axis_index(axis, share.tiling.ndim)
    others, dividing = [a for a in range(tiling.ndim) if a != axis], tiling.splits[axis].mesh_axes
    if not others:
        return func1d(arr, *args, **kwargs)
    if 0 in (tiling.shape[other] for other in others):
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    whole = spread(tiling.with_split(axis, Split.whole(tiling.shape[axis])), dividing, others)
    lines = np.moveaxis(DistArray(transferred(share, whole)), axis, -1)._share  # type: ignore[type-var]
    found = as_result(_of_each_line(lambda line: func1d(line, *args, **kwargs), lines))
    added = range(len(others), found.ndim)
    return found.transpose([*range(axis), *added, *range(axis, len(others))])


def _of_each_line(function: Callable[[Block], Any], lines: Share) -> Share:
    """Its results' axes take the place of the last one. An error is raised on every rank."""
    *outer, _ = lines.tiling.splits
    device, results = lines.device, {}

    def evaluate() -> Any:
        if not device.has_values:
            sample = HOST.from_host(function(np.ones(lines.tiling.shape[-1], lines.dtype)))
            return sample.shape, sample.dtype
        for index in np.ndindex(lines.block.shape[:-1] if lines.tiling.region else 0):
            results[index] = device.from_host(function(lines.block[index]))
        return next(((first.shape, first.dtype) for first in results.values()), None)

    shapes, dtypes = zip(*filter(None, poll(device, lines.tiling.grid, evaluate)), strict=True)
    if len(set(shapes)) > 1:
        raise ValueError(f"func1d must give results of one shape, not {sorted(set(shapes))}")
    tiling = lines.tiling.with_splits([*outer, *map(Split.whole, shapes[0])])
    result = Share.empty(tiling, common_dtype(dtypes), device)
    for index, values in results.items():
        device.copy(result.block[(*index, ...)], values)
    return result
