"""The operations whose results wait, and those that consume one in their own pass.

Each rank decides alone whether to come here, since the MPI calls are the same either way.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...array import deferred
from ...array.deferred import DeferredShare, Held
from ...array.distarray import DistArray
from ...array.share import Share, TiledShare
from ...compiler.evaluation import store
from ...compiler.expressions import Expression, Join, Load, cast, stretched
from ...compiler.program import Errors
from ...devices.base import DType
from ...dispatch.arguments import check_writable, unstretched
from ...dispatch.mirrors import is_mirrored
from ...dispatch.operands import Context, writable_share
from ...layout.plans.traffic import is_shift
from ...layout.plans.transfer import Plan
from ...layout.region import Key, intersection, key_of, size_of
from ...layout.tiling import Tiling
from ...primitives.blockwise import within_a_shift
from ...primitives.deferring import Operand, aligned_values, joined_values, transfer_values

Formula = Callable[[list[Any], Errors], Expression]
"""Makes an elementwise result of expressions and scalars."""

_FEW = 2**14
_SMALL = 8
"""An operand that is at most this part of the result is copied, and not read late."""


def is_numeric(dtype: DType) -> bool:
    return dtype.kind in "biufc" and dtype.isnative


def is_deferred(value: Any) -> bool:
    return type(value) is DistArray and type(value._share) is DeferredShare


def elementwise(
    formula: Formula, inputs: Sequence[Any], out: Any, context: Context, tiling: Tiling
) -> DistArray | None:
    """A fresh result in `tiling`, or `out`, which has that. None, with nothing done, if that would
    be no faster than the operation's own way.
    """
    can_wait = (out is None or is_deferred(out)) and all(_can_wait(x, tiling) for x in inputs)
    if not (can_wait or any(map(is_deferred, inputs))):
        return None
    if (errors := deferred.errors_for_later()) is None:
        return None
    if out is not None:
        check_writable(out, "the output array")
    for share in {id(x._share): x._share for x in inputs if is_deferred(x)}.values():
        deferred.note_read(share)
    if out is not None and not (can_wait and is_deferred(out) and not is_mirrored(out)):
        writable_share(out, "the output array")
        deferred.store_now(out._share)
    operands = [_operand(value, context, tiling, can_wait) for value in inputs]
    value = formula(aligned_values(operands, tiling, context.device), errors)
    value = stretched(value if out is None else cast(value, out.dtype, errors), tiling.local_shape)
    if out is None:
        out = DistArray(share := DeferredShare(value, tiling, context.device))
        if not can_wait:
            deferred.store_now(share)
    else:
        _write(out, value, can_wait)
    return out


def _write(out: DistArray, value: Expression, can_wait: bool) -> None:
    share: Any = out._share
    if can_wait and type(share) is DeferredShare:
        share.become(value)
        return
    writable_share(out, "the output array")  # it may have been stored only just now
    deferred.store_costly_parts(value)
    with deferred.evaluating():
        store(share.block, value, share.device)


def _is_watched(array: Any) -> bool:
    """Whether all writes to its memory are seen. That of a replica may be a plain array's."""
    if type(array) is not DistArray or array._share.tiling.is_replicated:
        return False
    return array._storage is None or not array._storage.has_escaped


def _can_wait(value: Any, result: Tiling) -> bool:
    if _is_watched(value) or not hasattr(value, "shape"):
        return True
    size = value._share.tiling.largest if type(value) is DistArray else value.size
    return size == 1 or _SMALL * size <= result.local_size


def _operand(value: Any, context: Context, result: Tiling, can_wait: bool) -> Any:
    share = context.operand(value := unstretched(value))
    if not isinstance(share, Share):
        return share[()] if isinstance(share, np.ndarray) else share
    near = within_a_shift(share, result, context.device)
    if near is not share and not _shares_memory(near, share):
        return Operand(Held(Load(near.block)), near.tiling)
    is_small = _SMALL * near.tiling.largest <= result.local_size
    if _is_watched(value) and not is_small:
        return Operand(_held(value, near), near.tiling)
    block = near.device.clone(near.block) if can_wait or is_small else near.block
    return Operand(Held(Load(block)), near.tiling)


