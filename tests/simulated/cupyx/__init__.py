import numpy as np
from cupy._machine import MACHINE, garbage


class _Pinned(bytearray):
    """The base of a pinned array, by which tests know one."""


def empty_pinned(shape, dtype=float):
    MACHINE.pinned_allocations += 1
    return np.ndarray(shape, dtype, _Pinned(garbage(shape, dtype).tobytes()))
