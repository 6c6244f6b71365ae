"""PCG64's output at many scattered places at once, in arithmetic on pairs of 64-bit arrays.

A step takes the state `s` to ``MULTIPLIER * s + increment``, modulo ``2**128``. So `k` steps take
it to ``s + g(k) * (first step - s)``, where the geometric sum ``g(k)`` of the multiplier's first
`k` powers is the same for every seed.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...devices import Block, Device
from ...devices.cuda_routines import OwnKernel

MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645
MODULUS = 2**128

Words = NDArray[np.uint64]

_HALF, _LOW_HALF = np.uint64(32), np.uint64(2**32 - 1)
_DIGIT_BITS = 8

# `geometric_sums` and `words_after`, for one word. A row of the table is a digit's two numbers.
_WORD = OwnKernel(
    "pcg64",
    "int64 offset, raw uint64 table, "
    "uint64 step_high, uint64 step_low, uint64 first_high, uint64 first_low",
    "uint64 word",
    """
    unsigned long long high = 0, low = 0;
    auto times_plus = [&](auto factor_high, auto factor_low, auto term_high, auto term_low) {
        high = __umul64hi(low, factor_low) + low * factor_high + high * factor_low + term_high;
        low = low * factor_low + term_low;
        high += low < term_low;
    };
    for (unsigned long long rest = offset, first = 0; rest; rest >>= 8, first += 256) {
        const unsigned long long* row = &table[4 * (first + (rest & 255))];
        times_plus(row[0], row[1], row[2], row[3]);
    }
    times_plus(step_high, step_low, first_high, first_low);
    unsigned long long folded = high ^ low, turn = high >> 58;
    word = folded >> turn | folded << (-turn & 63);
    """,
)


class UInt128(NamedTuple):
    """128-bit integers."""

    high: Words
    low: Words

    @staticmethod
    def of(*values: int) -> "UInt128":
        return UInt128(*np.array([divmod(value % MODULUS, 2**64) for value in values], np.uint64).T)

    def at(self, indices: NDArray[np.int64]) -> "UInt128":
        return UInt128(self.high[indices], self.low[indices])

    def times_plus(self, factor: "UInt128", term: "UInt128") -> "UInt128":
        low = self.low * factor.low
        low += term.low
        high = high_product(self.low, factor.low)
        high += self.low * factor.high
        high += self.high * factor.low
        high += term.high
        high += low < term.low
        return UInt128(high, low)


def high_product(a: Any, b: Any) -> Any:
    """The upper 64 bits of the product of unsigned 64-bit arrays."""
    a_high, a_low, b_high, b_low = a >> _HALF, a & _LOW_HALF, b >> _HALF, b & _LOW_HALF
    middle = a_high * b_low + (a_low * b_low >> _HALF)
    other = a_low * b_high + (middle & _LOW_HALF)
    return a_high * b_high + (middle >> _HALF) + (other >> _HALF)


def geometric_sums(steps: NDArray[np.int64]) -> UInt128:
    """``g(k)`` for ascending `steps`: the state after `k` steps from 0 with an increment of 1."""
    sums = _digit_jumps(0)[1].at(steps & (2**_DIGIT_BITS - 1))
    for shift in range(_DIGIT_BITS, int(steps[-1]).bit_length(), _DIGIT_BITS):
        digits = (steps >> shift) & (2**_DIGIT_BITS - 1)
        sums = sums.times_plus(*(table.at(digits) for table in _digit_jumps(shift)))
    return sums


@functools.cache
def _digit_jumps(shift: int) -> tuple[UInt128, UInt128]:
    """The multiplier's power and the geometric sum for each ``digit << shift``."""
    modulus = MODULUS * (MULTIPLIER - 1)  # which keeps the division exact
    unit, powers = pow(MULTIPLIER, 1 << shift, modulus), [1]
    while len(powers) < 2**_DIGIT_BITS:
        powers.append(powers[-1] * unit % modulus)
    return UInt128.of(*powers), UInt128.of(*((power - 1) // (MULTIPLIER - 1) for power in powers))


def words_after(state: int, increment: int, sums: UInt128) -> Words:
    """What the generator would give next, after the steps that have these geometric sums."""
    high, low = sums.times_plus(*map(UInt128.of, _step_and_first(state, increment)))
    low ^= high
    high >>= np.uint64(58)
    return (low >> high) | (low << (-high & np.uint64(63)))


def _step_and_first(state: int, increment: int) -> tuple[int, int]:
    first = MULTIPLIER * state + increment  # it steps before it gives a word
    return (MULTIPLIER - 1) * first + increment, first


def words_on_gpu(gpu: Device, state: int, increment: int, offsets: Block) -> Block:
    """The words after so many steps. Each thread jumps to its own."""
    halves = (divmod(number % MODULUS, 2**64) for number in _step_and_first(state, increment))
    numbers = (np.uint64(half) for pair in halves for half in pair)
    return _WORD(gpu.xp, offsets, _table_on(gpu), *numbers)


@functools.cache
def _table_on(gpu: Device) -> Block:
    digits = (_digit_jumps(shift) for shift in range(0, 64, _DIGIT_BITS))
    table = np.concatenate([np.column_stack([*powers, *sums]) for powers, sums in digits])
    return gpu.from_host(table.reshape(-1))
