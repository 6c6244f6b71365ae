"""This rank's blocks of the operands: the same numbers that the hand-written versions get."""

from typing import Any

from by_hand import Cpu
from workloads import random_indices, random_rows


def rows(shape: tuple[int, ...], seed: int = 0) -> Any:
    return random_rows(Cpu(), shape, seed)[1]


def indices(n: int) -> Any:
    return random_indices(n)[1]
