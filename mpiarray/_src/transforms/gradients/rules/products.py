"""Products, which are linear in each factor."""

import functools
from typing import Any

import numpy as np

from ....array.distarray import DistArray
from ....dispatch.arguments import is_stretched
from ....layout.layout import layout_of
from ....layout.tiling import Tiling, without_partials
from ....ops.linalg.products import contract, vdot
from ....ops.sparse import sparse_product
from ....ops.windows import correlate_valid, sliding_windows
from ....rules.product import Labels
from ..places import reshaped
from ..steps import Step
from .ufuncs import conjugated


def _contract(
    step: Step, first: Any, second: Any, inputs: Any, output: Labels, *_: Any, **__: Any
) -> None:
    for (array, other), (own, others) in ((first, second), inputs), ((second, first), inputs[::-1]):
        if step.is_active(array):
            is_usual = 1 not in (*array.shape, *other.shape) and not is_stretched(array)
            tiling = array._share.tiling
            layout = (
                layout_of(without_partials(tiling)) if is_usual and type(tiling) is Tiling else None
            )
            step.flows(array, functools.partial(_by_factor, (output, others), own, layout), other)
        step.ignores(array)


def _by_factor(inputs: Any, output: Labels, layout: Any, g: DistArray, other: Any) -> DistArray:
    dtype = np.result_type(g.dtype, other.dtype)
    return contract(g, conjugated(other), inputs, output, dtype, None, layout)


def _vdot(step: Step, a: Any, b: Any, *_: Any) -> None:
    shapes = np.shape(a), np.shape(b)
    step.flows(a, lambda g, b: reshaped(conjugated(g) * b, shapes[0]), b)
    step.flows(b, lambda g, a: reshaped(g * a, shapes[1]), a)


def _correlate(step: Step, padded: DistArray, kernel: DistArray, before: int, after: int) -> None:
    taps = kernel.size

    def by_signal(g: Any, kernel: Any) -> DistArray:
        edge = taps - 1
        return correlate_valid(np.pad(g, edge), conjugated(kernel)[::-1], edge, edge)  # type: ignore[arg-type]

    def by_kernel(g: Any, padded: Any) -> Any:
        return np.einsum("i,ij->j", g, sliding_windows(conjugated(padded), (taps,), (0,), False))

    step.flows(padded, by_signal, kernel)
    step.flows(kernel, by_kernel, padded)


def _sparse_product(step: Step, matrix: Any, x: Any, _: int) -> None:
    def flow(g: DistArray) -> DistArray:
        return conjugated(sparse_product(matrix.transposed, conjugated(g), matrix.digest))

    step.flows(x, flow)


RULES: dict[Any, Any] = {
    contract: _contract,
    correlate_valid: _correlate,
    sparse_product: _sparse_product,
    vdot: _vdot,
}
