"""CuPy's products."""

import numpy as np

from ._array import memory_of, result_of, write
from ._machine import Misuse

__all__ = ["einsum", "matmul"]


def matmul(x1, x2, out=None):
    product = result_of(np.matmul, x1, x2)
    if out is None:
        return product
    if out.shape != product.shape:  # CuPy does not broadcast into it
        raise ValueError("Output array has an invalid size")
    if any(np.shares_memory(memory_of(out), memory_of(x)) for x in (x1, x2)):
        raise Misuse("a product that overwrites its operand")
    write(out, memory_of(product))
    return out


def einsum(subscripts, operand):
    """Only the forms that give a view."""
    view = np.einsum(subscripts, operand._memory)
    if view.base is None:
        raise NotImplementedError("not simulated")
    return operand._view(view)
