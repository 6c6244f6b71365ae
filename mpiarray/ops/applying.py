"""Users' Python functions, applied to elements, pieces or lines."""

import functools
from collections.abc import Callable, Sequence
from string import ascii_letters
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..comm.predicting import poll
from ..core.array import DistArray
from ..core.share import Share
from ..core.transfer import transferred
from ..devices import Block
from ..devices.meta import META
from ..layout.split import Split
from ..rules.default import spread
from .callbacks import call_alone
from .composing import composed
from .custom import blockwise, common_dtype
from .dispatch import is_distributed, plain, unsupported
from .operands import Home
from .results import as_result


class vectorize:
    """A function of scalars, as one of arrays. Collective, as `blockwise`.

    On a `DistArray` it runs on the host, and takes no `signature`, `excluded` or second result.
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        is_decorator = not args and "pyfunc" not in kwargs
        return functools.partial(cls, **kwargs) if is_decorator else super().__new__(cls)

    def __init__(self, pyfunc: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
        self._serial = np.vectorize(pyfunc, *args, **kwargs)
        functools.update_wrapper(self, pyfunc)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        serial, values = self._serial, plain([*args, *kwargs.values()])

        def call(function: Any, *given: Any) -> Any:
            named = dict(zip(kwargs, given[len(args) :], strict=True))
            return function(*given[: len(args)], **named)

        if not is_distributed(values):
            return call(serial, *values)
        home = Home.of(values)
        arrays = np.broadcast_arrays(*(_on_host(home.array(value)) for value in values))
        otypes = serial.otypes or _first_types(functools.partial(call, serial), arrays)
        if serial.signature or serial.excluded or len(otypes) > 1:
            raise unsupported("numpy.vectorize with a signature, excluded or several results")
        typed, labels = np.vectorize(serial.pyfunc, otypes), ascii_letters[: arrays[0].ndim]
        signature = f"{','.join([labels] * len(arrays))}->{labels}"
        return blockwise(functools.partial(call, typed), signature, *arrays)[...].to_device(
            home.device.name
        )


def _on_host(array: DistArray) -> Any:
    return array.to_device("cpu") if array._share.device.is_gpu else array


def _first_types(function: Callable[..., Any], arrays: Sequence[Any]) -> str:
    """As in NumPy, the results for the first elements decide."""
    if not arrays[0].size:
        raise ValueError("cannot call `vectorize` on size 0 inputs unless `otypes` is set")
    firsts = (a[(0,) * a.ndim] if a.has_values else np.ones((), a.dtype) for a in arrays)
    found = call_alone(function, *map(np.asarray, firsts))
    return "".join(result.dtype.char for result in (found if type(found) is tuple else [found]))


@composed(np.piecewise)
def piecewise(x: Any, condlist: Any, funclist: Sequence[Any], *args: Any, **kw: Any) -> Any:
    """Each function, or value, where its condition holds. Collective, as indexing by a mask."""
    is_one = type(condlist) not in (list, tuple) and np.ndim(condlist) <= x.ndim
    conditions = [condlist] if is_one else list(condlist)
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
    found = as_result(_of_each_line(lambda line: call_alone(func1d, line, *args, **kwargs), lines))
    added = range(len(others), found.ndim)
    return found.transpose([*range(axis), *added, *range(axis, len(others))])


def _of_each_line(function: Callable[[Block], Any], lines: Share) -> Share:
    """Its results' axes take the place of the last one. An error is raised on every rank."""
    *outer, _ = lines.tiling.splits
    device, results = lines.device, {}

    def evaluate() -> Any:
        if not device.has_values:
            sample = META.from_host(found := function(np.ones(lines.tiling.shape[-1], lines.dtype)))
            return np.shape(found), sample.dtype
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
