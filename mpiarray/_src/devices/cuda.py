"""Blocks that are CuPy arrays, made to behave as NumPy's."""

import importlib
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..layout.caching import cached
from ..layout.region import Shape
from . import cuda_copies, cuda_indexing, cuda_reductions, cuda_ufuncs
from .base import Block, Device, DType, Indices, Inputs, Options, Outputs, host_array, make_room
from .cuda_routines import OwnKernel
from .monoids import OPS, identity, is_associative

_CORRELATE = OwnKernel(
    "correlate",
    "raw T block, raw T weights, int64 lead",
    "T out",
    """
    long long first = i < lead ? lead - i : 0, stop = block.size() + lead - i;
    T sum = 0;
    for (long long tap = first; tap < stop && tap < weights.size(); tap++) {
        sum = sum + block[i + tap - lead] * weights[tap];
    }
    out = sum;
    """,
)


@cached
def _selection(xp: Any) -> Callable[..., Any]:
    def mpiarray_where(condition: Any, x: Any, y: Any, output: Any) -> None:
        x, y = (cuda_ufuncs.converted(xp, value, output.dtype) for value in (x, y))
        xp.copyto(output, xp.where(cuda_ufuncs.converted(xp, condition, np.dtype(bool)), x, y))

    return xp.fuse(mpiarray_where)