def _shares_memory(first: Share, second: Share) -> bool:
    return first.device is second.device and first.device.any_overlap(first.blocks, second.blocks)


def _held(array: DistArray, share: TiledShare) -> Held:
    """`share` is that of a watched array, or a view of it."""
    held = share.held if type(share) is DeferredShare else Held(Load(share.block))
    return held.belong_to(array._shared_storage())


def converted(array: DistArray, dtype: DType) -> DistArray | None:
    """A cast of a deferred block, or a copy. None if it cannot wait."""
    share: Any = array._share
    if not _casts_quietly(array.dtype, dtype):
        return None
    context = Context(share.tiling.grid, share.device)
    context.device.check_dtype(dtype)
    return elementwise(
        lambda x, errors: cast(x[0], dtype, errors), [array], None, context, share.tiling
    )


def rolled(array: DistArray, tiling: Tiling, keys: Sequence[Key], plan: Plan) -> DistArray | None:
    """The views of these keys, joined as planned. None, with nothing done, if it cannot wait."""
    share: Any = array._share
    if not (deferred.is_large(tiling) and is_numeric(array.dtype) and _is_watched(array)):
        return None
    is_edge = _is_an_edge(plan.receives.buffer_size // array.itemsize, tiling)
    if not is_edge or deferred.errors_for_later() is None:
        return None
    deferred.note_read(share)
    value = joined_values(plan, _held(array, share), keys, tiling, share.device)
    return DistArray(DeferredShare(value, tiling, share.device))


def assigned(target: DistArray, array: DistArray, role: str) -> bool:
    """Compute a deferred block straight into `target`. False, with nothing done, if it cannot."""
    source: Any = array._share
    into: Any = target._share
    if not _fits(source, into) or (errors := deferred.errors_for_later()) is None:
        return False
    can_move_in = source.dtype == into.dtype and _is_watched(target) and not is_mirrored(target)
    if not _prepare_assignment(target, array, role, can_move_in):
        return False
    held, storage = source.held, target._shared_storage()
    with deferred.evaluating():
        operand = Operand(held, source.tiling)
        kept, sent = transfer_values(operand, into.block, into.tiling, into.device, errors)
    if can_move_in:  # what it has read may be gone, but its values are in the target now
        parts = [(box, Held(Load(into.block[key_of(to)])).belong_to(storage)) for box, to in kept]
        held.move_to(Join([*parts, *sent], held.shape))
    return True


def _prepare_assignment(target: DistArray, array: DistArray, role: str, can_move_in: bool) -> bool:
    """Store what must not see the write. Each step may store `array`: whether it still waits."""
    source: Any = array._share
    deferred.store_now(target._share)
    deferred.note_read(source)
    if is_deferred(array):
        deferred.store_costly_parts(source.held, source if can_move_in else None)
    if is_deferred(array) and (can_move_in or not deferred.reads(source, target._shared_storage())):
        writable_share(target, role, source)
        return is_deferred(array)
    return False


def _fits(source: TiledShare, target: Share) -> bool:
    tiling = target.tiling
    if source is target or not isinstance(tiling, Tiling) or source.device is not target.device:
        return False
    is_near = source.tiling.shape == tiling.shape and is_shift(source.tiling, tiling)
    if not (is_near and _casts_quietly(source.dtype, target.dtype)):
        return False
    own = source.tiling
    kept = tiling.region and own.region and intersection(tiling.region, own.region)
    return _is_an_edge(max(own.local_size, tiling.local_size) - (size_of(kept) if kept else 0), own)


def _is_an_edge(moving: int, tiling: Tiling) -> bool:
    """Of so many elements. Deferred, they would take more buffers than they do otherwise."""
    return moving <= max(tiling.local_size // _SMALL, _FEW)


def _casts_quietly(source: DType, target: DType) -> bool:
    return is_numeric(target) and (source.kind != "c" or target.kind == "c")
