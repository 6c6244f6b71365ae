"""Distinct values and membership, by sorting."""

from typing import Any, NamedTuple, overload

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...array.distarray import DistArray
from ...dispatch.arguments import sample_of, without_boxes
from ...ops.arrays import as_array
from ...ops.sorting import sorted_lines
from ..composing import composed
from ..creation.filled import full_like
from ..declaring import implements
from ..manipulation.axes import moveaxis
from ..searching.sorted_arrays import searchsorted
from .sort import lexsort, sort


class UniqueAllResult(NamedTuple):
    """What `unique_all` returns."""

    values: DistArray
    indices: DistArray
    inverse_indices: DistArray
    counts: DistArray


class UniqueCountsResult(NamedTuple):
    """What `unique_counts` returns."""

    values: DistArray
    counts: DistArray


class UniqueInverseResult(NamedTuple):
    """What `unique_inverse` returns."""

    values: DistArray
    inverse_indices: DistArray


@overload
def unique(
    ar: Any, *, axis: int | None = None, equal_nan: bool = True, sorted: bool = True
) -> DistArray: ...
@overload
def unique(
    ar: Any, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False,
    axis: int | None = None, *, equal_nan: bool = True, sorted: bool = True,
) -> Any: ...  # fmt: skip
@implements(np.unique)
def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """The distinct elements, or slices along `axis`, in order. Collective: a sample sort."""
    ar = without_boxes(as_array(ar))
    axis = None if axis is None else normalize_axis_index(axis, ar.ndim)
    if axis is None or ar.ndim == 1:
        with_order = return_index or return_inverse
        ordered, *order = sorted_lines(ar.ravel(), 0, None, with_order)
        is_first = _differs_from_previous(ordered, equal_nan)
    else:
        ordered, order, is_first = _sorted_slices(moveaxis(ar, axis, 0))
    results: list[Any] = [moveaxis(ordered[is_first], 0, axis or 0)]
    if return_index:
        results.append(order[0][is_first])
    if return_inverse:
        results.append(_inverse(order[0], is_first).reshape(ar.shape if axis is None else -1))
    if return_counts:
        results.append(np.diff(np.flatnonzero(is_first), append=is_first.size))
    return tuple(results) if results[1:] else results[0]


def _differs_from_previous(ordered: Any, equal_nan: bool) -> Any:
    flags, later, earlier = np.ones_like(ordered, bool), ordered[1:], ordered[:-1]
    flags[1:] = later != earlier
    if equal_nan and ordered.dtype.kind in "fcmM":  # they come last
        flags[1:] &= ~np.isnan(earlier)
    return flags


def _sorted_slices(slices: Any) -> tuple[Any, list[Any], Any]:
    if not slices.size:
        order: Any = np.ones_like(slices, np.intp, shape=len(slices)).cumsum() - 1
        return slices, [order], order == 0
    order = lexsort(slices.reshape(len(slices), -1).T[::-1])
    ordered, flags = slices[order], np.ones_like(order, bool)
    flags[1:] = (ordered[1:] != ordered[:-1]).any(tuple(range(1, slices.ndim)))
    return ordered, [order], flags


def _inverse(order: Any, is_first: Any) -> Any:
    inverse = np.empty_like(order.rebalance())
    inverse[order] = is_first.cumsum() - 1
    return inverse


@implements(np.unique_values)
def unique_values(x: Any, /) -> DistArray:
    """`unique`, with every NaN distinct. Collective."""
    return unique(x, equal_nan=False)


@implements(np.unique_counts)
def unique_counts(x: Any, /) -> UniqueCountsResult:
    """`unique_values`, and how often each occurs. Collective."""
    return UniqueCountsResult(*unique(x, return_counts=True, equal_nan=False))


@implements(np.unique_inverse)
def unique_inverse(x: Any, /) -> UniqueInverseResult:
    """`unique_values`, and which of them each element is. Collective."""
    return UniqueInverseResult(*unique(x, return_inverse=True, equal_nan=False))


@implements(np.unique_all)
def unique_all(x: Any, /) -> UniqueAllResult:
    """`unique_values`, with their first indices, the inverse and the counts. Collective."""
    return UniqueAllResult(*unique(x, True, True, True, equal_nan=False))


@composed(np.isin, arrays=2)
def isin(
    element: Any,
    test_elements: Any,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
) -> DistArray:
    """Whether each element is among `test_elements`. Collective: a `sort` and a `searchsorted`."""
    np.isin(sample_of(element), sample_of(test_elements), kind=kind)  # type: ignore[arg-type]
    table = sort(test_elements, axis=None)
    if not table.size:
        return full_like(element, invert, bool)
    if {element.dtype.kind, table.dtype.kind} == {"i", "u"}:  # they would meet as floats
        table = sort(table.astype(element.dtype)[table.astype(element.dtype) == table])
        return isin(element, table, invert=invert)
    nearest = table[np.minimum(searchsorted(table, element), table.size - 1)]
    return (element != nearest if invert else element == nearest)[...]


@composed(np.union1d, arrays=2)
def union1d(ar1: Any, ar2: Any) -> DistArray:
    """The distinct elements of both arrays, in order. Collective, as `unique`."""
    return unique(np.concatenate((ar1, ar2), axis=None))


@composed(np.setdiff1d, arrays=2)
def setdiff1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> DistArray:
    """The distinct elements of `ar1` that are not in `ar2`. Collective."""
    values = ar1.ravel() if assume_unique else unique(ar1)
    return values[isin(values, ar2, invert=True)]


@composed(np.setxor1d, arrays=2)
def setxor1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> DistArray:
    """The distinct elements that are in just one of the arrays, in order. Collective."""
    both = np.concatenate([a if assume_unique else unique(a) for a in (ar1, ar2)], axis=None)
    values, counts = unique(both, return_counts=True, equal_nan=False)
    return values[counts == 1]


@overload
def intersect1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> DistArray: ...
@overload
def intersect1d(
    ar1: Any, ar2: Any, assume_unique: bool = False, return_indices: bool = False
) -> Any: ...
@implements(np.intersect1d)
def intersect1d(
    ar1: Any, ar2: Any, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    """The distinct elements that are in both arrays, in order. Collective."""
    first, where_first = unique(as_array(ar1, ar2), True)
    second, where_second = unique(as_array(ar2, ar1), True)
    shared = isin(first, second)
    values = first[shared].astype(np.result_type(first, second), copy=False)
    if not return_indices:
        return values
    return values, where_first[shared], where_second[isin(second, first)]
