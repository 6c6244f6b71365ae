"""Seeds that are the same on every rank."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...array.distarray import DistArray
from ...comm.mesh import Mesh, default_mesh, is_virtual, parent_of
from ...comm.opening import open_device
from ...comm.predicting import poll
from ...dispatch.arguments import scalar_values
from ..declaring import entry_point


@entry_point
def random_seed() -> int:
    """Fresh entropy. Collective, as `from_first_rank`."""
    return from_first_rank(lambda: np.random.SeedSequence().entropy)


def from_first_rank(ask: Callable[[], Any]) -> Any:
    """One rank's answer. Collective over the communicator that the default mesh was made from.

    That includes the ranks outside it, which may draw on a larger mesh later.
    """
    mesh = default_mesh()
    everyone = Mesh() if is_virtual(mesh) else parent_of(mesh)
    device = open_device(everyone, "cpu")
    return poll(device, everyone, lambda: None if everyone.rank and device.has_values else ask())[0]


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
