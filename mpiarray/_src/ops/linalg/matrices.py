"""The operand of a factorisation, and the layouts of its results."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...algorithms.dense.stacks import Kernel, Output, as_tuple, map_matrices
from ...array.distarray import DistArray
from ...array.share import Share, TiledShare
from ...devices.base import DType
from ...dispatch.arguments import is_partial, without_boxes
from ...dispatch.operands import model_tiling, tiled
from ...dispatch.results import as_result
from ...layout.layout import Layout, layout_of
from ...layout.region import Shape
from ...layout.tiling import Tiling, without_partials
from ...primitives.transfer import moved
from ...rules import matrices
from ...rules.default import default_tiling
from ..arrays import as_array, combine_terms


def as_matrices(value: Any, *others: Any, layout: Layout | None = None) -> DistArray:
    """`value` as a `DistArray` that is neither `Partial` nor in a box layout. Collective."""
    return without_boxes(as_array(value, *others, layout=layout))


def matrix_sample(a: DistArray) -> NDArray[Any]:
    """A stand-in of ones that is square, tall, wide or empty as `a` is, for asking NumPy."""
    shape = [min(length, 1) for length in a.shape]
    if a.ndim > 1:
        shape[-2:] = _sample_sides(*a.shape[-2:])
    return np.ones(shape, a.dtype)


def _sample_sides(rows: int, columns: int) -> tuple[int, int]:
    return min(rows, 1 + (rows > columns)), min(columns, 1 + (columns > rows))


def result_layout(a: DistArray, core: Shape) -> Layout:
    """The layout of a result that has the shape `core` for each matrix of `a`."""
    return layout_of(matrices.result_tiling(_model(a), core))


def augmented_layout(a: DistArray, width: int) -> Layout | None:
    """The layout for the QR tree of `a` widened to `width` columns. None if no tree would pay."""
    tiling = a._share.tiling
    assert isinstance(tiling, Tiling), "it takes the result of as_matrices"
    if not matrices.is_split(tiling) or width > min(len(a) // 2, matrices.MAX_SIDE):
        return None
    return layout_of(matrices.widened(matrices.tall_tiling(tiling), width))


def _model(a: DistArray) -> Tiling:
    tiling = without_partials(model_tiling(a))
    return tiling if isinstance(tiling, Tiling) else default_tiling(a.mesh, a.shape)


class Stack:
    """A matrix or a stack of them, with one block on each rank."""

    def __init__(self, a: DistArray) -> None:
        self.array = without_boxes(combine_terms(a) if is_partial(a) else a)
        self.share = tiled(self.array._share)
        self.tiling, self.model, self.batch = self.share.tiling, _model(self.array), a.shape[:-2]

    @property
    def is_local_work(self) -> bool:
        return matrices.is_local_work(self.batch, self.tiling)

    def map(self, kernel: Kernel, samples: Any, can_fail: bool = True) -> list[DistArray]:
        """The results of `kernel`, with each matrix on one rank.

        `samples` are NumPy's results for `matrix_sample`, which give the shapes and dtypes.
        """
        sides = self.tiling.shape[-2:]
        lengths = dict(zip(_sample_sides(*sides), sides, strict=True))
        outputs = [
            Output(tuple(lengths[n] for n in sample.shape[len(self.batch) :]), sample.dtype)
            for sample in as_tuple(samples)
        ]
        batch = matrices.batch_tiling(self.tiling)
        return list(map(self.place, map_matrices(kernel, batch, [self.share], outputs, can_fail)))

    def empty(self, core: Shape, dtype: DType) -> TiledShare:
        """Memory for a result, in its `result_layout`."""
        return Share.empty(matrices.result_tiling(self.model, core), dtype, self.share.device)

    def place(self, result: Share, dtype: DType | None = None) -> DistArray:
        """A fresh result, cast to `dtype` and moved to its `result_layout`."""
        if dtype is not None and dtype != result.dtype:
            result = tiled(result).copied(dtype)
        tiling = matrices.result_tiling(self.model, result.tiling.shape[len(self.batch) :])
        return as_result(moved(result, tiling))


def matrix_at(stack: TiledShare, index: Shape) -> TiledShare:
    """A view of the matrix at `index` of a batch to which `stack` broadcasts."""
    shape = stack.tiling.shape[:-2]
    own = (i % length for i, length in zip(index[len(index) - len(shape) :], shape, strict=True))
    return stack.indexed((*own, *stack.tiling.ranges[-2:]))
