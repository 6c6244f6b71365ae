"""Blocks that wait: an expression over other blocks, until something needs their values.

Only a rank's own arithmetic waits. So any rank may store any block at any time, and no other rank
can tell. Memory is read late only while all writes to it are seen: see `before_write`.
"""

import contextlib
import dis
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import Any
from weakref import WeakSet, WeakValueDictionary, ref

import numpy as np

from .. import settings
from ..compiler import reducing
from ..compiler.evaluation import evaluate
from ..compiler.expressions import COSTLY, Apply, Expression, Join, Load, View, nodes_of
from ..compiler.indices import whole
from ..compiler.program import Errors
from ..devices import Block, Device
from ..devices.base import DType, Options, before_allocating
from ..diagnostics.source import is_users
from ..layout.index import Part
from ..layout.tiling import Tiling
from .share import Share, TiledShare
from .storage import Storage

FEWEST = 400_000
"""The elements of a block that may wait. For a smaller one, that costs more than it saves."""
_LONGEST = 96
"""The most steps and reads of one expression."""
_MOST_WAITING = 64
_MUCH_LARGER = 8

_SLOT: Any = vars(TiledShare)["block"]
_lock = threading.RLock()
_waiting: "WeakValueDictionary[int, DeferredShare]" = WeakValueDictionary()
"""Oldest first."""
_large_loads: "WeakSet[Held]" = WeakSet()
_evaluations: list[None] = []


class Held(View):
    """The values of one array's block, for other expressions to read: a load, once it is stored."""

    __slots__ = ("__weakref__", "length", "memories", "memory", "nbytes", "owner", "reads")

    def __init__(self, value: Expression) -> None:
        super().__init__(value, whole(value.shape), value.shape)
        self.memories: set[int] = set()
        """The `memory` of all that it has ever read. That spares most walks through it."""
        self.length, self.reads = _survey(value, self.memories), 0
        self.nbytes = self.nbytes_stored
        """Of the memory that a load keeps alive."""
        self.owner: ref[Storage] | None = None
        """None for memory that no array has."""
        self.memory = id(self)
        """The same for all of one storage."""
        if self.is_stored and self.nbytes >= FEWEST:
            _large_loads.add(self)

    @property
    def is_stored(self) -> bool:
        return type(self.arguments[0]) is Load

    @property
    def nbytes_stored(self) -> int:
        return self.size * self.dtype.itemsize

    def belong_to(self, storage: Storage) -> "Held":
        self.owner = ref(storage, _on_death) if self.is_stored else ref(storage)
        self.memory, storage.is_read_late = id(storage), True
        self.nbytes = storage.share.tiling.largest * storage.share.dtype.itemsize
        if self.is_stored:
            _large_loads.add(self)
        return self

    @property
    def is_dead(self) -> bool:
        return not (self.owner and self.owner())

    def move_to(self, value: Expression) -> None:
        """Its values are now to be found in `value`."""
        self.arguments, self.length = (value,), _survey(value, self.memories)
        for share in list(_waiting.values()):
            if type(share) is DeferredShare and self.memory in share.held.memories:
                share.held.memories |= self.memories


class DeferredShare(TiledShare):
    """It becomes a plain `TiledShare` when its block is asked for. Until then, that is a `Held`."""

    __slots__ = ()

    def __init__(self, value: Expression, tiling: Tiling, device: Device) -> None:
        self.tiling, self.device = tiling, device
        self.become(value)
        _waiting[id(self)] = self
        if len(_waiting) > _MOST_WAITING:
            store_now(next(iter(_waiting.values())))

    def become(self, value: Expression) -> None:
        """Have other values. Expressions that have read the old ones keep those."""
        _SLOT.__set__(self, held := Held(value))
        if held.length > _LONGEST:
            store_now(self)

    @property
    def held(self) -> Held:
        return _SLOT.__get__(self)

    @property
    def dtype(self) -> DType:
        return self.held.dtype

    @property
    def block(self) -> Block:
        store_now(self)
        return _SLOT.__get__(self)

    def indexed(self, parts: tuple[Part, ...]) -> TiledShare:
        return self if parts == self.tiling.ranges else super().indexed(parts)

    def reduced(
        self, ufunc: np.ufunc, axes: tuple[int, ...], dtype: DType, options: Options
    ) -> Block:
        result = None
        if options.keys() <= {"keepdims"} and prepare_for_pass(self):
            with evaluating():
                result = reducing.reduced(self.held, ufunc, axes, dtype, self.device)
        if result is None:
            return self.device.reduce(ufunc, self.block, axes, dtype, options)
        kept = [1 if axis in axes else n for axis, n in enumerate(self.tiling.local_shape)]
        return result.reshape(tuple(kept)) if options else result


def _survey(value: Expression, memories: set[int]) -> int:
    """Its length. What is read twice counts twice; a join makes cells, and counts more."""
    if type(value) is Held:
        memories.update(value.memories, [value.memory])
        return value.length
    lengths = [_survey(argument, memories) for argument in value.arguments]
    return 2 + max(lengths) if type(value) is Join else (type(value) is not View) + sum(lengths)


def is_large(tiling: Any) -> bool:
    """Whether a result in this tiling may wait. A replica's memory is handed out too freely."""
    is_divided = type(tiling) is Tiling and tiling.shard_axes and not tiling.partial_op
    return bool(is_divided) and tiling.local_size >= FEWEST


