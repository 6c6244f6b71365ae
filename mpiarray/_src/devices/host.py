"""Blocks that are NumPy arrays."""

import importlib
import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..layout.region import Shape
from .base import (
    Block,
    Device,
    DType,
    Indices,
    Inputs,
    Kernel,
    Options,
    Outputs,
    host_array,
    make_room,
)
from .pool import Pool

POOLED_BYTES = 128 * 1024
"""Smaller blocks come from the C allocator's own free lists."""

_FEW_LABELS = 12
"""Up to so many, a vectorised pass for each beats a radix sort, whose few counters stall it."""

_LONG_ROWS = range(512, 4097)
"""NumPy copies a view's rows to its buffer if that holds two. At these lengths, that is a loss."""
_SHORT_SIGNAL = 1000


def _memory_per_core() -> int:
    """A rank's part of the node, at the least; 0 where the system does not tell."""
    try:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // (os.cpu_count() or 1)
    except (AttributeError, ValueError, OSError):
        return 0


def _pool_limit() -> int:
    setting = os.environ.get("MPIARRAY_POOL_MIB")
    if not setting:
        return max(_memory_per_core() // 4, 512 * 2**20)
    if not setting.isdecimal():
        raise ValueError(f"MPIARRAY_POOL_MIB must be a whole number of MiB, not {setting!r}")
    return int(setting) * 2**20


def _has_long_rows(shape: Shape) -> bool:
    return len(shape) > 1 and shape[-1] in _LONG_ROWS and math.prod(shape) > 4 * shape[-1]


class Host(Device):
    name = "cpu"
    xp: Any = np
    chunk_size = 2**16
    piece_sizes = 2**14, 2**17

    def __init__(self) -> None:
        self.pool = Pool(_pool_limit())

    def check_ufunc(self, ufunc: np.ufunc, inputs: Inputs, options: Options) -> None:
        """NumPy can do all that NumPy does."""

    def empty(self, shape: Shape, dtype: DType) -> Block:
        nbytes = math.prod(shape) * dtype.itemsize
        if nbytes < POOLED_BYTES:
            return np.empty(shape, dtype)
        make_room(nbytes)
        return np.ndarray(shape, dtype, self.pool.take(nbytes))

    def zeros(self, shape: Shape, dtype: DType) -> Block:
        make_room(nbytes := math.prod(shape) * dtype.itemsize)
        self.pool.make_room(nbytes)
        return np.zeros(shape, dtype)  # pages that are never written cost nothing

    def from_host(self, array: Any) -> Block:
        return host_array(array)

    def to_host(self, block: Block) -> NDArray[Any]:
        return block

    def copy(self, target: Block, source: Block) -> None:
        if source.strides != target.strides and np.may_share_memory(source, target):
            source = source.copy()  # NumPy forgets to, for x[::2] = x[:n]
        target[...] = source

    def slot(self, memory: Block, where: slice, shape: Shape, dtype: DType) -> Block:
        return np.ndarray(shape, dtype, memory, where.start)

    def copy_each(self, targets: Sequence[Block], sources: Sequence[Block]) -> None:
        for number, target in enumerate(targets):
            target[...] = sources[number]

    def may_overlap(self, first: Block, second: Block) -> bool:
        return np.may_share_memory(first, second)

    def address(self, block: Block) -> int:
        return block.__array_interface__["data"][0]

    def read_only(self, block: Block) -> Block:
        view = block.view()
        view.flags.writeable = False
        return view

    def apply(self, ufunc: np.ufunc, inputs: Inputs, outputs: Outputs, options: Options) -> None:
        if _has_long_rows(shape := outputs[0].shape):
            with np.errstate():  # which restores the buffer's size too
                np.setbufsize(shape[-1] // 16 * 16)
                ufunc(*inputs, out=outputs, **options)
        else:
            ufunc(*inputs, out=outputs, **options)

    def kernel_for(self, ufunc: np.ufunc, shape: Shape) -> Kernel:
        if _has_long_rows(shape):
            return super().kernel_for(ufunc, shape)
        return lambda inputs, outputs: ufunc(*inputs, out=outputs)

    def reduce(
        self, ufunc: np.ufunc, block: Block, axes: tuple[int, ...], dtype: DType, options: Options
    ) -> Block:
        # A reduction's dtype may select only the kind, not a time unit or a byte order.
        return self.owned(np.asarray(ufunc.reduce(block, axes, dtype.type, **options), dtype))

    def accumulate(self, ufunc: np.ufunc, block: Block, axis: int, out: Block) -> None:
        ufunc.accumulate(block, axis, out.dtype.type, out)

    def sort(self, block: Block, axis: int, kind: str | None) -> None:
        block.sort(axis, kind)

    def histogram(self, block: Block, bins: Any, limits: Any, weights: Block | None) -> Block:
        return np.histogram(block, bins, limits, weights=weights)[0]

    def correlate(self, block: Block, weights: Block, lead: int, out: Block) -> None:
        if block.size <= max(2 * out.size, _SHORT_SIGNAL):
            out[...] = np.convolve(block, weights[::-1])[weights.size - 1 - lead :][: out.size]
            return
        for start in range(-lead, out.size - lead):  # few of the full convolution are wanted
            window = block[max(start, 0) : start + weights.size]
            out[start + lead] = window.dot(weights[max(-start, 0) :][: window.size])

    def find_extreme(self, name: str, block: Block, axis: int) -> Block:
        return getattr(block, name)(axis=axis, keepdims=True)

    def count_true(self, mask: Block) -> int:
        return int(np.count_nonzero(mask))

    def synchronize(self) -> None:
        """NumPy returns when it is done."""

    def add_product(self, out: Block, left: Block, right: Block) -> bool:
        fits = out.ndim == 2 and out.dtype.char in "fdFD" and out.dtype.isnative
        if not (fits and out.flags.c_contiguous and max(*left.shape, *right.shape) < 2**31):
            return False
        blas = importlib.import_module("scipy.linalg.blas")  # slow to import
        gemm = blas.get_blas_funcs("gemm", (out,))
        gemm(1, right.T, left.T, 1, out.T, overwrite_c=True)  # BLAS thinks in Fortran's order
        return True

    def take(self, block: Block, indices: Indices) -> Block:
        if len(indices) > 1 or not block.flags.c_contiguous:  # which NumPy's take would copy
            return block[indices]
        return block.take(indices[0], 0, mode="clip")  # the fastest mode

    def grouped(self, labels: Block, count: int) -> tuple[Block, list[int]]:
        if count > _FEW_LABELS:
            return super().grouped(labels, count)
        groups = [np.flatnonzero(labels == label) for label in range(count)]
        return np.concatenate(groups), [group.size for group in groups]

    def put(self, block: Block, indices: Indices, values: Block) -> None:
        block[indices] = values

    def apply_at(
        self, ufunc: np.ufunc, block: Block, indices: Indices, values: Any, repeatable: bool
    ) -> None:
        ufunc.at(block, indices, *(() if values is None else (values,)))


HOST = Host()
