"""The product of two blocks with labelled axes, as one stack of matrix products."""

import itertools
import math

import numpy as np

from ..array.share import TiledShare
from ..devices import Block
from ..rules.product import Labels, Product


def multiply_blocks(
    product: Product, first: Block, second: Block, terms: TiledShare, repeatable: bool, adds: bool
) -> None:
    """Overwrite `terms`, or add to it. The blocks have one dtype, and none is empty.

    If `repeatable`, the same input gives the same bits, as replicas need.
    """
    device, (batch, rows, summed, columns) = terms.device, product.groups
    left = _as_matrices(first, product.inputs[0], batch, rows, summed)
    right = _as_matrices(second, product.inputs[1], batch, summed, columns)
    out = _arranged(terms.block, product.output, batch + rows + columns)
    shape = (*left.shape[:-1], right.shape[-1])
    start, middle = len(batch), len(batch + rows)
    merges = _can_merge(out, range(start, middle)) and _can_merge(out, range(middle, out.ndim))
    if adds and merges and not repeatable and device.add_product(out.reshape(shape), left, right):
        return
    matrices = out.reshape(shape) if merges and not adds else device.empty(shape, out.dtype)
    if not summed:
        device.apply(np.multiply, (left, right), (matrices,), {})
    elif repeatable and not device.is_gpu:  # unlike cuBLAS, BLAS rounds by its thread count
        np.einsum("...ij,...jk->...ik", left, right, out=matrices)
    else:
        device.xp.matmul(left, right, out=matrices)
    if adds:
        device.apply(np.add, (out, matrices.reshape(out.shape)), (out,), {})
    elif not merges:
        device.copy(out, matrices.reshape(out.shape))


def _arranged(block: Block, labels: Labels, order: Labels) -> Block:
    return block if labels == order else block.transpose(tuple(map(labels.index, order)))


def _as_matrices(
    block: Block, labels: Labels, batch: Labels, rows: Labels, columns: Labels
) -> Block:
    """A view, unless the axes that must merge are not adjacent in memory."""
    block = _arranged(block, labels, batch + rows + columns)
    height = math.prod(block.shape[len(batch) : len(batch + rows)])
    return block.reshape((*block.shape[: len(batch)], height, -1))


def _can_merge(block: Block, axes: range) -> bool:
    steps = [(block.strides[axis], block.shape[axis]) for axis in axes if block.shape[axis] > 1]
    return all(outer == inner * n for (outer, _), (inner, n) in itertools.pairwise(steps))
