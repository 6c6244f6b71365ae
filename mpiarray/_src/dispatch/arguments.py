"""Users' arguments, in terms of whole arrays. Nothing here looks at a block."""

import functools
import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..array.distarray import Access, DistArray
from ..array.taping import is_taped, tapes
from ..comm.mesh import is_virtual
from ..devices.base import DType, host_array
from ..devices.selection import is_gpu_array
from ..diagnostics.recording import dry_runs, is_tracing
from ..layout.caching import cached
from ..layout.grid import Grid
from ..layout.layout import Layout, checked_layout, has_boxes
from ..layout.region import Shape
from ..layout.tiling import Tiling
from ..refusals import refusal

SCALARS = (int, float, complex, str, bytes, np.generic)
_SCALAR, _WRITABLE = Access.SCALAR, Access.WRITABLE  # looking an Enum's member up is slow
_NUMBERS = frozenset({int, float, bool})


def is_scalar(value: Any) -> bool:
    """Whether it is one of our arrays that stand for NumPy's scalars."""
    return isinstance(value, DistArray) and value._access is _SCALAR


def is_replicated(array: DistArray) -> bool:
    return array._share.tiling.is_replicated


def require_values(array: DistArray) -> None:
    """Raise for a meta array, in a dry run, and outside the mesh."""
    array._share.device.require_values()


def partial_op(array: DistArray) -> str | None:
    """How the terms of a `Partial` array combine."""
    return array._share.tiling.partial_op


def is_partial(array: DistArray) -> bool:
    return array._share.tiling.partial_op is not None


def without_boxes(value: Any) -> Any:
    """A copy in the default layout of an array in a box layout; anything else as it is."""
    is_boxed = isinstance(value, DistArray) and not isinstance(value._share.tiling, Tiling)
    return value.rebalance() if is_boxed else value


def unless_boxes(layout: Layout | None) -> Layout | None:
    """The layout for a result that further steps work on. Boxes are best filled after the last."""
    return None if layout is None or has_boxes(checked_layout(layout)) else layout


def mesh_axes_splitting(array: DistArray, axis: int) -> tuple[int, ...]:
    """In a box layout, all of them."""
    tiling = array._share.tiling
    return (
        tiling.splits[axis].mesh_axes
        if isinstance(tiling, Tiling)
        else tuple(range(tiling.grid.ndim))
    )


def arrays_among(values: Iterable[Any]) -> list[DistArray]:
    """Also those in lists, but not their scalars, which are as good as plain ones."""
    found = []
    for value in values:
        if isinstance(value, DistArray):
            found.append(value)
        elif type(value) in (list, tuple) and not _NUMBERS.issuperset(map(type, value)):
            found += itertools.filterfalse(is_known_scalar, arrays_among(value))
    return found


def is_known_scalar(array: DistArray) -> bool:
    """Whether NumPy's scalar may take its place."""
    has_value = array._access is _SCALAR and array._share.device.has_values
    return has_value and not (tapes and is_taped(array))


def lists_arrays(value: Any) -> bool:
    return type(value) in (list, tuple) and bool(arrays_among([value]))


def stacked(value: Any) -> Any:
    """Nested lists that have a `DistArray` in them as one array; anything else as it is."""
    return stack_nested(unwrap_scalars(value)) if lists_arrays(value) else value


def stack_nested(rows: Any) -> Any:
    return np.stack([stack_nested(row) if type(row) in (list, tuple) else row for row in rows])


def is_distributed(values: Sequence[Any]) -> bool:
    return any(
        isinstance(value, DistArray) or (type(value) in (list, tuple) and is_distributed(value))
        for value in values
    )


def unwrap_scalars(value: Any) -> Any:
    """NumPy's scalar for each of ours that has a value, also inside lists."""
    if isinstance(value, DistArray) and not is_known_scalar(value):
        return value
    return (
        type(value)(map(unwrap_scalars, value))
        if type(value) in (list, tuple)
        else scalar_values(value)
    )


def scalar_values(value: Any) -> Any:
    """NumPy's scalar for each of ours, also inside lists. Raises if one has no value."""
    if isinstance(value, DistArray) and value._access is Access.SCALAR:
        return value._value()[()]
    return type(value)(map(scalar_values, value)) if type(value) in (list, tuple) else value


