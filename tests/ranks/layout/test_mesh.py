import copy
import pickle

import numpy as np
import pytest
from mpi4py import MPI

import mpiarray as mpa
from mpiarray import Layout, Mesh, Shard
from tests.oracle import RANK, SIZE, WORLD, check


def test_default_mesh_is_a_line_over_the_world():
    mesh = Mesh()
    assert (mesh.shape, mesh.names, mesh.coords) == ((SIZE,), ("x",), (RANK,))
    assert (mesh.rank, mesh.size) == (RANK, SIZE)
    assert mesh is Mesh(-1) is Mesh((SIZE,)) is Mesh(comm=WORLD) is mpa.zeros(3).mesh
    assert copy.deepcopy(mesh) is mesh


def test_mesh_is_a_real_cartesian_communicator():
    mesh = Mesh((-1, -1), names=("row", "col"), periodic=(True, False))
    assert isinstance(mesh.comm, MPI.Cartcomm)
    assert mesh.comm.Get_topo() == (list(mesh.shape), [1, 0], list(mesh.coords))
    assert list(mesh.shape) == MPI.Compute_dims(SIZE, 2)
    assert mesh.periodic == (True, False)
    assert mesh is not Mesh((-1, -1), names=("row", "col"))


def test_sub_meshes_run_through_this_rank():
    mesh = Mesh((-1, -1, 1), periodic=(False, True, False))
    x, y, _ = mesh.coords
    row = mesh["y"]
    assert (row.shape, row.names, row.rank, row.periodic) == (mesh.shape[1:2], ("y",), y, (True,))
    assert row.comm.allgather(mesh.coords) == [(x, j, 0) for j in range(mesh.shape[1])]
    assert row is mesh[1] is mesh["x", "y"]["y"]
    assert mesh["x", "y", "z"] is mesh


def test_each_sub_mesh_holds_its_own_array():
    mesh = Mesh((-1, -1))
    values = np.arange(7.0) * (mesh.coords[0] + 1)
    x = mpa.asarray(values, layout=Layout(mesh["y"], [Shard(0)]))
    check(x[1:] - x[:-1], np.diff(values))
    check(x / mpa.ones(4).sum(), values / 4)


@pytest.mark.mpi(min_size=2)
def test_a_smaller_meshs_scalar_cannot_enter_a_larger_ones_array():
    with Mesh((-1, 1))["y"]:
        mine = mpa.full(4, RANK).sum()
    x = mpa.zeros(4, int)
    for use in (lambda: x * mine, lambda: mine * x, lambda: x.fill(mine)):
        with pytest.raises(ValueError, match="their ranks differ"):
            use()
    assert (mine + x.sum()).mesh is (x.sum() + mine).mesh is mine.mesh


def test_with_sets_the_default_mesh():
    outer, inner = Mesh((1, -1)), Mesh((-1, 1))
    with outer:
        with inner:
            assert mpa.zeros((4, 4)).mesh is inner
        assert mpa.arange(4).mesh is outer
    assert mpa.zeros(4).mesh is Mesh()


def test_own_communicator_and_freeing_with_it():
    comm = WORLD.Split(RANK % 2)
    mesh = Mesh(comm=comm)
    with mesh:
        x = mpa.arange(5 + RANK % 2)
    assert (mesh.size, mesh.rank) == (comm.size, comm.rank)
    assert int(x.sum()) == (15 if RANK % 2 else 10)
    if SIZE > 1:
        with pytest.raises(ValueError, match="their ranks differ"):
            x.redistribute(Layout(Mesh(), [Shard(0)]))
    comm.Free()
    with pytest.raises(ValueError, match="has been freed"):
        mesh.comm.Barrier()


def test_free_lets_the_mesh_be_built_again():
    mesh = Mesh((-1, 1), names=("a", "b"))
    with pytest.raises(ValueError, match="sub-mesh"):
        mesh["a"].free()
    mesh.free()
    mesh.free()
    with pytest.raises(ValueError, match="has been freed"):
        mpa.distribute(np.ones(3), Layout(mesh["a"], [Shard(0)]))
    with Mesh((-1, 1), names=("a", "b")) as again:
        assert again is not mesh
        assert int(mpa.ones(9).sum()) == 9


def test_users_messages_do_not_meet_ours():
    mesh, inbox = Mesh(), np.zeros(1)
    request = mesh.comm.Irecv(inbox, MPI.ANY_SOURCE, MPI.ANY_TAG)
    x = mpa.arange(40.0)
    check(x[1:] - x[:-1], np.ones(39))
    mesh.comm.Send(np.array([7.0]), (RANK + 1) % SIZE)
    request.Wait()
    assert inbox[0] == 7


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"shape": (SIZE + 1,)}, ValueError, f"does not fit {SIZE} ranks"),
        ({"shape": (SIZE + 1, -1)}, ValueError, f"does not fit {SIZE} ranks"),
        ({"shape": (0, -1)}, ValueError, "positive lengths"),
        ({"shape": ()}, ValueError, "positive lengths"),
        ({"shape": (1.5,)}, TypeError, "integer"),
        ({"names": ("x", "y")}, ValueError, "1 distinct names"),
        ({"shape": (1, -1), "names": ("x", "x")}, ValueError, "2 distinct names"),
        ({"names": (0,)}, TypeError, "strings"),
        ({"periodic": (True, True)}, ValueError, "periodic needs one entry"),
        ({"comm": "world"}, TypeError, "intracommunicator"),
        ({"comm": MPI.COMM_NULL}, ValueError, "COMM_NULL"),
    ],
    ids=lambda value: type(value).__name__,  # a message may hold the rank count
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        Mesh(**arguments)


def test_bad_uses():
    with pytest.raises(ValueError, match="no axis 'q'"):
        Mesh()["q"]
    with pytest.raises(ValueError, match="each once and in order"):
        Mesh((1, -1))["y", "x"]
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(Mesh())
