"""Keys with index arrays and masks."""

import math
from types import EllipsisType, NoneType
from typing import Any

import numpy as np

from ...array.distarray import DistArray
from ...devices.selection import is_gpu_array
from ...diagnostics.recording import dry_runs
from ...dispatch.arguments import (
    is_distributed,
    is_partial,
    is_scalar,
    is_stretched,
    plain_array,
    unwrap_scalars,
    with_axes,
)
from ...dispatch.assignment import assignable, broadcastable
from ...layout.index import expand_ellipsis, names_fields
from ...layout.region import Shape
from ...layout.strides import inverse
from ...ops.arrays import as_array
from ...ops.indexing import check_indices, copy_where, gather_entries, scatter_entries

_SEQUENCES = (list, tuple, range, bool, np.bool_, np.ndarray)
_BASIC = frozenset({int, slice, NoneType, EllipsisType, str})


def is_advanced(key: Any) -> bool:
    if type(key) is list and names_fields(key):
        return False
    entries = key if isinstance(key, tuple) else (key,)
    return not _BASIC.issuperset(map(type, entries)) and any(map(_is_array, entries))


def read_selection(array: DistArray, key: Any) -> DistArray:
    """``array[key]`` for an advanced key. It is never a view."""
    is_index = type(key) is DistArray and key.dtype.kind in "iu" and not is_partial(key)
    if is_index and key.ndim and array.ndim:  # the usual key needs no parsing
        check_indices(array, (key, array.shape[0], 0))
        return gather_entries(array, [key], (0,), key.shape)
    key = normalised(key)
    return Selection(array, key).read() if is_advanced(key) else array[key].copy()


def write_selection(array: DistArray, key: Any, value: Any) -> None:
    """``array[key] = value`` for an advanced key."""
    key = normalised(key)
    if is_advanced(key):
        Selection(array, key).assign(value)
    else:
        array[key] = value


def normalised(key: Any) -> tuple[Any, ...]:
    """A tuple in which lists are arrays, and 0-d arrays of integers are integers."""
    return tuple(map(_normalised_entry, key if isinstance(key, tuple) else (key,)))


def _normalised_entry(entry: Any) -> Any:
    if not _is_array(entry):
        return entry
    index = index_array(entry)
    if index.ndim:
        return index
    value = index.item()
    return value if type(value) is int else np.array(value)


def index_array(value: Any) -> Any:
    """An array of integers or booleans, as NumPy reads one in a key. A plain one stays plain."""
    if type(value) in (list, tuple) and is_distributed(unwrap_scalars(value)):
        value = np.stack(list(map(index_array, value)))
    if not hasattr(value, "dtype"):
        value = np.asarray(value)
        value = value if value.size else value.astype(np.intp)
    if value.dtype.kind not in "biu":
        raise IndexError("arrays used as indices must be of integer (or boolean) type")
    if isinstance(value, DistArray):
        return as_array(value) if is_partial(value) else value
    return plain_array(value if value.dtype.isnative else value.astype(np.intp))


