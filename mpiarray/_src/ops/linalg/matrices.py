"""The operand of a factorisation, and the layouts of its results."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...algorithms.dense.stacks import Output, as_tuple, map_matrices
from ...array.distarray import DistArray
from ...array.share import Share, TiledShare
from ...devices.base import DType
from ...dispatch.arguments import without_boxes
from ...dispatch.operands import model_tiling, reduce_partials, tiled
from ...dispatch.results import as_result
from ...layout.caching import cached
from ...layout.layout import Layout, layout_of
from ...layout.region import Shape
from ...layout.split import Split
from ...layout.tiling import Tiling
from ...primitives.transfer import moved
from ...rules import matrices
from ...rules.default import default_tiling
from ..arrays import as_array


def as_matrices(value: Any, *others: Any, layout: Layout | None = None) -> DistArray:
    """`value` as a `DistArray` that is neither `Partial` nor in a box layout. Collective."""
    return without_boxes(as_array(value, *others, layout=layout))


def matrix_sample(shape: Shape, dtype: DType) -> NDArray[Any]:
    """A tiny stand-in that is square, tall, wide or empty as `shape` is, for asking NumPy."""
    tiny = [min(length, 1) for length in shape]
    if len(shape) > 1:
        rows, columns = shape[-2:]
        tiny[-2:] = min(rows, 1 + (rows > columns)), min(columns, 1 + (columns > rows))
    return np.ones(tiny, dtype)


@cached
def outputs_of(name: str, shape: Shape, dtype: DType, **options: Any) -> tuple[Output, ...]:
    """What a function of `numpy.linalg` returns for each matrix. Raises where NumPy does."""
    sample = matrix_sample(shape, dtype)
    results = as_tuple(getattr(np.linalg, name)(sample, **options))
    lengths = dict(zip(sample.shape[-2:], shape[-2:], strict=True))
    return tuple(
        Output(tuple(lengths[n] for n in result.shape[len(shape) - 2 :]), result.dtype)
        for result in results
    )


def result_layout(a: DistArray, core: Shape) -> Layout:
    """The layout of a result that has the shape `core` for each matrix of `a`."""
    return layout_of(matrices.result_tiling(_model(a), core))


def augmented_layout(a: DistArray, width: int) -> Layout | None:
    """The layout for the QR tree of `a` widened to `width` columns. None if no tree would pay."""
    tiling = tiled(a._share).tiling
    if not matrices.is_split(tiling) or width > min(len(a) // 2, matrices.MAX_SIDE):
        return None
    return layout_of(matrices.tall_tiling(tiling).with_split(1, Split.whole(width)))


def _model(a: DistArray) -> Tiling:
    tiling = model_tiling(a)
    return tiling if isinstance(tiling, Tiling) else default_tiling(a.mesh, a.shape)


class Stack:
    """A matrix or a stack of them, neither `Partial` nor in a box layout."""

    def __init__(self, a: DistArray) -> None:
        self.share = reduce_partials(tiled(a._share))
        self.array = a if self.share is a._share else DistArray(self.share)
        self.tiling, self.batch = self.share.tiling, a.shape[:-2]
        self.model = _model(self.array)
        """The tiling that the results follow."""

    def map(self, name: str, outputs: Sequence[Output], **options: Any) -> list[DistArray]:
        """The results of a function of `numpy.linalg`, with each matrix on one rank."""
        batch = matrices.batch_tiling(self.tiling)
        return list(map(self.place, map_matrices(name, batch, [self.share], outputs, **options)))

    def empty(self, core: Shape, dtype: DType) -> TiledShare:
        """Memory for a result, in its `result_layout`."""
        return Share.empty(matrices.factor_tiling(self.model, core), dtype, self.share.device)

    def place(self, result: Share, dtype: DType | None = None) -> DistArray:
        """A fresh result, cast to `dtype` and moved to its `result_layout`."""
        if dtype is not None and dtype != result.dtype:
            result = tiled(result).copied(dtype)
        tiling = matrices.factor_tiling(self.model, result.tiling.shape[len(self.batch) :])
        return as_result(moved(result, tiling))


def matrix_at(stack: TiledShare, index: Shape) -> TiledShare:
    """A view of the matrix at `index` of a batch to which `stack` broadcasts."""
    shape = stack.tiling.shape[:-2]
    own = (i % length for i, length in zip(index[len(index) - len(shape) :], shape, strict=True))
    return stack.indexed((*own, *stack.tiling.ranges[-2:]))
