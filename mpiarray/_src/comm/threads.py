"""Keep each rank's BLAS to its share of the cores; left alone, each would take them all."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction

from .runtime import MPI

_READ_ON_LOADING = (
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
_CHOICES = (
    *_READ_ON_LOADING,
    "OMP_NUM_THREADS",
    "GOTO_NUM_THREADS",
    "OPENBLAS_DEFAULT_NUM_THREADS",
    "MKL_DOMAIN_NUM_THREADS",
)
# The launcher's before Slurm's, which describes the launcher's own processes.
_LOCAL_SIZES = (
    "OMPI_COMM_WORLD_LOCAL_SIZE",
    "MPI_LOCALNRANKS",
    "MV2_COMM_WORLD_LOCAL_SIZE",
    "SLURM_STEP_TASKS_PER_NODE",
)

_is_users_choice = any(os.environ.get(name) for name in _CHOICES)
_limit: int | None = None


def usable_cores(process: int = 0) -> frozenset[int]:
    try:
        return frozenset(os.sched_getaffinity(process))
    except (AttributeError, OSError):
        return frozenset(range(os.cpu_count() or 1))


def share_of(own: Collection[int], masks: Sequence[Collection[int]]) -> int:
    """Each core is divided among the ranks that may use it. `masks` includes `own`."""
    users = Counter(core for mask in masks for core in mask)
    return max(int(sum(Fraction(1, users[core]) for core in own)), 1)


def ranks_on_node(environment: Mapping[str, str]) -> int:
    """The ranks on a node, from the launcher. Slurm lists all, fullest first: ``4(x2),3``."""
    counts = (environment.get(name, "").split(",")[0].split("(")[0] for name in _LOCAL_SIZES)
    return next((max(int(count), 1) for count in counts if count.isdecimal()), 1)


def limit_by_estimate() -> None:
    """Not collective: the ranks are taken to share the launcher's cores evenly."""
    ranks = ranks_on_node(os.environ)
    if ranks > 1:
        own = usable_cores()
        _apply(max(min(len(own), len(own | usable_cores(os.getppid())) // ranks), 1))


def limit_exactly(node: MPI.Comm) -> None:
    """Set the limit from the core masks of a node's ranks. Collective, even if the user set one."""
    own = usable_cores()
    masks = node.allgather(own)
    if len(masks) > 1:
        _apply(share_of(own, masks))


def _apply(threads: int) -> None:
    global _limit
    if _is_users_choice or threads == _limit:
        return
    from threadpoolctl import ThreadpoolController  # a job of one rank never needs it

    for library in ThreadpoolController().select(user_api="blas").lib_controllers:
        if _limit is None:
            library.set_num_threads(min(threads, library.num_threads))
        elif library.num_threads == _limit:  # any other count, the program has set since
            library.set_num_threads(threads)
    # For the libraries that are not loaded yet, such as SciPy's own BLAS.
    ours = [name for name in _READ_ON_LOADING if os.environ.get(name, "") in ("", str(_limit))]
    os.environ.update(dict.fromkeys(ours, str(threads)))
    _limit = threads


limit_by_estimate()
