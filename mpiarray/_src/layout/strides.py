"""Nominal strides: those that NumPy's array would have, in bytes, equal on every rank.

A block's own strides say too little: one with a single row is contiguous in every order. What
may be a view, and what raises, is therefore decided from these.
"""

from collections.abc import Sequence

from .region import Shape

Strides = tuple[int, ...]
Order = tuple[int, ...]
"""The axes from the slowest in memory to the fastest."""


def dense_strides(shape: Shape, itemsize: int, order: Order | None = None, gap: int = 0) -> Strides:
    """The strides of a fresh array, or of one that has `gap` unused elements after each run."""
    strides = [0] * len(shape)
    for axis in reversed(order or range(len(shape))):
        strides[axis] = itemsize
        itemsize *= max(shape[axis], 1) + gap
    return tuple(strides)


def memory_order(shape: Shape, strides: Strides | None) -> Order | None:
    """The order of an array's axes in memory, or None for C order."""
    if strides is None:
        return None
    # An axis of length 1 has no order of its own, and stays where it is.
    long = [axis for axis, length in enumerate(shape) if length > 1]
    by_stride = sorted(long, key=lambda axis: -abs(strides[axis]))
    if by_stride == long:
        return None
    moved = dict(zip(long, by_stride, strict=True))
    return tuple(moved.get(axis, axis) for axis in range(len(shape)))


def common_strides(
    blocks: Sequence[tuple[Shape, Strides]], shape: Shape, itemsize: int
) -> Strides | None:
    """Nominal strides that promise no more contiguity than all blocks have. None for C order."""
    blocks = [block for block in blocks if 0 not in block[0]]
    c_order = tuple(range(len(shape)))
    if all(is_dense(*block, itemsize, c_order) for block in blocks):
        return None
    if all(is_dense(*block, itemsize, c_order[::-1]) for block in blocks):
        return dense_strides(shape, itemsize, c_order[::-1])
    rows_are_dense = all(is_dense(n[-1:], steps[-1:], itemsize, None) for n, steps in blocks)
    return dense_strides(shape, itemsize if rows_are_dense else 2 * itemsize, gap=1)


def is_dense(shape: Shape, strides: Strides, itemsize: int, order: Order | None) -> bool:
    axes = zip(shape, strides, dense_strides(shape, itemsize, order), strict=True)
    return all(length == 1 or stride == dense for length, stride, dense in axes)


def reshaped_strides(
    strides: Strides, old: Sequence[Shape], new: Sequence[Shape]
) -> Strides | None:
    """The strides once each group of `old` axes becomes that of `new`; None if NumPy would copy."""
    result: list[int] = []
    for before, after in zip(old, new, strict=True):
        steps, strides = strides[: len(before)], strides[len(before) :]
        if steps != dense_strides(before, steps[-1]):
            return None
        result += dense_strides(after, steps[-1])
    return tuple(result)


def inverse(order: Sequence[int]) -> Order:
    return tuple(sorted(range(len(order)), key=order.__getitem__))
