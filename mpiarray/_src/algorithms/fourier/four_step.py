"""Transforms along an axis that stays sharded.

With n = rows x columns, a line is a matrix. Its transform is that of each column, times twiddle
factors, then that of each row, read column by column. Any other length is a convolution with a
chirp (Bluestein's algorithm), in a length that does factor.
"""

import math

import numpy as np

from ...array.share import Share, TiledShare
from ...devices import Block
from ...devices.fourier import complex_dtype, roots_of_unity
from ...layout.split import Split
from ...layout.tiling import evenly_split
from ...primitives.transfer import moved
from ...rules.fourier import Step, convolution_shape, matrix_shape
from ..slicing import swapped
from .folding import folded, unfolded
from .lines import multiply, real_part, transformed

_LOW_BITS = 20


def transformed_in_shards(
    share: TiledShare, step: Step, norm: str, keep: int, real: bool
) -> TiledShare:
    """The first `keep` elements of an "fft" or "ifft", evenly split; if `real`, their real part.

    Collective: three exchanges, or five for a length that does not factor.
    """
    tiling, split = share.tiling, share.tiling.splits[step.axis]
    lines = swapped(share, step.axis, -1)
    if shape := matrix_shape(step.n, split.parts):
        matrices = _transformed_matrices(folded(lines, *shape), step.kind, norm)
    else:
        matrices = _by_convolution(lines, step, norm)
    result = tiling.with_split(step.axis, evenly_split(tiling.grid, keep, split.mesh_axes))
    return unfolded(real_part(matrices) if real else matrices, result, step.axis)


def _transformed_matrices(matrices: TiledShare, kind: str, norm: str) -> TiledShare:
    """The transform of folded lines, folded with the two lengths exchanged. It overwrites them."""
    *batch, rows, columns = matrices.tiling.splits
    axis = len(batch)
    matrices = transformed(matrices, Step(kind, axis, rows.length), norm, overwrite=True)
    _twiddle(matrices, 1 if kind == "ifft" else -1)
    by_rows = evenly_split(matrices.tiling.grid, rows.length, columns.mesh_axes)
    whole_rows = matrices.tiling.with_splits([*batch, by_rows, Split.whole(columns.length)])
    matrices = moved(matrices, whole_rows)
    matrices = transformed(matrices, Step(kind, axis + 1, columns.length), norm, overwrite=True)
    return swapped(matrices, -2, -1)


def _twiddle(matrices: TiledShare, sign: int) -> None:
    """Multiply by w ** (row * column), the product of two tables that are far smaller than that."""
    device, (rows, columns) = matrices.device, matrices.tiling.shape[-2:]
    height, xp = math.isqrt(rows), device.xp
    for region, block in matrices.boxes():
        column = sign * xp.arange(*region[-1])
        within, between = (
            roots_of_unity(device, row[:, None] * column, rows * columns, block.dtype)
            for row in (xp.arange(height), xp.arange(-(-rows // height)) * height)
        )
        for band, start in enumerate(range(0, rows, height)):
            part = block[..., start : start + height, :]
            multiply(matrices, part, within[: rows - start])
            multiply(matrices, part, between[band])


def _by_convolution(lines: TiledShare, step: Step, norm: str) -> TiledShare:
    """Since 2jk = j^2 + k^2 - (k - j)^2, a transform is a convolution between two chirps."""
    matrices = folded(lines, *convolution_shape(step.n)).copied(complex_dtype(lines.dtype))
    chirp = _chirp(matrices, step)
    multiply(matrices, matrices.block, chirp.block)
    matrices = _transformed_matrices(matrices, "fft", "backward")
    multiply(matrices, matrices.block, _response(chirp, step, norm).block)
    matrices = _transformed_matrices(matrices, "ifft", "backward")
    multiply(matrices, matrices.block, chirp.block)
    return matrices


def _chirp(matrices: TiledShare, step: Step) -> TiledShare:
    """exp(+-i pi j^2 / n) for one of the matrices, where j is the cyclic distance from 0."""
    tiling, device = matrices.tiling, matrices.device
    chirp = Share.empty(tiling.with_splits(tiling.splits[-2:]), matrices.dtype, device)
    (rows, columns), xp, order = chirp.tiling.shape, device.xp, 2 * step.n
    for region, block in chirp.boxes():
        for key in device.chunks(block.shape):
            index = xp.arange(rows)[key, None] * columns + xp.arange(*region[1])
            powers = _squared(xp.minimum(index, rows * columns - index), order)
            powers = powers if step.is_inverse else -powers
            device.copy(block[key], roots_of_unity(device, powers, order, block.dtype))
    return chirp


def _squared(index: Block, modulus: int) -> Block:
    """In two halves, which do not overflow for any length up to 2^40."""
    high, low = index >> _LOW_BITS, index & (2**_LOW_BITS - 1)
    return (((index * high % modulus) << _LOW_BITS) + index * low) % modulus


def _response(chirp: TiledShare, step: Step, norm: str) -> TiledShare:
    """The transform of the conjugate chirp, with the scale that `norm` asks for."""
    kernel = Share.empty(chirp.tiling, chirp.dtype, chirp.device)
    chirp.device.apply(np.conjugate, (chirp.block,), (kernel.block,), {})
    n = np.finfo(chirp.dtype).dtype.type(step.n)
    if norm == "ortho":
        multiply(kernel, kernel.block, 1 / np.sqrt(n))
    elif step.is_inverse == (norm == "backward"):
        multiply(kernel, kernel.block, 1 / n)
    return _transformed_matrices(kernel, "fft", "backward")
