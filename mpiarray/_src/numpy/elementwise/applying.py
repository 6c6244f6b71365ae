"""Users' Python functions, applied to elements, pieces or lines."""

import functools
import operator
from collections.abc import Callable, Sequence
from string import ascii_letters
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...array.distarray import DistArray
from ...dispatch.arguments import gather_parameter, is_distributed, unsupported, unwrap_scalars
from ...dispatch.callbacks import call_alone
from ...layout.region import as_integers
from ...ops.arrays import as_array, as_view
from ...ops.custom import blockwise, map_lines
from ..composing import composed
from ..creation.conversion import asarray
from ..declaring import takes_automatic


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
        serial = self._serial
        given = {key: unwrap_scalars(value) for key, value in [*enumerate(args), *kwargs.items()]}
        names = [name for name in given if name not in serial.excluded]

        def call(function: Any, *values: Any) -> Any:
            bound = given | dict(zip(names, values, strict=False))
            return function(*map(bound.get, range(len(args))), **{k: bound[k] for k in kwargs})

        if not is_distributed([given[name] for name in names]):
            return call(serial)
        if serial.signature:
            raise unsupported("numpy.vectorize with a signature")
        given |= {name: gather_parameter(given[name]) for name in given if name not in names}
        values = [given[name] for name in names]
        values = [as_array(value, *values) for value in values]
        arrays = np.broadcast_arrays(*map(_on_host, values))
        otypes = serial.otypes or _first_types(functools.partial(call, serial), arrays)
        typed = np.vectorize(serial.pyfunc, otypes, excluded=serial.excluded)
        results = _elementwise(functools.partial(call, typed), arrays, len(otypes))
        results = tuple(result.to_device(values[0].device) for result in results)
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
    return tuple(records[...][name].copy() for name in records.dtype.names or ())


def _on_host(array: DistArray) -> Any:
    return array.to_device("cpu") if array.has_values and array.device.startswith("cuda") else array


def _first_types(function: Callable[..., Any], arrays: Sequence[Any]) -> str:
    """As in NumPy, the results for the first elements decide."""
    if not arrays[0].size:
        raise ValueError("cannot call `vectorize` on size 0 inputs unless `otypes` is set")
    firsts = (a[(0,) * a.ndim] if a.has_values else np.ones((), a.dtype) for a in arrays)
    found = call_alone(function, *map(np.asarray, firsts))
    return "".join(result.dtype.char for result in (found if type(found) is tuple else [found]))


@composed(np.piecewise)
def piecewise(x: Any, condlist: Any, funclist: Sequence[Any], *args: Any, **kw: Any) -> DistArray:
    """Each function, or value, where its condition holds. Collective, as indexing by a mask."""
    is_list = type(condlist) in (list, tuple)
    is_one = x.ndim and not np.ndim(condlist[0]) if is_list else np.ndim(condlist) <= x.ndim
    conditions = [condlist] if is_one else list(condlist)
    masks = [as_array(condition, x).astype(bool) for condition in conditions]
    n = len(masks)
    if len(funclist) == n + 1:
        masks.append(~functools.reduce(operator.or_, masks))
    elif len(funclist) != n:
        raise ValueError(f"with {n} condition(s), either {n} or {n + 1} functions are expected")
    result: Any = np.zeros_like(x)
    for mask, piece in zip(masks, funclist, strict=True):
        if not callable(piece):
            result[mask] = piece
        elif (chosen := x[mask]).size:
            result[mask] = piece(chosen, *args, **kw)
    return result


@composed(np.apply_along_axis, arrays=0)
def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: Any, *args: Any, **kwargs: Any
) -> DistArray:
    """`func1d` of each line along `axis`, on the rank that has it. Collective.

    If that axis is sharded, the array is transposed first. The lines are NumPy or CuPy arrays.
    """
    array = as_view(arr)
    axis = normalize_axis_index(axis, array.ndim)
    if array.ndim == 1:
        return asarray(func1d(arr, *args, **kwargs), copy=True)  # which may have been a view
    if 0 in (*array.shape[:axis], *array.shape[axis + 1 :]):
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    found = map_lines(lambda line: func1d(line, *args, **kwargs), array, axis)
    outer = array.ndim - 1
    return found.transpose([*range(axis), *range(outer, found.ndim), *range(axis, outer)])


@composed(np.apply_over_axes, arrays=0)
def apply_over_axes(func: Callable[..., Any], a: Any, axes: Any) -> DistArray:
    """``func(a, axis)`` for each of `axes` in turn, which keep a length of 1. Collective."""
    result = a
    for axis in as_integers(axes):
        found = func(result, axis + a.ndim * (axis < 0))
        result = found if found.ndim == a.ndim else np.expand_dims(found, axis % a.ndim)
        if result.ndim != a.ndim:
            raise ValueError("function is not returning an array of the correct shape")
    return result
