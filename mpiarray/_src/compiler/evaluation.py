"""Compute expressions whose loads are of blocks. What depends on their forms alone is kept."""

import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from ..devices import Block, Device
from .expressions import Expression, Load, structure
from .indices import box_of
from .lowering import Place, Store, lower
from .passes import Pass
from .program import Buffer

Plan = TypeVar("Plan")

_MOST_PLANS = 256
_plans: dict[Hashable, Any] = {}


def planned(key: Hashable, plan: Callable[[], Plan]) -> Plan:
    """The result of `plan`, which is called unless one of the latest had this key."""
    found = _plans.pop(key, None) or plan()
    if len(_plans) >= _MOST_PLANS:
        del _plans[next(iter(_plans))]
    _plans[key] = found
    return found


def numbered(loads: Sequence[Load]) -> Place:
    """Puts a `Buffer` in the place of each load's block."""
    buffers = {load: Load(Buffer(n, load.shape, load.dtype)) for n, load in enumerate(loads)}
    return lambda load: buffers.get(load, load)


def store(target: Block, value: Expression, device: Device, is_fresh: bool = False) -> None:
    """Write `value`, which has its dtype and broadcasts to it. It may read any part of `target`."""
    into = Load(target)
    key, loads = structure([into, value])

    def plan() -> Pass:
        cells = lower([Store(into, value)], box_of(target.shape), numbered(loads))
        aliases = () if is_fresh else itertools.product([0], range(1, len(loads)))
        return Pass([launch for _, launch in cells], list(aliases))

    planned((key, is_fresh), plan).run([load.source for load in loads], device)


def evaluate(value: Expression, device: Device) -> Block:
    """In fresh memory."""
    block = device.empty(value.shape, value.dtype)
    store(block, value, device, is_fresh=True)
    return block
