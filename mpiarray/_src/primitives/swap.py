"""An exchange of rows whose counts depend on values."""

import itertools
import math
from collections.abc import Sequence

from ..comm.channel import Channel
from ..comm.staging import Parcel
from ..devices import Block, Device
from ..devices.base import as_bytes
from ..layout.plans.packing import Message, Messages
from ..layout.plans.traffic import Routine


def swap_rows(
    channel: Channel, device: Device, rows: Block, sends: list[Message], receives: list[Message]
) -> Block:
    """One `Alltoallv`. The rank's own rows are copied, not sent."""
    rank, rows = channel.rank, device.owned(rows)
    result = device.empty((sum(m.count for m in receives), *rows.shape[1:]), rows.dtype)
    unit = math.prod(rows.shape[1:]) * rows.itemsize

    def parcel(block: Block, messages: list[Message]) -> Parcel:
        remote = tuple(m for m in messages if m.count and m.peer != rank)
        return Parcel(as_bytes(block), Messages(remote, unit, channel.size))

    channel.exchange(Routine.ALLTOALLV, parcel(rows, sends), parcel(result, receives), device)
    (_, held, count), (_, wanted, _) = sends[rank], receives[rank]
    device.copy(result[wanted : wanted + count], rows[held : held + count])
    return result


def runs(counts: Sequence[int], order: Sequence[int] | None = None) -> list[Message]:
    """For each peer, its rows in a buffer that has the peers in `order`."""
    order = order or range(len(counts))
    offsets = itertools.accumulate((counts[peer] for peer in order), initial=0)
    return sorted(Message(p, offset, counts[p]) for p, offset in zip(order, offsets, strict=False))
