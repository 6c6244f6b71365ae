"""Whether two arrays share memory."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from ...comm.predicting import poll
from ...devices import Block, Device
from ...dispatch.operands import Context
from ...dispatch.regularising import takes_boxes
from ..declaring import implements


def _on_some_rank(a: Any, b: Any, test: Callable[[Device, Block, Block], bool]) -> bool:
    context = Context.of((a, b))
    first, second = context.share(a), context.share(b)
    context.device.require_values()
    is_alike = first.device.is_gpu == second.device.is_gpu
    pairs = itertools.product(first.blocks, second.blocks) if is_alike else ()
    return any(
        poll(context.device, context.mesh, lambda: any(test(first.device, *p) for p in pairs))
    )


@implements(np.may_share_memory)
@takes_boxes
def may_share_memory(a: Any, b: Any, /, max_work: int = 0) -> bool:
    """Whether the bounds of their memory overlap on some rank. Collective."""
    return _on_some_rank(a, b, lambda device, x, y: device.may_overlap(x, y))


@implements(np.shares_memory)
@takes_boxes
def shares_memory(a: Any, b: Any, /, max_work: int = -1) -> bool:
    """Whether they have an element in common, on any rank. Collective."""
    return _on_some_rank(a, b, lambda device, x, y: device.xp.shares_memory(x, y))
