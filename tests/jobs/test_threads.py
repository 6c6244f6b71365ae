import json

import pytest

from mpiarray._src.comm import threads

from .launch import output_of

CORES = len(threads.usable_cores())
UNSET = dict.fromkeys(threads._CHOICES, "")
UNBOUND = {"PRTE_MCA_hwloc_default_binding_policy": "none"}
SCRIPT = """
import json, numpy, threadpoolctl
from mpi4py import MPI
def counts():
    return [p["num_threads"] for p in threadpoolctl.threadpool_info() if p["user_api"] == "blas"]
if MPI.COMM_WORLD.rank == 0:  # alone
    import mpiarray
seen = [counts()]
MPI.COMM_WORLD.Barrier()
import mpiarray
mpiarray.ones(3)
import scipy.linalg
if MPI.COMM_WORLD.rank == 0:
    print(json.dumps([*seen, counts()]))
"""
needs_two_cores = pytest.mark.skipif(CORES < 2, reason="one core cannot be shared out")


def counts(ranks, **env):
    return json.loads(output_of("-c", SCRIPT, ranks=ranks, env=UNSET | UNBOUND | env))


@needs_two_cores
def test_numpys_and_scipys_blas_get_a_ranks_share():
    share = min(CORES // 2, 64)  # the most that the wheels' OpenBLAS takes
    assert counts(2) == [[share], [share, share]]


@needs_two_cores
def test_the_users_count_stands():
    assert counts(2, OMP_NUM_THREADS=str(min(CORES, 64)))[1] == [min(CORES, 64)] * 2


def test_bound_ranks_keep_their_own_cores():
    """On a pretended node of 8 cores."""
    script = """
import os, numpy, threadpoolctl
from mpi4py import MPI
os.environ["MPI_LOCALNRANKS"] = os.environ["OMPI_COMM_WORLD_LOCAL_SIZE"] = "2"
os.sched_getaffinity = lambda _: range(0, 6) if MPI.COMM_WORLD.rank == 0 else range(6, 8)
threadpoolctl.threadpool_limits(8)
import mpiarray
mpiarray.Mesh()
pool, = threadpoolctl.ThreadpoolController().select(user_api="blas").info()
assert os.environ["OPENBLAS_NUM_THREADS"] == "62"[MPI.COMM_WORLD.rank]
assert pool["num_threads"] == [6, 2][MPI.COMM_WORLD.rank]
"""
    output_of("-c", script, ranks=2, env=UNSET | UNBOUND)


@pytest.mark.parametrize(
    ("masks", "share"),
    [
        ([range(64)] * 4, 16),
        ([range(8), range(8, 16)], 8),
        ([range(32)] * 3 + [range(32, 64)], 10),
        ([range(2)] * 8, 1),
    ],
    ids=["unbound", "bound to cores", "bound to sockets", "oversubscribed"],
)
def test_a_core_is_divided_among_those_that_may_use_it(masks, share):
    assert threads.share_of(masks[0], masks) == share


def test_the_launcher_tells_how_many_ranks_share_the_node():
    slurm = {"SLURM_STEP_TASKS_PER_NODE": "4(x2),3"}
    assert threads.ranks_on_node(slurm) == 4
    assert threads.ranks_on_node(slurm | {"MPI_LOCALNRANKS": "8"}) == 8
    assert threads.ranks_on_node({"SLURM_NTASKS": "8"}) == 1
