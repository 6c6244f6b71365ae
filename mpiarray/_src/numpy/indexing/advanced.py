"""Keys with index arrays and masks."""

import math
from types import EllipsisType, NoneType
from typing import Any

import numpy as np

from ...array.distarray import Access, DistArray
from ...array.share import Share
from ...devices import HOST
from ...devices.selection import is_gpu_array
from ...diagnostics.recording import dry_runs
from ...dispatch.arguments import (
    is_distributed,
    is_stretched,
    unstretched,
    unwrap_scalars,
    with_axes,
)
from ...dispatch.assignment import assignable, broadcastable
from ...dispatch.operands import Context, reduce_partials, signature_of
from ...dispatch.placing import is_automatic_call, spread_if_grown
from ...dispatch.regularising import changes, is_boxed, regularised
from ...dispatch.results import assign, new_array
from ...layout.index import expand_ellipsis
from ...layout.region import Shape, unravelled
from ...layout.strides import inverse
from ...layout.tiling import replicated
from ...ops.elementwise.aligning import Elementwise
from ...primitives.blockwise import broadcast_block
from ...primitives.lookup import check_indices, gather, gather_flat
from ...primitives.masks import finds_tiling, flat_positions, masked
from ...primitives.redistribute import aligned
from ...primitives.scatter import scatter
from ...rules.default import automatic_tiling
from ...rules.engine import Candidate
from ...rules.reshaping import merged_in_place
from ...rules.routing import mask_rule

_BASIC = frozenset({int, slice, NoneType, EllipsisType, str})


def names_fields(key: Any) -> bool:
    return isinstance(key, str) or (type(key) is list and set(map(type, key)) == {str})


def is_advanced(key: Any) -> bool:
    if type(key) is list and names_fields(key):
        return False
    entries = key if isinstance(key, tuple) else (key,)
    return not _BASIC.issuperset(map(type, entries)) and any(map(_is_array, entries))


def _is_array(entry: Any) -> bool:
    if isinstance(entry, DistArray):
        return entry._access is not Access.SCALAR or entry.dtype.kind == "b"
    return isinstance(entry, (list, tuple, range, bool, np.bool_, np.ndarray)) or is_gpu_array(
        entry
    )


@regularised
def read_selection(array: DistArray, key: Any) -> DistArray:
    return Selection(array, key).read()


def write_selection(array: DistArray, key: Any, value: Any) -> None:
    if not fill_boxes_where(array, key, value):
        _write_selection(array, key, value)


@regularised
@changes("array")
def _write_selection(array: DistArray, key: Any, value: Any) -> None:
    Selection(array, key).write(value)


def index_array(value: Any, context: Context) -> Share:
    """Integers or booleans, as NumPy reads them in a key."""
    if type(value) in (list, tuple) and is_distributed(unwrap_scalars(value)):
        value = np.stack([DistArray(index_array(row, context).on(context.device)) for row in value])
    if not hasattr(value, "dtype"):
        value = np.asarray(value)
        value = value if value.size else value.astype(np.intp)
    if value.dtype.kind not in "biu":
        raise IndexError("arrays used as indices must be of integer (or boolean) type")
    if isinstance(value, np.ndarray) and not value.dtype.isnative:
        value = value.astype(np.intp)
    return reduce_partials(context.share(value))


def nonzero_of(share: Share) -> list[Share]:
    """The indices of the nonzero elements, on the ranks that find them."""
    return [
        index._share for index in unravelled(DistArray(flat_positions(share)), share.tiling.shape)
    ]


