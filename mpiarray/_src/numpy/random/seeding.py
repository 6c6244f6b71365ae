"""Seeds that are the same on every rank."""

from typing import Any

import numpy as np

from ...array.distarray import DistArray
from ...dispatch.arguments import scalar_values
from ...dispatch.polling import from_first_rank
from ..declaring import entry_point


@entry_point
def random_seed() -> int:
    """Fresh entropy. Collective, also for the ranks outside the default mesh."""
    return from_first_rank(lambda: np.random.SeedSequence().entropy)


def SeedSequence(entropy: Any = None, **options: Any) -> np.random.SeedSequence:
    """NumPy's `SeedSequence`. Without `entropy` it is collective, and the ranks agree on some."""
    return np.random.SeedSequence(_agreed(entropy), **options)


def PCG64(seed: Any = None) -> np.random.PCG64:
    """NumPy's `PCG64`. Without a `seed` it is collective, and the ranks agree on one."""
    return np.random.PCG64(_agreed(seed))


def _agreed(seed: Any) -> Any:
    if isinstance(seed, DistArray) and seed.ndim:  # a few words, such as a generator has drawn
        return seed.to_numpy()
    return random_seed() if seed is None else scalar_values(seed)
