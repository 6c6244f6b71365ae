from contextlib import contextmanager

import numpy as np
from cupy._machine import MACHINE, garbage
from cupy.linalg import _on_failure


class _Pinned(bytearray):
    """The base of a pinned array, by which tests know one."""


def empty_pinned(shape, dtype=float):
    MACHINE.pinned_allocations += 1
    return np.ndarray(shape, dtype, _Pinned(garbage(shape, dtype).tobytes()))


@contextmanager
def errstate(*, linalg=None):
    _on_failure.append(linalg or _on_failure[-1])
    try:
        yield
    finally:
        _on_failure.pop()
