"""Numba's view of automatic arrays and of `mpiarray.numpy`. Imported when Numba asks."""

import weakref
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core.boxing import box_array, unbox_array
from numba.core.datamodel.models import ArrayModel
from numba.core.registry import cpu_target
from numba.extending import NativeValue, box, register_model, unbox
from numpy.typing import NDArray

from ..array.distarray import DistArray
from ..automatic.gathering import gathered
from ..diagnostics.source import warn
from ..dispatch.mirrors import is_mirrored
from ..dispatch.operands import writable_share
from ..layout.region import key_of


class Automatic(numba.types.Array):  # type: ignore[misc]
    """An array that is lent to compiled code, as a NumPy array, for the time of a call."""


register_model(Automatic)(ArrayModel)

_OVERLAP = "compiled code got copies of two sharded arguments that overlap, and wrote to one"
_lent: dict[int, tuple[DistArray, NDArray[Any]]] = {}
"""The sharded arguments of the running call, by `id`, and their gathered copies."""
_origins: dict[int, DistArray] = {}
"""By the `id` of such a copy, its array: the caller gets that if the function returns the copy."""
_unchanged: dict[int, NDArray[Any]] = {}
"""Of an argument with mirrors, all ranks must agree on whether it was written."""


def _lend(array: DistArray) -> NDArray[Any]:
    if array._share.tiling.is_replicated:
        return np.asarray(array)
    if id(array) not in _lent:
        whole = gathered(array)
        _lent[id(array)], _origins[id(whole)] = (array, whole), array
        if is_mirrored(array):
            _unchanged[id(array)] = _as_bytes(whole).copy()
        weakref.finalize(whole, _origins.pop, id(whole))
    return _lent[id(array)][1]


def _take_back() -> None:
    """Every rank has run the function on its own copies, and keeps its parts of them."""
    loans = list(_lent.values())
    _lent.clear()
    for array, whole in loans:
        if is_mirrored(array):
            is_changed = _as_bytes(whole) != _unchanged.pop(id(array))
            if is_changed.any():
                array[is_changed] = whole[is_changed]
                if any(x is not array and np.shares_memory(x, array) for x, _ in loans):
                    warn(_OVERLAP)
    changed = [(x, whole) for x, whole in loans if not is_mirrored(x) and _has_changed(x, whole)]
    for array, whole in changed:
        share = writable_share(array, "the array")
        others = [block for x, _ in loans if x is not array for block in x._share.blocks]
        if others and share.device.any_overlap(share.blocks, others):
            warn(_OVERLAP)
        for region, block in share.boxes():
            share.device.load(block, whole[key_of(region)])


def _as_bytes(whole: NDArray[Any]) -> NDArray[Any]:
    """Elements that compare bit for bit."""
    return whole.view(f"V{whole.itemsize}")


def _has_changed(array: DistArray, whole: NDArray[Any]) -> bool:
    to_host, boxes = array._share.device.to_host, array._share.boxes()
    return any(to_host(old).tobytes() != whole[key_of(box)].tobytes() for box, old in boxes)


def _origin(whole: NDArray[Any]) -> Any:
    return _origins.get(id(whole), whole)


def _call(python: Any, function: Callable[..., Any], *args: Any) -> Any:
    callee = python.unserialize(python.serialize_object(function))
    result = python.call_function_objargs(callee, args)
    python.decref(callee)
    return result


@box(Automatic)  # type: ignore[untyped-decorator]
def _boxed(kind: Any, value: Any, context: Any) -> Any:
    whole = box_array(kind, value, context)
    result = _call(context.pyapi, _origin, whole)
    context.pyapi.decref(whole)
    return result


@unbox(Automatic)  # type: ignore[untyped-decorator]
def _unboxed(kind: Any, array: Any, context: Any) -> Any:
    python, builder = context.pyapi, context.builder

    def take_back() -> None:
        with python.err_push():
            python.decref(_call(python, _take_back))

    whole = _call(python, _lend, array)
    with builder.if_then(numba.core.cgutils.is_null(builder, whole)):
        take_back()
        builder.ret(python.get_null_object())
    native = unbox_array(kind, whole, context)
    python.decref(whole)  # the native array has its own reference
    return NativeValue(native.value, native.is_error, take_back)


def array_type(array: DistArray) -> Any:
    if array._share.tiling.partial_op:
        raise TypeError("a Partial array cannot be passed to compiled code; redistribute it first")
    if array._share.tiling.is_replicated:
        model = numba.typeof(np.asarray(array))
    else:
        model = numba.typeof(np.empty((0,) * array.ndim, array.dtype))
        layout = "C" if array.flags.c_contiguous else "A"
        model = model.copy(layout=layout, readonly=not array.flags.writeable)
    name = f"automatic {model.name}"
    return Automatic(model.dtype, model.ndim, model.layout, not model.mutable, name, model.aligned)


def value_type(value: Any) -> Any:
    """What Numba makes of one of NumPy's functions."""
    cpu_target.typing_context.refresh()
    return cpu_target.typing_context.resolve_value_type(value)
