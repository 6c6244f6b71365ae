"""Random numbers that are the same on every rank, however a script or a library seeds them."""

import functools
import random
import secrets
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ...comm.lockstep import in_lockstep
from ...dispatch.polling import from_first_rank
from .imports import Program


def common_seed(bits: int) -> int:
    return from_first_rank(lambda: secrets.randbits(bits))


def share_entropy() -> None:
    """Libraries make unseeded generators, as `eigsh` does for the sign of its vectors."""
    module: Any = np.random.bit_generator
    usual, shared = module.randbits, random.Random(common_seed(128)).getrandbits
    module.randbits = lambda bits: (shared if in_lockstep() else usual)(bits)


def share_pythons_seeds(program: Program) -> None:
    """Scripts seed from the clock, or with nothing."""

    def agreeing(usual: Callable[..., None]) -> Any:
        @functools.wraps(usual)
        def seed(generator: random.Random, /, *args: Any, **kwargs: Any) -> None:
            usual(generator, *args, **kwargs)
            has_state = not isinstance(generator, random.SystemRandom)
            if has_state and in_lockstep() and program.has(sys._getframe(1).f_globals):
                generator.setstate(from_first_rank(generator.getstate))

        return seed

    for name in ("__init__", "seed"):
        setattr(random.Random, name, agreeing(getattr(random.Random, name)))
    random.seed = random.seed.__self__.seed  # type: ignore[attr-defined]


def seed_numba(seed: int, numba: Any) -> None:
    """Compiled code has two generators of its own. Numba's public way would compile a function."""
    helpers = numba._helperlib
    helpers.rnd_seed(helpers.rnd_get_np_state_ptr(), seed)
    helpers.rnd_seed(helpers.rnd_get_py_state_ptr(), seed ^ 1)
