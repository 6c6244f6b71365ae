"""NumPy blocks in page-locked memory, which a GPU reads and writes at full speed."""

import numpy as np

from ..layout.region import Shape
from .base import Block, DType
from .cuda import Cuda
from .host import Host


class Pinned(Host):
    name = "pinned"

    def __init__(self, gpu: Cuda) -> None:  # CuPy pools this memory itself
        self._gpu = gpu

    def empty(self, shape: Shape, dtype: DType) -> Block:
        return self._gpu.empty_pinned(shape, dtype)

    def zeros(self, shape: Shape, dtype: DType) -> Block:
        block = self.empty(shape, dtype)
        block[...] = np.zeros((), dtype)
        return block

    def owned(self, result: Block) -> Block:
        return self.clone(result)
