"""Finding out whether a function has drawn from a generator of NumPy or of `random`."""

import contextlib
import gc
import pickle
import random
from collections.abc import Iterable, Iterator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

_DEEPEST, _WIDEST = 7, 2000
"""Of the search within other libraries' objects, such as SciPy's distributions."""
_CODE = type, FunctionType, ModuleType


@contextlib.contextmanager
def undoing_draws(objects: Iterable[Any]) -> Iterator[list[Any]]:
    """Put back the global generators, and those in `objects`. The list then tells of any draw."""
    generators = _generators_in([random.random, np.random.random, *objects])
    before = list(map(_state, generators))
    with _noting_fresh_seeds() as draws:
        try:
            yield draws
        finally:
            for generator, state in zip(generators, before, strict=True):
                if _state(generator) != state:
                    draws.append(generator)
                    _restore(generator, pickle.loads(state))


def _generators_in(level: list[Any]) -> list[Any]:
    seen: dict[int, Any] = {}
    for _ in range(_DEEPEST):
        new = {id(x): x for x in level if id(x) not in seen and not isinstance(x, _CODE)}
        seen |= new
        level = [part for part in gc.get_referents(*new.values()) if gc.is_tracked(part)][:_WIDEST]
    kinds = random.Random, np.random.BitGenerator
    return [x for x in seen.values() if isinstance(x, kinds) and type(x) is not random.SystemRandom]


@contextlib.contextmanager
def _noting_fresh_seeds() -> Iterator[list[Any]]:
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


def _state(generator: Any) -> bytes:
    is_pythons = isinstance(generator, random.Random)
    return pickle.dumps(generator.getstate() if is_pythons else generator.state)


def _restore(generator: Any, state: Any) -> None:
    if isinstance(generator, random.Random):
        generator.setstate(state)
    else:
        generator.state = state