class Selection:
    """A key with arrays, applied to one array.

    The basic entries become a view, `table`, in which the axes that arrays index come first.
    The entries that they select have the indices' shape first too; NumPy has it at `position`.
    """

    def __init__(self, array: DistArray, key: Any) -> None:
        entries = list(key) if isinstance(key, tuple) else [key]
        self.context = Context.of([array, *entries])
        entries = [self._parsed(entry) for entry in entries]
        advanced = [i for i, entry in enumerate(entries) if not _keeps_axis(entry)]
        is_adjacent = advanced == list(range(advanced[0], advanced[-1] + 1))
        self.is_element = len(entries) == array.ndim and not any(map(_keeps_or_lists, entries))
        self.indices: list[Share] = []
        self.axes: list[int] = []
        """For each indexed axis, its number in `array`."""
        entries = expand_ellipsis(entries, array.ndim, sum(map(_axes_used, entries)))
        leading = next(i for i, entry in enumerate(entries) if not _keeps_axis(entry))
        self.position = leading if is_adjacent else 0
        self.table = self._table(array, entries)

    def _parsed(self, entry: Any) -> Any:
        if not _is_array(entry):
            return entry
        index = index_array(entry, self.context)
        if index.tiling.ndim:
            return index
        value = DistArray(index).item()
        return value if type(value) is int else _NewAxis(value)

    def _table(self, array: DistArray, entries: list[Any]) -> DistArray:
        basic: list[Any] = []
        first: list[int] = []
        axis = kept = 0
        for entry in entries:
            count = _axes_used(entry)
            if isinstance(entry, Share | _NewAxis):
                self._add_index(entry, array.shape, axis)
                basic += [slice(None)] * count or [None]
                first += range(kept, kept + max(count, 1))
                kept += max(count, 1)
            else:
                basic.append(entry)
                kept += _keeps_axis(entry)
            axis += count
        if None not in basic and first == list(
            range(len(basic))
        ):  # the arrays index the first axes, and nothing else
            return array
        view = array[(*basic, ...)]
        return view.transpose(first + [axis for axis in range(view.ndim) if axis not in first])

    def _add_index(self, entry: "Share | _NewAxis", shape: Shape, axis: int) -> None:
        count = _axes_used(entry)
        if isinstance(entry, _NewAxis):
            self.indices.append(self.context.share(np.zeros(int(entry.is_kept), np.intp)))
        elif entry.dtype.kind != "b" or entry.tiling.shape == shape[axis : axis + count]:
            self.indices.append(entry)
        elif all(n in (0, m) for n, m in zip(entry.tiling.shape, shape[axis:], strict=False)):
            self.indices += [self.context.share(np.zeros(0, np.intp))] * count
        else:
            raise IndexError(
                f"boolean index of shape {entry.tiling.shape} did not match the indexed array "
                f"of shape {shape} from axis {axis}"
            )
        self.axes += range(axis, axis + max(count, 1))

    def read(self) -> DistArray:
        if not self.indices:  # only 0-d arrays, which index as integers do, but copy
            return self.table[()] if self.is_element else self.table.copy()
        if self._has_unknown_mask():
            self.context.device.require_values()
        if self._is_one_mask() and is_stretched(self.table):
            self.table = self.table.copy()  # or its finds would stay on the ranks of its one copy
        if (choice := self._mask_in_place()) is not None:
            table, mask = map(aligned, (self.table._share, self.indices[0]), choice.operands)
            whole = self.indices[0].block if _is_on_every_host(self.indices[0]) else None
            entries, count = masked(table, mask.on(table.device), whole), 1
        elif self._is_one_mask():
            positions = flat_positions(self.indices[0], narrow=True)
            entries, count = gather_flat(self.table._share, positions, len(self.axes)), 1
        else:
            indices, shape = self._integer_indices()
            indices[0] = self._spread_if_grown(indices, shape)
            entries, count = gather(self.table._share, indices, shape), len(shape)
        order = self._numpy_order(count, entries.tiling.ndim)
        return DistArray(entries).transpose(order) if self.position else DistArray(entries)

    def _spread_if_grown(self, indices: list[Share], shape: Shape) -> Share:
        """The first index. A result follows its indices: with replicated ones it would be whole."""
        if not (is_automatic_call() and all(index.tiling.is_replicated for index in indices)):
            return indices[0]
        natural = replicated(self.table.mesh, shape + self.table.shape[len(indices) :])
        if (
            spread_if_grown(natural, self.table.dtype) is natural
            or math.prod(shape) < natural.grid.size
        ):
            return indices[0]
        index = new_array(
            automatic_tiling(natural.grid, shape), indices[0].dtype, self.context.device
        )
        assign(index._share, indices[0])
        return index._share

    def write(self, value: Any) -> None:
        if not self.indices:
            self.table[() if self.is_element else ...] = value
            return
        value = assignable(value, self.table, None)
        if isinstance(value, np.ndarray):
            value = value.astype(self.table.dtype, copy=False)
        if self._is_one_mask() and self._is_the_same_for_all(value):
            self._fill_masked(value)
        elif not self._assign_masked(value):
            self.update(None, value)

    def _assign_masked(self, value: Any) -> bool:
        """Bring each rank the values for its own finds. False if they are no run of the values."""
        table, choice = self.table._share, self._mask_in_place()
        if choice is None or choice.operands[0] is not table.tiling or table.tiling.partial_op:
            return False
        (given,), device = self.indices, table.device
        if not (device.has_values and given.device.has_values):
            return False
        shape, count = table.tiling.shape, given.tiling.ndim
        rows = merged_in_place(table.tiling, (shape[:count], *((n,) for n in shape[count:])))
        assert rows is not None
        mask = aligned(given, choice.operands[1]).on(device).apart_from(table)
        finds = finds_tiling(rows, mask, given.block if _is_on_every_host(given) else None)
        values = broadcast_block(self._values(value, finds.shape[:1]), finds, device)
        if finds.local_size:
            table.block[mask.block] = (
                device.clone(values) if device.may_overlap(values, table.block) else values
            )
        return True

    def update(self, ufunc: np.ufunc | None, value: Any) -> None:
        """Assign, or apply `ufunc`, at each entry. `value` is an array, or None."""
        if not self.indices:
            self.table, self.indices = self.table[None], [self.context.share(np.zeros(1, np.intp))]
            self.axes, self.position = [0], 0
        if self._has_unknown_mask():
            if dry_runs:  # what would move depends on the mask
                self.context.device.require_values()
            return
        indices, shape = self._integer_indices()
        values = None if value is None else self._values(value, shape)
        scatter(self.table._share, indices, shape, values, ufunc)

    def _has_unknown_mask(self) -> bool:
        return any(i.dtype.kind == "b" and not i.device.has_values for i in self.indices)

    def _is_one_mask(self) -> bool:
        return len(self.indices) == 1 and self.indices[0].dtype.kind == "b"

    def _mask_in_place(self) -> Candidate | None:
        """Where table and mask meet, if each rank's finds are then one run of the result."""
        if not self._is_one_mask():
            return None
        choice = mask_rule(*signature_of([self.table._share, self.indices[0]]))
        mask = choice.operands[1]
        return choice if merged_in_place(mask, (mask.shape,)) else None

    def _integer_indices(self) -> tuple[list[Share], Shape]:
        indices: list[Share] = []
        unchecked: list[tuple[Share, int, int]] = []
        for index in self.indices:
            if index.dtype.kind == "b":
                indices += nonzero_of(self._beside_table(index))
            else:
                unchecked.append((index, self.table.shape[len(indices)], self.axes[len(indices)]))
                indices.append(index)
        shapes = [index.tiling.shape for index in indices]
        try:
            shape = np.broadcast_shapes(*shapes)
        except ValueError:
            raise IndexError(
                f"shape mismatch: index arrays of shapes {shapes} cannot be broadcast together"
            ) from None
        if math.prod(shape):
            check_indices(unchecked)
        return indices, shape

    def _beside_table(self, mask: Share) -> Share:
        """A lone mask goes to the table first, so that its finds need not be routed far."""
        choice = None if _is_on_every_host(mask) else self._mask_in_place()
        return mask if choice is None else aligned(mask, choice.operands[1])

    def _numpy_order(self, count: int, ndim: int) -> list[int]:
        """The entries' axes as NumPy orders them, if the first `count` are the indices'."""
        before = range(count, count + self.position)
        return [*before, *range(count), *range(before.stop, ndim)]

    def _values(self, value: Any, shape: Shape) -> Share:
        """`value` with its axes in the entries' order."""
        entries = shape + self.table.shape[len(self.axes) :]
        order = self._numpy_order(len(shape), len(entries))
        value = unstretched(broadcastable(value, tuple(entries[axis] for axis in order)))
        if self.position or value.ndim < len(entries):
            value = with_axes(value, len(entries)).transpose(inverse(order))
        return Context.of((self.table, value)).share(value)

    def _is_the_same_for_all(self, value: Any) -> bool:
        from_the_end = self.table.ndim - len(self.axes) - self.position + 1
        return value.ndim < from_the_end or value.shape[-from_the_end] == 1

    def _fill_masked(self, value: Any) -> None:
        """An elementwise copy: no index is needed, and nothing moves if the mask is aligned."""
        (mask,) = self.indices
        rest = (None,) * (self.table.ndim - mask.tiling.ndim)
        row = DistArray(self._values(value, (1,)))[0, ...]
        copy_where(self.table._share, row, DistArray(mask)[(..., *rest)], self.context)


