"""`ufunc.accumulate` on a GPU. CuPy has it for sums and products only."""

import numpy as np

from .base import Block, Device
from .monoids import is_associative


def accumulate(device: Device, ufunc: np.ufunc, block: Block, axis: int, out: Block) -> None:
    xp = device.xp
    if ufunc in (np.add, np.multiply):
        running = xp.cumsum if ufunc is np.add else xp.cumprod
        running(block, axis=axis, dtype=out.dtype.type, out=out)
        return
    device.copy(out, block)
    lines = xp.moveaxis(out, axis, 0)
    length = lines.shape[0]
    if is_associative(ufunc, out.dtype):  # each pass doubles how far back an element has seen
        steps = [1 << power for power in range((length - 1).bit_length())]
        pairs = [(lines[:-step], lines[step:]) for step in steps]
    else:
        pairs = [(lines[index - 1 : index], lines[index : index + 1]) for index in range(1, length)]
    for earlier, later in pairs:
        device.apply(ufunc, (earlier, later), (later,), {})
