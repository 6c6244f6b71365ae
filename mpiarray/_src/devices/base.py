"""What the rest of the package may ask of a block."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..layout.region import Shape
from ..refusals import refusal

Block: TypeAlias = Any
"""A device's own array type. Shapes, basic indexing and views work on it as in NumPy."""

DType: TypeAlias = np.dtype[Any]
Indices: TypeAlias = tuple[Block, ...]
"""1-D index arrays of one length, for a block's leading axes, in range and not negative."""
Inputs: TypeAlias = Sequence[Any]
"""Blocks and scalars."""
Outputs: TypeAlias = tuple[Block, ...]
Options: TypeAlias = Mapping[str, Any]
"""A ufunc's keywords."""
Kernel: TypeAlias = Callable[[list[Any], Outputs], None]
"""Takes the inputs, which broadcast to the outputs, and fills the outputs."""

before_allocating: list[Callable[[int], None]] = []
"""Each is told the bytes of a large block that is about to be made, and may free memory."""

NO_VALUES = (
    "this depends on the values of an array, and there are none here: it is on device='meta', "
    "this is a dry run, or this rank is not a member of its mesh"
)


class NoValuesError(TypeError):
    """The program asked for something that only a real run, or another rank, knows."""


class Device(ABC):
    """Allocates blocks and computes on them with NumPy's semantics."""

    name: str
    is_gpu = False
    has_values = True
    is_stand_in = False
    """Whether it replaces a real device, in a dry run or on a rank outside the mesh."""
    chunk_size: int
    """How many elements to work on at once, where the whole block would need large temporaries."""
    piece_sizes: tuple[int, int]
    """The fewest and the most elements that a pass takes at once."""

    @property
    @abstractmethod
    def xp(self) -> Any:
        """The array namespace, for the functions that behave alike on all devices."""

    def check_dtype(self, dtype: DType) -> None:
        """Refuse elements that are references, and so mean nothing to another rank."""
        if dtype.hasobject:
            reason = f"dtype {dtype} holds Python objects or pointers, which cannot be distributed"
            raise refusal(TypeError(f"{reason}; use a fixed-size dtype"))

    @abstractmethod
    def check_ufunc(self, ufunc: np.ufunc, inputs: Inputs, options: Options) -> None:
        """Raise if this device cannot do what NumPy does with inputs like these."""

    @abstractmethod
    def empty(self, shape: Shape, dtype: DType) -> Block:
        """A C-contiguous block."""

    @abstractmethod
    def zeros(self, shape: Shape, dtype: DType) -> Block: ...

    @abstractmethod
    def from_host(self, array: Any) -> Block:
        """`array` on this device, copied only if it is not there."""

    @abstractmethod
    def to_host(self, block: Block) -> NDArray[Any]:
        """`block` as a NumPy array, copied only if it is not one."""

    def load(self, target: Block, array: Any) -> None:
        """Assign an array of the same shape that `from_host` takes, with casting."""
        self.copy(target, array)

    @abstractmethod
    def copy(self, target: Block, source: Block) -> None:
        """Assign with broadcasting and casting. The two may overlap."""

    def slot(self, memory: Block, where: slice, shape: Shape, dtype: DType) -> Block:
        """Some bytes of flat `memory`, viewed as an array."""
        return from_bytes(memory[where], shape, dtype)

    def copy_each(self, targets: Sequence[Block], sources: Sequence[Block]) -> None:
        """`copy` for pairs of blocks that do not overlap."""
        for target, source in zip(targets, sources, strict=True):
            self.copy(target, source)

    def copy_where(self, target: Block, source: Block, mask: Block) -> None:
        source, mask = (self.clone(b) if self.may_overlap(b, target) else b for b in (source, mask))
        self.xp.copyto(target, source, casting="unsafe", where=mask)

    def may_overlap(self, first: Block, second: Block) -> bool:
        """Whether their extents meet. CuPy's own test misses two DLPack imports of one array."""
        if not (first.size and second.size):
            return False
        (start, stop), (other_start, other_stop) = self.extent(first), self.extent(second)
        return start < other_stop and other_start < stop

    @abstractmethod
    def address(self, block: Block) -> int:
        """Where the block's first element is."""

    def extent(self, block: Block) -> tuple[int, int]:
        """From the lowest address of a non-empty block to past the highest."""
        reach = [(n - 1) * stride for n, stride in zip(block.shape, block.strides, strict=True)]
        start = self.address(block) + sum(step for step in reach if step < 0)
        return start, start + sum(map(abs, reach)) + block.itemsize

    def any_overlap(self, first: Sequence[Block], second: Sequence[Block]) -> bool:
        """`may_overlap` for any pair. Many blocks are sorted by address, and not tried in pairs."""
        if len(first) == len(second) == 1:
            return self.may_overlap(first[0], second[0])
        if len(first) == 1 or len(second) == 1:
            return any(itertools.starmap(self.may_overlap, itertools.product(first, second)))
        sides = enumerate((first, second))
        extents = sorted((self.extent(b), side) for side, blocks in sides for b in blocks if b.size)
        reached = [0, 0]
        for (start, stop), side in extents:
            if start < reached[1 - side]:
                return True
            reached[side] = max(reached[side], stop)
        return False

    def is_same_view(self, first: Block, second: Block) -> bool:
        """Whether the two have each element in the same place."""
        return (
            first.shape == second.shape
            and first.strides == second.strides
            and first.itemsize == second.itemsize
            and self.address(first) == self.address(second)
        )

    def read_only(self, block: Block) -> Block:
        """A view that refuses writes, where the device has such a thing."""
        return block[...]

    @abstractmethod
    def apply(self, ufunc: np.ufunc, inputs: Inputs, outputs: Outputs, options: Options) -> None:
        """Run `ufunc`. `options` may hold `where`."""

    @abstractmethod
    def reduce(
        self, ufunc: np.ufunc, block: Block, axes: tuple[int, ...], dtype: DType, options: Options
    ) -> Block:
        """`ufunc.reduce` into fresh C-contiguous memory, even for a 0-d result.

        `options` may hold `keepdims`, `initial` and `where`.
        """

    @abstractmethod
    def accumulate(self, ufunc: np.ufunc, block: Block, axis: int, out: Block) -> None:
        """`ufunc.accumulate` of a non-empty block, in the dtype of `out`."""

    @abstractmethod
    def sort(self, block: Block, axis: int, kind: str | None) -> None:
        """In place, with NaN last. `kind` is "stable" or None."""

    @abstractmethod
    def histogram(self, block: Block, bins: Any, limits: Any, weights: Block | None) -> Block:
        """NumPy's counts for a non-empty block. `bins` is a number, or edges on the host."""

    @abstractmethod
    def correlate(self, block: Block, weights: Block, lead: int, out: Block) -> None:
        """The sum of each window of the vector `block` times `weights`, all of one dtype.

        The first starts `lead` before the block. What lies outside the block does not count.
        """

    @abstractmethod
    def find_extreme(self, name: str, block: Block, axis: int) -> Block:
        """NumPy's "argmin" or "argmax" of a non-empty block, keeping the axis."""

    @abstractmethod
    def put(self, block: Block, indices: Indices, values: Block) -> None:
        """``block[indices] = values``, with a value for each index. The last duplicate wins."""

    @abstractmethod
    def apply_at(
        self, ufunc: np.ufunc, block: Block, indices: Indices, values: Any, repeatable: bool
    ) -> None:
        """`ufunc.at` with a value for each index, or None for a unary ufunc.

        If `repeatable`, the same input gives the same bits, as replicas need.
        """

    @abstractmethod
    def synchronize(self) -> None:
        """Wait until all work that has been started is done."""

    def check_sparse_dtype(self, dtype: DType) -> None:
        if dtype.char not in ("fdFD" if self.is_gpu else "?bBhHiIlLqQfdgFDG"):
            raise TypeError(f"a sparse array on {self.name!r} cannot have the dtype {dtype}")

    def sparse_from_host(self, matrix: Any) -> Any:
        """One of SciPy's CSR arrays as a block of this device."""
        return matrix

    def sparse_to_host(self, matrix: Any) -> Any:
        return matrix

    def kernel_for(self, ufunc: np.ufunc, shape: Shape) -> Kernel:
        """`apply` without options, for blocks of about this shape."""
        return lambda inputs, outputs: self.apply(ufunc, inputs, outputs, {})

    def require_values(self) -> None:
        if not self.has_values:
            raise NoValuesError(NO_VALUES)

    def total(self, ufunc: np.ufunc, block: Block) -> int:
        """The reduction of all of a non-empty block of integers."""
        return int(self.reduce(ufunc, block, tuple(range(block.ndim)), block.dtype, {}))

    def count_true(self, mask: Block) -> int:
        return int(self.reduce(np.add, mask, tuple(range(mask.ndim)), np.dtype(np.intp), {}))

    def searchsorted(self, table: Block, values: Block, side: str) -> Block:
        return self.xp.searchsorted(table, values, side=side)

    def select(self, inputs: list[Any], outputs: Outputs) -> None:
        """The `Kernel` of `numpy.where`. It takes a chunk at a time, to spare memory."""
        (output,) = outputs
        blocks = [np.broadcast_to(value, output.shape) for value in inputs]
        for part in self.chunks(output.shape):
            self.copy(output[part], np.where(*(block[part] for block in blocks)))

    def check_indices(self, indices: Block, length: int, axis: int) -> None:
        """Raise `IndexError` if one is out of range. CuPy would wrap it around."""
        if indices.size:
            lowest, highest = (self.total(ufunc, indices) for ufunc in (np.minimum, np.maximum))
            if lowest < -length or highest >= length:
                index = highest if highest >= length else lowest
                raise IndexError(
                    f"index {index} is out of bounds for axis {axis} with size {length}"
                )

    def wrapped_indices(self, indices: Block, length: int) -> Block:
        """Checked indices as `intp`, counted from the start."""
        indices = indices.astype(np.intp, copy=False)
        if indices.size and self.total(np.minimum, indices) < 0:
            return self.xp.where(indices < 0, indices + length, indices)
        return indices

    def add_product(self, out: Block, left: Block, right: Block) -> bool:
        """``out += left @ right`` without a temporary. False, with nothing done, if it cannot."""
        return False

    def take(self, block: Block, indices: Indices) -> Block:
        return block[indices]

    def grouped(self, labels: Block, count: int) -> tuple[Block, list[int]]:
        """The stable order of labels below `count`, and how many there are of each."""
        order = self.xp.argsort(labels, kind="stable")
        if not order.size:
            return order, [0] * count
        return order, self.to_host(self.xp.bincount(labels, minlength=count)).tolist()

    def chunks(self, shape: Shape) -> Iterator[Any]:
        """Keys that divide a block along its first axis into parts of about `chunk_size`."""
        if not shape:
            yield ...
            return
        step = max(self.chunk_size // max(math.prod(shape[1:]), 1), 1)
        yield from (slice(start, start + step) for start in range(0, shape[0], step))

    def owned(self, result: Block) -> Block:
        """A fresh result of `xp`, in memory such as `empty` gives."""
        return result if result.flags.c_contiguous else self.clone(result)

    def clone(self, block: Block) -> Block:
        """A C-contiguous copy."""
        result = self.empty(block.shape, block.dtype)
        self.copy(result, block)
        return result


def make_room(nbytes: int) -> None:
    for release in before_allocating:
        release(nbytes)


def host_array(value: Any) -> NDArray[Any]:
    if isinstance(value, np.ndarray) and hasattr(value, "mask"):
        raise refusal(TypeError("a masked array would lose its mask; pass its filled() values"))
    return np.asarray(value)


def as_bytes(block: Block) -> Block:
    """The memory of a C-contiguous block, which is how every dtype travels."""
    if block.size == 1:  # CuPy would keep its stride, and MPI refuses a negative one
        block = block.reshape(())
    return block.reshape(-1).view(np.uint8)


def from_bytes(memory: Block, shape: Shape, dtype: DType) -> Block:
    if not dtype.itemsize:  # records without fields, which only the host has
        return np.empty(shape, dtype)
    return memory.view(dtype).reshape(shape)
