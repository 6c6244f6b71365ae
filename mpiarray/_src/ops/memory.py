"""Whether two arrays share memory."""

import itertools
from typing import Any

from ..array.distarray import DistArray
from ..comm.predicting import poll
from ..dispatch.operands import Context
from ..dispatch.operation import operation
from ..layout.extent import overlap


@operation("shares_memory", reads=slice(0))
def have_common_memory(a: Any, b: Any, is_exact: bool) -> bool:
    """Views of one base are judged as NumPy's would be. Of any others, the ranks are asked."""
    if _have_one_base(a, b):
        return overlap(a._extent(), b._extent(), -1 if is_exact else 0)
    context = Context.of((a, b))
    first, second, device = context.share(a), context.share(b), context.device
    device.require_values()
    test = first.device.xp.shares_memory if is_exact else first.device.may_overlap
    is_alike = first.device.is_gpu == second.device.is_gpu
    pairs = itertools.product(first.blocks, second.blocks) if is_alike else ()
    return any(poll(device, context.mesh, lambda: any(itertools.starmap(test, pairs))))


def _have_one_base(a: Any, b: Any) -> bool:
    """Replicas are left to their real addresses."""
    if not (isinstance(a, DistArray) and isinstance(b, DistArray)) or a._share.tiling.is_replicated:
        return False
    first, second = a._shared_storage(), b._shared_storage()
    return first is second or bool(
        first.mirror and second.mirror and first.mirror.leader is second.mirror.leader
    )
