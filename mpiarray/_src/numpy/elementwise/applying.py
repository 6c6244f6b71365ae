"""Users' Python functions, applied to elements, pieces or lines."""

import functools
from collections.abc import Callable, Sequence
from string import ascii_letters
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...array.distarray import DistArray
from ...array.share import Share
from ...comm.predicting import poll
from ...devices import Block
from ...devices.meta import META
from ...dispatch.arguments import gather_parameter, is_distributed, unsupported, unwrap_scalars
from ...dispatch.callbacks import call_alone
from ...dispatch.operands import Context
from ...dispatch.regularising import regularised
from ...dispatch.results import as_result
from ...layout.region import as_integers
from ...layout.split import Split
from ...ops import custom
from ...ops.custom import common_dtype
from ...primitives.transfer import transferred
from ...rules.default import spread
from ..composing import composed
from ..creation.conversion import asarray
from ..declaring import takes_automatic

blockwise = regularised(custom.blockwise)


class vectorize:
    """A function of scalars, as one of arrays. Collective, as `blockwise`.

    On a `DistArray` it runs on the host, and takes no `signature`.
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        is_decorator = not args and "pyfunc" not in kwargs
        return functools.partial(cls, **kwargs) if is_decorator else super().__new__(cls)

    def __init__(self, pyfunc: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
        serial = np.vectorize(pyfunc, *args, **kwargs)
        functools.update_wrapper(self, serial)
        self._serial = serial

    def __reduce__(self) -> Any:
        return object.__new__, (type(self),), vars(self)

    @takes_automatic
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        serial, given = (
            self._serial,
            {k: unwrap_scalars(v) for k, v in [*enumerate(args), *kwargs.items()]},
        )
        names = [name for name in given if name not in serial.excluded]

        def call(function: Any, *values: Any) -> Any:
            bound = given | dict(zip(names, values, strict=False))
            return function(*map(bound.get, range(len(args))), **{k: bound[k] for k in kwargs})

        if not is_distributed([given[name] for name in names]):
            return call(serial)
        if serial.signature:
            raise unsupported("numpy.vectorize with a signature")
        given |= {
            name: gather_parameter(value) for name, value in given.items() if name not in names
        }
        context = Context.of([given[name] for name in names])
        arrays = np.broadcast_arrays(*(_on_host(context.array(given[name])) for name in names))
        otypes = serial.otypes or _first_types(functools.partial(call, serial), arrays)
        typed = np.vectorize(serial.pyfunc, otypes, excluded=serial.excluded)
        results = _elementwise(functools.partial(call, typed), arrays, len(otypes))
        results = tuple(result.to_device(context.device.name) for result in results)
        return results if len(otypes) > 1 else results[0]


def _elementwise(
    function: Callable[..., Any], arrays: Sequence[Any], count: int
) -> tuple[Any, ...]:
    """Several results travel as the fields of one."""
    labels = ascii_letters[: arrays[0].ndim]
    signature = f"{','.join([labels] * len(arrays))}->{labels}"
    if count == 1:
        return (blockwise(function, signature, *arrays)[...],)
    records = blockwise(
        lambda *blocks: np.asarray(np.rec.fromarrays(function(*blocks))), signature, *arrays
    )
    return tuple(records[...][name].copy() for name in records.dtype.names)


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
    is_list = type(condlist) in (list, tuple)
    is_one = x.ndim and not np.ndim(condlist[0]) if is_list else np.ndim(condlist) <= x.ndim
    conditions = [condlist] if is_one else list(condlist)
    masks = [Context.of((x,)).array(condition).astype(bool) for condition in conditions]
    if len(funclist) == len(masks) + 1:
        masks.append(~functools.reduce(np.logical_or, masks))
    elif len(funclist) != len(masks):
        count = len(masks)
        raise ValueError(
            f"with {count} condition(s), either {count} or {count + 1} functions are expected"
        )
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
    share = Context.of((arr,)).values(arr)
    tiling, axis = share.tiling, normalize_axis_index(axis, share.tiling.ndim)
    others, dividing = [a for a in range(tiling.ndim) if a != axis], tiling.splits[axis].mesh_axes
    if not others:
        return asarray(func1d(arr, *args, **kwargs), copy=True)  # which may have been a view
    if 0 in (tiling.shape[other] for other in others):
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    whole = spread(tiling.with_split(axis, Split.whole(tiling.shape[axis])), dividing, others)
    lines = np.moveaxis(DistArray(transferred(share, whole)), axis, -1)._share  # type: ignore[type-var]
    found = as_result(_of_each_line(lambda line: call_alone(func1d, line, *args, **kwargs), lines))
    added = range(len(others), found.ndim)
    return found.transpose([*range(axis), *added, *range(axis, len(others))])


@composed(np.apply_over_axes, arrays=0)
def apply_over_axes(func: Callable[..., Any], a: Any, axes: Any) -> Any:
    """``func(a, axis)`` for each of `axes` in turn, which keep a length of 1. Collective."""
    result = a
    for axis in as_integers(axes):
        found = func(result, axis + a.ndim * (axis < 0))
        result = found if found.ndim == a.ndim else np.expand_dims(found, axis % a.ndim)
        if result.ndim != a.ndim:
            raise ValueError("function is not returning an array of the correct shape")
    return result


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
