"""An exchange of rows whose counts depend on values."""

import math
from collections.abc import Sequence

import numpy as np

from ..comm.channel import Channel
from ..devices import Block, Device
from ..layout.plans.packing import Table
from ..layout.plans.transfer import plan_rows
from .exchange import Exchange


def swap_rows(
    channel: Channel, device: Device, rows: Block, sends: Table, receives: Table
) -> Block:
    """Send runs of `rows` to each rank by one `Alltoallv`, and return those that arrive."""
    rows = device.owned(rows)
    result = device.empty((int(receives[:, 2].sum()), *rows.shape[1:]), rows.dtype)
    plan = plan_rows(channel.grid, sends, receives, math.prod(rows.shape[1:]) * rows.itemsize)
    Exchange(plan, (rows,), (result,), rows.dtype, device).run()
    (_, held, count), (_, wanted, _) = sends[channel.rank].tolist(), receives[channel.rank].tolist()
    device.copy(result[wanted : wanted + count], rows[held : held + count])
    return result


def runs(counts: Sequence[int], order: Sequence[int] | None = None) -> Table:
    """A `Message` for each peer, of its rows in a buffer that has the peers in `order`."""
    messages = np.empty((len(counts), 3), np.int64)
    messages[:, 0], messages[:, 2] = np.arange(len(counts)), counts
    peers = slice(None) if order is None else np.array(order)
    messages[peers, 1] = messages[peers, 2].cumsum() - messages[peers, 2]
    return messages
