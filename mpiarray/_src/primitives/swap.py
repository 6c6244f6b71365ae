"""An exchange of rows whose counts depend on values."""

import itertools
import math
from collections.abc import Sequence

from ..comm.channel import Channel
from ..devices import Block, Device
from ..layout.plans.packing import Message, many
from ..layout.plans.transfer import plan_rows
from .exchange import Exchange


def swap_rows(
    channel: Channel, device: Device, rows: Block, sends: list[Message], receives: list[Message]
) -> Block:
    """Send runs of `rows` to each rank by one `Alltoallv`, and return those that arrive."""
    rows = device.owned(rows)
    result = device.empty((sum(m.count for m in receives), *rows.shape[1:]), rows.dtype)
    plan = plan_rows(channel.grid, sends, receives, math.prod(rows.shape[1:]) * rows.itemsize)
    Exchange(plan, (rows,), (result,), rows.dtype, device).run()
    (_, held, count), (_, wanted, _) = sends[channel.rank], receives[channel.rank]
    device.copy(result[wanted : wanted + count], rows[held : held + count])
    return result


def runs(counts: Sequence[int], order: Sequence[int] | None = None) -> list[Message]:
    """For each peer, its rows in a buffer that has the peers in `order`."""
    peers = order or range(len(counts))
    sizes = list(map(counts.__getitem__, peers))
    return sorted(many(Message, peers, itertools.accumulate(sizes, initial=0), sizes))
