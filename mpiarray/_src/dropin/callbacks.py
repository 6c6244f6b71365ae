"""`vectorize` and `apply_along_axis`, for which each rank calls a function on its own elements.

That gives NumPy's answer only if the function draws no random numbers. If it does, the draws are
undone, and the call is refused: every rank then does all of it, in NumPy's order.
"""

import pickle
import random
from collections.abc import Callable
from typing import Any

import numpy as np

from ..comm.predicting import poll
from ..devices import HOST
from ..refusals import refusal

_Saved = dict[Any, bytes]

watching: list[_Saved] = []
"""For each such call that is running, the generators that it may have used, and their states."""


def watch(generator: Any) -> None:
    """Before a draw from one of NumPy's generators."""
    for saved in watching:
        if generator not in saved:
            saved[generator] = _state(generator)


def _state(generator: Any) -> bytes:
    if isinstance(generator, np.random.Generator):
        return pickle.dumps(generator.bit_generator.state)
    return pickle.dumps(random.getstate() if generator is random else generator.get_state(False))


def _restore(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    else:
        (random.setstate if generator is random else generator.set_state)(state)


def without_draws(distributed: Callable[..., Any]) -> Callable[..., Any]:
    def run(*args: Any, **kwargs: Any) -> Any:
        watching.append(saved := {g: _state(g) for g in (random, np.random.mtrand._rand)})
        try:
            result = distributed(*args, **kwargs)
        finally:
            watching.pop()
            used = [generator for generator, state in saved.items() if _state(generator) != state]
            for generator in used:
                _restore(generator, pickle.loads(saved[generator]))
        mesh = (result[0] if type(result) is tuple else result).mesh
        if any(poll(HOST, mesh, lambda: bool(used))):
            raise refusal(TypeError("the function draws random numbers, so it needs one order"))
        return result

    return run