def errors_for_later() -> Errors | None:
    """The present `errstate`, for a step that waits. None if none may wait now."""
    errors, action = np.geterr(), _action_on_warnings()
    is_observed = action in ("error", "always") or not {"ignore", "warn"} >= {*errors.values()}
    if is_observed or not settings.FUSE:
        return None
    return tuple((kind, "ignore" if action == "ignore" else mode) for kind, mode in errors.items())


def _action_on_warnings() -> str:
    for action, message, category, module, line in warnings.filters:
        is_for_all = not (message or module or line)
        if issubclass(RuntimeWarning, category) and (is_for_all or action == "error"):
            return action
    return "default"


@contextlib.contextmanager
def evaluating() -> Iterator[None]:
    """Around a pass. A warning that was no error when its step was made does not become one."""
    is_strict = not _evaluations and _action_on_warnings() == "error"
    lenient = warnings.catch_warnings(action="default", category=RuntimeWarning)
    with _lock, lenient if is_strict else contextlib.nullcontext():
        _evaluations.append(None)
        try:
            yield
        finally:
            _evaluations.pop()


def store_now(share: Share) -> None:
    with _lock:
        if type(share) is not DeferredShare:
            return
        held = share.held
        _release_dead_operands(held.nbytes_stored, held)
        with evaluating():
            block = evaluate(held, share.device)
        held.arguments, held.length = (Load(block),), 1
        _SLOT.__set__(share, block)
        share.__class__ = TiledShare  # type: ignore[assignment]
        _waiting.pop(id(share), None)
        if storage := held.owner and held.owner():
            held.belong_to(storage)


def note_read(share: TiledShare) -> None:
    """One that is read again is stored, unless it only rearranges, or outgrows its operands."""
    if type(share) is DeferredShare:
        share.held.reads += 1
        if share.held.reads > 1 and _is_worth_storing(share.held, 1):
            store_now(share)


def prepare_for_pass(share: TiledShare) -> bool:
    """Store what is costly and may be read again, itself included. Whether it still waits."""
    note_read(share)
    if type(share) is DeferredShare:
        store_costly_parts(share.held)
    return type(share) is DeferredShare


def store_costly_parts(value: Expression, sparing: TiledShare | None = None) -> None:
    """Those of arrays that are alive."""
    if len(_waiting) > (sparing is not None):
        nodes = set(nodes_of([value]))
        if not any(type(node) is Apply and node.cost >= COSTLY for node in nodes):
            return
        for share in list(_waiting.values()):
            is_part = share is not sparing and type(share) is DeferredShare and share.held in nodes
            if is_part and _is_worth_storing(share.held, COSTLY):
                store_now(share)


def _is_worth_storing(held: Held, cost: int) -> bool:
    nodes = list(nodes_of([held]))
    read = sum(node.size for node in nodes if type(node) is Load)
    is_costly = any(type(node) is Apply and node.cost >= cost for node in nodes)
    return is_costly and held.size < _MUCH_LARGER * read


def reads(share: TiledShare, storage: Storage) -> bool:
    if type(share) is not DeferredShare or id(storage) not in share.held.memories:
        return False
    return any(held.owner and held.owner() is storage for held in _loads_of(share.held))


def _loads_of(value: Expression) -> Iterator[Held]:
    return (node for node in nodes_of([value]) if type(node) is Held and node.is_stored)


def before_write(storage: Storage, sparing: TiledShare | None = None) -> None:
    """Store all that would see a write to this memory. The caller looks after `sparing`."""
    with _lock:
        if isinstance(storage.share, TiledShare):
            store_now(storage.share)
        for share in list(_waiting.values()):
            if share is not sparing and reads(share, storage):
                store_now(share)
        storage.is_read_late = False


def _release_dead_operands(nbytes: int, due: Held | None = None) -> None:
    """Before memory is taken, store what keeps alive memory that would have been freed by now.

    If the memory is for `due`, the operands of that are about to be released anyway.
    """
    if not _waiting or _evaluations or nbytes < FEWEST:
        return
    _store_keepers(0.25, due)


def _on_death(storage: Any) -> None:
    """NumPy may allocate next, which we would not see.

    Our own code must not be interrupted. And when a function returns, its readers die too.
    """
    frame = sys._getframe().f_back
    if _waiting and not _evaluations and frame and is_users(frame):
        instruction = dis.opname[frame.f_code.co_code[frame.f_lasti]]
        if instruction.startswith(("DELETE_", "STORE_", "BINARY_OP", "COMPARE_OP")):
            _store_keepers(1.25, None)


def _store_keepers(ratio: float, due: Held | None) -> None:
    """The blocks that keep over so many times their own size of dead operands alive."""
    with _lock:
        dead = {held.memory for held in list(_large_loads) if held.is_dead}
        if dead and due:
            dead -= {held.memory for held in _loads_of(due)}
        for share in list(_waiting.values()) if dead else ():
            if type(share) is DeferredShare and not dead.isdisjoint(share.held.memories):
                kept = {x.memory: x.nbytes for x in _loads_of(share.held) if x.memory in dead}
                if sum(kept.values()) > ratio * share.held.nbytes_stored:
                    with evaluating():
                        store_now(share)


before_allocating.append(_release_dead_operands)
