"""A random draw must not be frozen into a trace. Ours refuse to be traced; others are found out."""

import contextlib
import gc
import itertools
import pickle
import random
from collections.abc import Iterator
from typing import Any

import numpy as np

from ....diagnostics.recording import Untraceable


@contextlib.contextmanager
def refusing_draws() -> Iterator[None]:
    """If the block draws from NumPy or `random`, their states are put back, and it raises."""
    generators = _all_generators()
    before = list(map(_state, generators))
    try:
        with _noting_fresh_seeds() as seeds:
            yield
    finally:
        pairs = zip(generators, before, strict=True)
        drawn = [(generator, state) for generator, state in pairs if _state(generator) != state]
        for generator, state in drawn:
            _restore(generator, pickle.loads(state))
    if drawn or seeds:
        raise Untraceable("draws random numbers")


@contextlib.contextmanager
def _noting_fresh_seeds() -> Iterator[list[int]]:
    """Those that NumPy takes from the system, as for ``default_rng()``."""
    seeding: Any = np.random.bit_generator
    entropy, seeds = seeding.randbits, []

    def noted(bits: int) -> int:
        seeds.append(entropy(bits))
        return seeds[-1]

    seeding.randbits = noted
    try:
        yield seeds
    finally:
        seeding.randbits = entropy


def _all_generators() -> list[Any]:
    """Wherever they are kept, as in another library."""
    gc.unfreeze()  # frozen objects are not listed
    kinds, objects = {random.Random, *_subclasses(np.random.BitGenerator)}, gc.get_objects()
    return list(itertools.compress(objects, map(kinds.__contains__, map(type, objects))))


def _subclasses(kind: Any) -> list[type]:
    return [found for child in kind.__subclasses__() for found in (child, *_subclasses(child))]


def _state(generator: Any) -> bytes:
    return pickle.dumps(
        generator.getstate() if type(generator) is random.Random else generator.state
    )


def _restore(generator: Any, state: Any) -> None:
    if type(generator) is random.Random:
        generator.setstate(state)
    else:
        generator.state = state