def _is_on_every_host(mask: Share) -> bool:
    return mask.device is HOST and mask.tiling.is_replicated


def fill_boxes_where(array: DistArray, key: Any, value: Any) -> bool:
    """``array[mask] = scalar`` in a box layout, which stays in place. False for any other call."""
    is_mask = getattr(key, "dtype", None) == np.dtype(bool) and key.shape == array.shape
    if not (is_boxed(array) and is_mask and not np.ndim(value)):
        return False
    copy_where(array._share, assignable(value, array, None), key, Context.of((array, key, value)))
    return True


def copy_where(target: Share, source: Any, where: Any, context: Context) -> None:
    def kernel(inputs: list[Any], outputs: tuple[Any, ...]) -> None:
        context.device.copy_where(outputs[0], context.device.from_host(inputs[0]), inputs[1])

    Elementwise(context, [source], where).run(kernel, [target])


class _NewAxis:
    """A 0-d boolean in a key: a new axis, of which the one element or none is taken."""

    def __init__(self, is_kept: bool) -> None:
        self.is_kept = is_kept


def _keeps_axis(entry: Any) -> bool:
    return entry is None or entry is ... or type(entry) is slice


def _keeps_or_lists(entry: Any) -> bool:
    return _keeps_axis(entry) or isinstance(entry, Share | _NewAxis)


def _axes_used(entry: Any) -> int:
    if isinstance(entry, Share):
        return entry.tiling.ndim if entry.dtype.kind == "b" else 1
    return int(not (entry is None or isinstance(entry, _NewAxis)))
