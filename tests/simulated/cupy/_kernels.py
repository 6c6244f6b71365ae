"""NumPy in place of mpiarray's own CUDA C, which only the emulation and a real GPU can run."""

import ctypes

import numpy as np

from ._array import fresh, memory_of, result_of, write
from ._machine import MACHINE


def _box(address, dtype, shape, strides):
    first = np.frombuffer((ctypes.c_char * dtype.itemsize).from_address(address), dtype)
    return np.lib.stride_tricks.as_strided(first, shape, strides)


def _copy_boxes(table, count, width, like_target, like_source, size):
    for row in memory_of(table).reshape(count, width).tolist():
        target = _box(row[1], like_target.dtype, row[3::3], row[4::3])
        with np.errstate(all="ignore"):
            target[...] = _box(row[2], like_source.dtype, row[3::3], row[5::3])
    MACHINE.launch()


def _correlate(block, weights, lead, out):
    with np.errstate(all="ignore"):
        full = np.convolve(memory_of(block), memory_of(weights)[::-1])
    write(out, full[weights.size - 1 - lead :][: out.size])


def _sum_runs(turn, keys, stride, fan_in, values, size):
    turn, values = memory_of(turn), memory_of(values)
    within = turn % (stride * fan_in)
    (added,) = np.nonzero((turn % stride == 0) & (within > 0))
    with np.errstate(all="ignore"):
        np.add.at(values, added - within[added], values[added])
    MACHINE.launch()


def _pcg64(offsets, table, step_high, step_low, first_high, first_low):
    from mpiarray._src.numpy.random import jumps

    step, first = (
        int(high) << 64 | int(low) for high, low in [(step_high, step_low), (first_high, first_low)]
    )
    increment = step - (jumps.MULTIPLIER - 1) * first
    state = (first - increment) * pow(jumps.MULTIPLIER, -1, jumps.MODULUS)
    return fresh(jumps.words_after(state, increment, jumps.geometric_sums(memory_of(offsets))))


def _within(*words):
    from mpiarray._src.numpy.random import integers

    return result_of(integers._within, *words)


def _entries(places, length, bits, keys):
    from mpiarray._src.numpy.random import permutations

    return result_of(permutations._entries, places, length, keys)


def ElementwiseKernel(in_params, out_params, operation, name, *, no_return=False):
    return globals()[name.removeprefix("mpiarray")]
