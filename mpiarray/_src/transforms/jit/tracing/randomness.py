"""A random draw must not be frozen into a trace. Ours refuse to be traced; others are found out."""

import contextlib
import gc
import pickle
import random
from collections.abc import Iterator
from typing import Any

import numpy as np

from ....diagnostics.recording import Untraceable


@contextlib.contextmanager
def refusing_draws() -> Iterator[None]:
    """If the block draws from NumPy or `random`, their states are put back, and it raises."""
    kinds = {random.Random, *_subclasses(np.random.BitGenerator)}
    generators = [item for item in gc.get_objects() if type(item) in kinds]
    before, seeds = list(map(_state, generators)), []
    seeding: Any = np.random.bit_generator
    entropy, seeding.randbits = seeding.randbits, lambda bits: seeds.append(bits) or entropy(bits)
    try:
        yield
    finally:
        seeding.randbits = entropy
        pairs = zip(generators, before, strict=True)
        drawn = [(generator, state) for generator, state in pairs if _state(generator) != state]
        for generator, state in drawn:
            _restore(generator, pickle.loads(state))
    if drawn or seeds:
        raise Untraceable("draws random numbers")


def _subclasses(kind: type) -> list[type]:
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