class Selection:
    """A normalised key with arrays, applied to one array.

    Its basic entries give a view, `table`, and its `indices` select entries along the `axes` of
    that. The base operations put the indices' axes first; NumPy has them at `position`.
    """

    def __init__(self, array: DistArray, key: tuple[Any, ...]) -> None:
        self.indices: list[Any] = []
        self.axes: list[int] = []
        self._array_axes: list[int] = []
        """The numbers that `axes` have in `array`, for messages."""
        entries = expand_ellipsis(list(key), array.ndim, sum(map(_axes_used, key)))
        basic: list[Any] = []
        axis = table_axis = 0
        for entry in entries:
            count = _axes_used(entry)
            if _is_array(entry):  # a 0-d mask makes a new axis, and takes its one element or none
                self.indices += _fitted(entry, array.shape, axis)
                self.axes += range(table_axis, table_axis := table_axis + max(count, 1))
                self._array_axes += range(axis, axis + max(count, 1))
                basic += [slice(None)] * count or [None]
            else:
                basic.append(entry)
                table_axis += _keeps_axis(entry)
            axis += count
        listed = [at for at, entry in enumerate(key) if not _keeps_axis(entry)]
        is_adjacent = listed[-1] - listed[0] < len(listed)
        self.position = list(map(_keeps_axis, entries)).index(False) if is_adjacent else 0
        is_whole = all(entry is ... or (_is_array(entry) and entry.ndim) for entry in key)
        self.table = array if is_whole else array[(*basic, ...)]
        is_lone_mask = len(self.indices) == 1 and self.indices[0].dtype.kind == "b"
        self.mask = self.indices[0] if is_lone_mask else None

    def read(self) -> DistArray:
        (indices, shape), table, axes = self._checked_indices(None), self.table, self.axes
        if self.mask is not None and is_stretched(table):
            # What is found would stay on the ranks of its one copy.
            table, axes = self._axes_first().copy(), list(range(len(axes)))
        entries = gather_entries(table, indices, axes, shape)
        return entries.transpose(self._numpy_order(shape)) if self.position else entries

    def assign(self, value: Any) -> None:
        value = assignable(value, self.table, None)
        if isinstance(value, np.ndarray):
            value = value.astype(self.table.dtype, copy=False)
        if self.mask is None or self._rows_in(value) != 1:
            self.update(None, value)
            return
        # One row for all entries is an elementwise copy: nothing moves if the mask is aligned.
        rest = (None,) * (self.table.ndim - len(self.axes))
        row = self._in_entry_order(value, (1,))[0, ...]
        copy_where(self._axes_first(), row, self.mask[(..., *rest)])

    def update(self, ufunc: np.ufunc | None, value: Any) -> None:
        """Assign, or apply `ufunc`, at each entry. `value` is an array, or None."""
        masks = (i for i in self.indices if isinstance(i, DistArray) and i.dtype.kind == "b")
        if not (dry_runs or all(mask.has_values for mask in masks)):
            return  # nothing to write; a dry run goes on and raises, as the traffic is unknown
        indices, shape = self._checked_indices(value)
        values = None if value is None else self._in_entry_order(value, shape)
        scatter_entries(self.table, values, ufunc, indices, self.axes, shape)

    def _checked_indices(self, value: Any) -> tuple[list[Any], Shape]:
        """Integers for each of `axes` and their common shape; or a lone mask and `value`'s rows."""
        if self.mask is not None:
            return [self.mask], (1 if value is None else self._rows_in(value),)
        indices: list[Any] = []
        checks = []
        for index in self.indices:
            if index.dtype.kind == "b":
                indices += index.nonzero()
            else:
                at = len(indices)
                checks.append((index, self.table.shape[self.axes[at]], self._array_axes[at]))
                indices.append(index)
        shapes = [index.shape for index in indices]
        try:
            shape = np.broadcast_shapes(*shapes) if shapes[1:] else shapes[0]
        except ValueError:
            raise IndexError(
                f"shape mismatch: index arrays of shapes {shapes} cannot be broadcast together"
            ) from None
        if math.prod(shape):
            check_indices(self.table, *checks)
        return indices, shape

    def _other_axes(self) -> list[int]:
        return [axis for axis in range(self.table.ndim) if axis not in self.axes]

    def _axes_first(self) -> DistArray:
        is_first = self.axes[-1] < len(self.axes)
        return self.table if is_first else self.table.transpose(self.axes + self._other_axes())

    def _numpy_order(self, shape: Shape) -> list[int]:
        """The entries' axes as NumPy orders them, for indices of this shape."""
        count, ndim = len(shape), len(shape) + self.table.ndim - len(self.axes)
        before = range(count, count + self.position)
        return [*before, *range(count), *range(before.stop, ndim)]

    def _in_entry_order(self, value: Any, shape: Shape) -> Any:
        """`value` with the entries' axes, for indices of this shape. Raises if it does not fit."""
        entries = (*shape, *(self.table.shape[axis] for axis in self._other_axes()))
        order = self._numpy_order(shape)
        value = broadcastable(value, tuple(entries[axis] for axis in order))
        if self.position or value.ndim < len(entries):
            return with_axes(value, len(entries)).transpose(inverse(order))
        return value

    def _rows_in(self, value: Any) -> int:
        """The length of `value` along the axis that a lone mask leaves."""
        from_the_end = self.table.ndim - len(self.axes) - self.position + 1
        return 1 if value.ndim < from_the_end else value.shape[-from_the_end]


def _fitted(index: Any, shape: Shape, axis: int) -> list[Any]:
    """The indices that an array stands for at `axis`. Raises if it is a mask that does not fit."""
    if index.dtype.kind != "b":
        return [index]
    if not index.ndim:
        return [np.zeros(int(index), np.intp)]
    if index.shape == shape[axis : axis + index.ndim]:
        return [index]
    if all(n in (0, m) for n, m in zip(index.shape, shape[axis:], strict=False)):
        return [np.zeros(0, np.intp)] * index.ndim
    raise IndexError(
        f"boolean index of shape {index.shape} did not match the indexed array "
        f"of shape {shape} from axis {axis}"
    )


def _is_array(entry: Any) -> bool:
    if isinstance(entry, DistArray):
        return not is_scalar(entry) or entry.dtype.kind == "b"
    return isinstance(entry, _SEQUENCES) or is_gpu_array(entry)


def _keeps_axis(entry: Any) -> bool:
    return entry is None or entry is ... or type(entry) is slice


def _axes_used(entry: Any) -> int:
    is_mask = getattr(entry, "dtype", None) == np.dtype(bool)
    return entry.ndim if is_mask else int(entry is not None)