class Cuda(Device):
    """One GPU. All work goes to its current stream."""

    is_gpu = True
    chunk_size = 2**24
    piece_sizes = 2**24, 2**24

    def __init__(self, name: str, cupy: Any, index: int) -> None:
        self.name, self.index, self._cupy = name, index, cupy
        self._gpu = cupy.cuda.Device(index)
        self._gpu.use()

    @property
    def xp(self) -> Any:
        """CuPy works on the current GPU, so asking for it makes this one current."""
        self._gpu.use()
        return self._cupy

    def describe(self) -> str:
        model = self._cupy.cuda.runtime.getDeviceProperties(self.index)["name"].decode()
        return f"GPU {self.index}, {model}, PCI {self._gpu.pci_bus_id}"

    def addresses(self) -> tuple[str, list[str]]:
        """Its own on the PCI bus, and those of all visible GPUs. Their numbers differ by rank."""
        count = self._cupy.cuda.runtime.getDeviceCount()
        return self._gpu.pci_bus_id, [self._cupy.cuda.Device(n).pci_bus_id for n in range(count)]

    def check_dtype(self, dtype: DType) -> None:
        super().check_dtype(dtype)
        cuda_ufuncs.check_dtype(dtype)

    def check_ufunc(self, ufunc: np.ufunc, inputs: Inputs, options: Options) -> None:
        cuda_ufuncs.loop_for(self._cupy, ufunc, map(cuda_ufuncs.kind_of, inputs), options)

    def empty(self, shape: Shape, dtype: DType) -> Block:
        make_room(math.prod(shape) * dtype.itemsize)
        return self.xp.empty(shape, dtype)

    def zeros(self, shape: Shape, dtype: DType) -> Block:
        make_room(math.prod(shape) * dtype.itemsize)
        return self.xp.zeros(shape, dtype)

    def from_host(self, array: Any) -> Block:
        if not isinstance(array, self._cupy.ndarray):
            array = host_array(array)
            self.check_dtype(array.dtype)
        return cuda_ufuncs.uploaded(self.xp, array)

    def to_host(self, block: Block) -> NDArray[Any]:
        return self.xp.asnumpy(block)

    def load(self, target: Block, array: Any) -> None:
        if isinstance(array, self._cupy.ndarray):
            self.copy(target, self.from_host(array))
            return
        array = np.asarray(array, target.dtype, order="C")  # CuPy may lack the source's dtype
        if target.size and target.flags.c_contiguous:
            self.start_upload(target, array)
            self.synchronize()
        else:
            self.copy(target, self.from_host(array))

    def copy(self, target: Block, source: Block) -> None:
        if not target.size or (source.dtype == target.dtype and self.is_same_view(target, source)):
            return
        xp = self.xp
        if self.may_overlap(target, source):  # CuPy would memcpy regardless
            source = source.copy()
        xp.copyto(target, source, casting="unsafe")

    def copy_each(self, targets: Sequence[Block], sources: Sequence[Block]) -> None:
        """A kernel for each pair of dtypes. For two boxes, as of a stencil, CuPy's are quicker."""
        groups = defaultdict(list)
        for target, source in zip(targets, sources, strict=True):
            if target.size:
                groups[target.dtype, source.dtype].append((target, source))
        for dtypes, pairs in groups.items():
            if len(pairs) > 2 and cuda_copies.can_copy_together(*dtypes):
                cuda_copies.copy_together(self.xp, *zip(*pairs, strict=True))
            else:
                super().copy_each(*zip(*pairs, strict=True))

    def address(self, block: Block) -> int:
        return block.data.ptr

    def apply(self, ufunc: np.ufunc, inputs: Inputs, outputs: Outputs, options: Options) -> None:
        # CuPy copies an input that overlaps an output, unless it is the same object.
        inputs = [self._unaliased(value, outputs) for value in inputs]
        if "where" in options:
            options = {**options, "where": self._unaliased(options["where"], outputs)}
        cuda_ufuncs.apply(self.xp, ufunc, inputs, outputs, options)

    def _unaliased(self, value: Any, outputs: Outputs) -> Any:
        if isinstance(value, self._cupy.ndarray):
            for output in outputs:
                if value.dtype == output.dtype and self.is_same_view(value, output):
                    return output
                if self.may_overlap(value, output):
                    return self.clone(value)
        return value

    def reduce(
        self, ufunc: np.ufunc, block: Block, axes: tuple[int, ...], dtype: DType, options: Options
    ) -> Block:
        """CuPy's reductions know neither `where` nor `initial`, and some refuse empty blocks."""
        xp, op = self.xp, OPS[ufunc]
        kept = tuple(1 if axis in axes else n for axis, n in enumerate(block.shape))
        if op in ("min", "max") or not np.can_cast(block.dtype, dtype):
            block = block.astype(dtype, copy=False)
        if "where" in options:
            block = xp.where(options["where"], block, identity(op, block.dtype)[()])
        if block.size and axes:
            wide = np.float32 if dtype == np.float16 else dtype  # CUB would add in half precision
            accumulator = {"dtype": wide} if op in ("sum", "prod") else {}
            found = cuda_reductions.reduced(xp, op, block, axes, **accumulator)
            result = self.owned(found.astype(dtype, copy=False))
        else:
            result = self.empty(kept, dtype)
            self.copy(result, block if block.size else self.from_host(identity(op, dtype)))
        if "initial" in options:
            self.apply(ufunc, (result, np.array(options["initial"], dtype)), (result,), {})
        if options.get("keepdims"):
            return result
        return result.reshape(tuple(n for axis, n in enumerate(kept) if axis not in axes))

    def accumulate(self, ufunc: np.ufunc, block: Block, axis: int, out: Block) -> None:
        """CuPy has it for sums and products only."""
        if ufunc in (np.add, np.multiply):
            running = self.xp.cumsum if ufunc is np.add else self.xp.cumprod
            running(block, axis=axis, dtype=out.dtype.type, out=out)
            return
        self.copy(out, block)
        lines = self.xp.moveaxis(out, axis, 0)
        length = lines.shape[0]
        if is_associative(ufunc, out.dtype):  # each pass doubles how far back an element has seen
            steps = [1 << power for power in range((length - 1).bit_length())]
            pairs = [(lines[:-step], lines[step:]) for step in steps]
        else:
            pairs = [(lines[n - 1 : n], lines[n : n + 1]) for n in range(1, length)]
        for earlier, later in pairs:
            self.apply(ufunc, (earlier, later), (later,), {})

    def sort(self, block: Block, axis: int, kind: str | None) -> None:
        self.copy(block, self.xp.sort(block, axis=axis))  # always stable

    def searchsorted(self, table: Block, values: Block, side: str) -> Block:
        """CuPy would compare two dtypes as C++ does, in which -5 is above any `uint32`."""
        common = np.result_type(table.dtype, values.dtype)
        table, values = (block.astype(common, copy=False) for block in (table, values))
        return super().searchsorted(table, values, side)

    def select(self, inputs: list[Any], outputs: Outputs) -> None:
        (output,) = outputs
        is_array = (isinstance(value, self._cupy.ndarray) or np.ndim(value) for value in inputs)
        operands = (
            self._unaliased(self.from_host(value), outputs) if is_one else np.asarray(value)[()]
            for value, is_one in zip(inputs, is_array, strict=True)
        )
        _selection(self.xp)(*operands, output)

    def histogram(self, block: Block, bins: Any, limits: Any, weights: Block | None) -> Block:
        """By NumPy's edges, which CuPy would round in its own way."""
        edges = np.histogram_bin_edges(np.empty(0, block.dtype), bins, limits)
        edges = edges.astype(np.result_type(edges, block.dtype))
        values, xp = block.reshape(-1).astype(edges.dtype, copy=False), self.xp
        places = self.searchsorted(self.from_host(edges), values, "right")
        places = places - (values == edges[-1])  # the last bin includes its right edge
        one = self.from_host(np.ones((), np.intp))
        terms = xp.broadcast_to(one, values.shape) if weights is None else weights.reshape(-1)
        counts = self.zeros((len(edges) + 1,), terms.dtype)
        self.apply_at(np.add, counts, (places,), terms, repeatable=weights is not None)
        return counts[1:-1]

    def correlate(self, block: Block, weights: Block, lead: int, out: Block) -> None:
        """CuPy's own uses an FFT, which spreads a NaN and the rounding of large values."""
        _CORRELATE(self.xp, block, weights, lead, out)

    def sparse_from_host(self, matrix: Any) -> Any:
        self._gpu.use()
        return importlib.import_module("cupyx.scipy.sparse").csr_matrix(matrix)

    def sparse_to_host(self, matrix: Any) -> Any:
        return matrix.get()

    def find_extreme(self, name: str, block: Block, axis: int) -> Block:
        return cuda_reductions.find_extreme(self.xp, name, block, axis)

    def put(self, block: Block, indices: Indices, values: Block) -> None:
        cuda_indexing.put(self.xp, block, indices, values)

    def apply_at(
        self, ufunc: np.ufunc, block: Block, indices: Indices, values: Any, repeatable: bool
    ) -> None:
        cuda_indexing.apply_at(self, ufunc, block, indices, values, repeatable)

    def synchronize(self) -> None:
        self.xp.cuda.get_current_stream().synchronize()

    def start_download(self, array: NDArray[Any], block: Block) -> None:
        """Copy between contiguous memory. `array` is not to be touched until `synchronize`."""
        self.xp.asnumpy(block, out=array, blocking=False)

    def start_upload(self, block: Block, array: NDArray[Any]) -> None:
        """Copy between contiguous memory. `array` is not to be changed until `synchronize`."""
        self._gpu.use()
        block.set(array)

    def empty_pinned(self, shape: Shape, dtype: DType) -> NDArray[Any]:
        if not math.prod(shape) * dtype.itemsize:
            return np.empty(shape, dtype)
        self._gpu.use()
        cupyx = importlib.import_module("cupyx")
        return cupyx.empty_pinned(shape, dtype)

    def event(self) -> Any:
        """It has happened once all work that has been started is done."""
        event = self.xp.cuda.Event(disable_timing=True)
        event.record()
        return event