def gather_parameter(parameter: Any) -> Any:
    """A parameter with a few numbers for each axis, such as widths, whole on every rank."""
    if type(parameter) in (list, tuple):
        return type(parameter)(map(gather_parameter, parameter))
    if not isinstance(parameter, DistArray):
        return parameter
    whole = parameter.to_numpy()
    return whole[()] if parameter._access is Access.SCALAR else whole


def unsupported(name: str) -> TypeError:
    advice = "apply it to .local, or gather with to_numpy()"
    return refusal(TypeError(f"{name} is not supported on a DistArray; {advice}"))


def plain_array(value: Any) -> Any:
    """A CuPy array as it is, and anything else as a NumPy array."""
    return value if is_gpu_array(value) else host_array(value)


def any_array(value: Any) -> Any:
    """A `DistArray` if `value` is one or lists some, and else a `plain_array`."""
    value = stacked(value)
    return value if isinstance(value, DistArray) else plain_array(value)


def with_axes(array: Any, ndim: int) -> Any:
    """A view with leading axes of length 1, up to `ndim` in all."""
    array = array if hasattr(array, "ndim") else stacked(array)
    array = array if hasattr(array, "ndim") else np.asarray(array)
    return array[(None,) * (ndim - array.ndim) + (...,)]


def placeholder_like(array: Any) -> NDArray[Any]:
    """A stand-in with the same shape and dtype, and no memory to speak of."""
    return _placeholder(array.shape, array.dtype)


@cached
def _placeholder(shape: Shape, dtype: DType) -> NDArray[Any]:
    return np.broadcast_to(np.zeros((), dtype), shape)


def checked_root(root: int, mesh: Grid) -> int:
    if not 0 <= operator.index(root) < mesh.size:
        raise ValueError(f"root {root} is out of range for a mesh of {mesh.size} ranks")
    return operator.index(root)


def as_mask(where: Any) -> Any:
    """NumPy reads a list given as `where=` as booleans, but is strict about an array's dtype."""
    return where if hasattr(where, "dtype") else np.array(where, bool)


def truth_of(array: Any) -> Any:
    """Whether each element is not zero. A record is not if some field is not."""
    if not array.dtype.names:
        return array.astype(bool, copy=False)
    fields = (truth_of(array[name]) for name in array.dtype.names)
    return functools.reduce(
        np.logical_or, (f.any(tuple(range(array.ndim, f.ndim))) for f in fields)
    )


def is_stretched(array: Any) -> bool:
    """Whether `array` is a broadcast view, whose layout would be a poor one for a real array."""
    if type(array) is not DistArray or array._strides is None or 0 not in array._strides:
        return False
    return any(not step and n > 1 for step, n in zip(array._strides, array.shape, strict=True))


def unstretched(array: Any) -> Any:
    """A broadcast view with each element once, so that no more has to move; else `array`."""
    if not is_stretched(array):
        return array
    return array[tuple(slice(None if step else 1) for step in array._strides)]


def sample_of(array: Any, length: int = 1) -> Any:
    """Ones in place of a `DistArray`, for asking NumPy about a call; anything else as it is."""
    if not isinstance(array, DistArray):
        return array
    return np.ones([min(n, length) for n in array.shape], array.dtype)


def dtype_sample(value: Any) -> Any:
    """An empty array of the same dtype, for asking NumPy about a call; a scalar as it is."""
    if type(value) is DistArray and value._storage and value._storage.number is not None:
        return value._storage.number
    return value if isinstance(value, SCALARS) else np.empty(0, any_array(value).dtype)


def is_true(flag: Any) -> bool:
    """Whether a check has found something. Without values it finds nothing."""
    return not (isinstance(flag, DistArray) and not flag.has_values) and bool(flag)


def check_writable(array: DistArray, role: str) -> None:
    if dry_runs and array._share.device.has_values and not is_tracing():
        raise TypeError("a dry run cannot change real data; pass every DistArray as an argument")
    if array._access is _SCALAR:
        raise TypeError(f"{role} is a scalar, which cannot be changed")
    if array._access is not _WRITABLE:
        raise ValueError(f"{role} is read-only")


def check_not_local_of_meta(array: DistArray) -> None:
    """The `.local` of a meta array stands for a NumPy array. All that it lacks is values."""
    if is_virtual(array.mesh) and array.mesh.size == 1:
        array._share.device.require_values()


def in_order_of(model: DistArray, result: DistArray) -> DistArray:
    """`result` in Fortran's order if `model` has only that, and else in C order."""
    return result.astype(result.dtype, "F" if model.flags.fnc else "C", copy=False)
