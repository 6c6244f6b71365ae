"""Mistakes under MPIARRAY_CHECK, at 4 ranks. Rank 0 prints what each rank got from each."""

import io
import json
import sys
from pathlib import Path

import cupy
import numpy as np
from mpi4py import MPI

import mpiarray as mpa
from mpiarray import Layout, Mesh, Shard
from mpiarray._src.comm.mesh import channel_along
from mpiarray._src.dispatch.operation import operation

rank = MPI.COMM_WORLD.rank
odd = int(rank == 2)
rows, columns = (Layout(Mesh(), [Shard(axis)]) for axis in (0, 1))
x = mpa.asarray(np.arange(64.0).reshape(8, 8), layout=rows)
total, whole = x.sum(), x.redistribute(Layout(Mesh(), [mpa.Replicate()]))
grid, some, twin = Mesh((2, 2)), Mesh(ranks=[3, 2]), Mesh(names="twin")
square = Layout(grid, [Shard(0), Shard(1)])
on_some = mpa.ones(6, layout=Layout(some, [Shard(0)]))
halos = [mpa.Halo(x, 1, periodic=wraps) for wraps in (False, True)]
folder = Path(sys.argv[1])
checkpoints = mpa.Checkpointer(folder / "checkpoints")


def changed(array, where, value):
    array[where] = value
    return array


def boxes(*ranks):
    return Layout.from_chunks(Mesh(), 0, ranks)


MISMATCHES = {
    "name": lambda: x.max() if odd else x.sum(),
    "shape": lambda: mpa.zeros(8 + odd),
    "dtype": lambda: x.astype("f4" if odd else "f8"),
    "layout": lambda: x.redistribute(columns if odd else rows),
    "bounds": lambda: x[odd : 7 + odd] * 2,
    "boxes": lambda: x.redistribute(boxes(1, 0, 1) if odd else boxes(1, 0, 0)),
    "mesh": lambda: mpa.ones(8, layout=Layout(twin if odd else Mesh(), [Shard(0)])),
    "new mesh": lambda: Mesh((4, 1) if odd else (1, 4)),
    "element": lambda: x[0, odd],
    "view": lambda: x[:, odd].sum(),
    "key": lambda: x.copy().__setitem__(np.s_[odd:], 0),
    "index array": lambda: x[[0, 1 + 99 * odd]],
    "number": lambda: x + odd,
    "scalar": lambda: x * (total + odd),
    "plain array": lambda: mpa.asarray(changed(np.zeros(200_000), 150_000, odd)),
    "replica": lambda: x @ (whole - np.full(8, odd)),
    "operand of vectorize": lambda: mpa.vectorize(pow)(x, odd),
    "GPU array": lambda: x.to_device("cuda") + cupy.arange(odd, 8 + odd),
    "seed": lambda: mpa.random.default_rng(odd).random(8),
    "halo": lambda: halos[odd].exchange(),
    "root": lambda: mpa.distribute(np.ones(8), root=odd),
    "file": lambda: mpa.load(folder / f"{odd}.npy", layout=Layout(some, [Shard(0)])),
    "checkpoint": lambda: checkpoints.save(step=1) if odd else checkpoints.restore(),
    "shown array": lambda: mpa.show("text", x[odd]),
    "crossing": lambda: on_some.redistribute(rows if rank else boxes(0, 1)),
}


def in_a_kernel():
    with np.errstate(divide="raise"):
        return 1 / (x - 63)


def between_exchanges():
    def kernel(block):
        if odd:
            raise KeyError("only here")
        return block.sum(axis=0)

    return mpa.blockwise(kernel, "ij->j", x[::-1], reduce="sum", dtype=float, layout=boxes(3, 0))


def in_a_row_of_the_mesh():
    terms = mpa.asarray(changed(np.ones((4, 4)), np.s_[3, :2], 1e308), layout=square)
    with np.errstate(over="raise"):
        return terms.cumsum(axis=1)


@operation()
def rounds(mesh, counts):
    """Each rank makes its count of calls along its row, then one along its column."""
    for _ in range(counts[rank]):
        channel_along(mesh, [1]).largest(rank)
    assert channel_along(mesh, [0]).largest(rank) == 2 + rank % 2


def rows_at_their_own_pace():
    rounds(grid, [1, 1, 4, 4])


def paths_that_part():
    rounds(grid, [1, 1, 1, 2])


def alone():
    if rank == 1:
        assert "(8, 8)" in repr(x)
        assert (x.T[::2].real[..., None].shape, x.local.shape) == ((4, 8, 1), (2, 8))
        assert float(np.sqrt(total + 9)) == 45 and (whole * 2).sum() == 2 * total.item()
        assert whole[[1], 2].tolist() == [10] and mpa.explain(np.sum, x).events
        assert mpa.Halo(x, 1).local.shape == (4, 10)
        assert mpa.ones(9, device="meta").sum().shape == ()
    with x.window() as window:
        assert rank != 1 or window.get((7, 7)) == 63


def own_data():
    parts = mpa.from_local(np.full((rank, 2), rank), rows)
    assert mpa.from_blocks(parts.blocks, parts.shape).sum() == 28
    assert mpa.distribute(np.ones(6) if rank == 3 else None, on_some.layout).shape == (6,)
    out = np.full((), float(rank))
    assert np.sum(x, out=out) == (x.sum(None) if odd else x.sum(axis=None))


def on_parts_of_the_job():
    for _ in range(1 + grid.coords[0]):
        assert mpa.ones(4 + grid.coords[0], layout=Layout(grid["y"], [Shard(0)])).sum() >= 4
    if some.is_member:
        assert (on_some * total).sum() == 6 * total
    assert on_some.redistribute(rows).sum() == 6


def unset_and_vast_replicas():
    unset = mpa.empty((8, 8), layout=whole.layout)
    unset.local[...] = rank
    unset[:4] = x[:4]
    mpa.ones_like(unset, layout=rows)
    mpa.add(x, 0, out=unset)
    assert (unset * x).sum() == (x * x).sum()
    assert mpa.broadcast_to(whole[:1, :1], (10**6, 10**6))[5, mpa.arange(3)].sum() == 0


def files():
    mpa.save(folder / "some.npy", on_some)
    assert mpa.load(folder / "some.npy", layout=on_some.layout).shape == (6,)
    checkpoints.save(x=x, some=on_some, rng=mpa.random.default_rng())
    state = checkpoints.restore(layout={"some": on_some.layout})
    assert state["x"].sum() == total and not checkpoints.stop_requested()


def own_words():
    text = None if rank else io.StringIO()
    mpa.show(f"rank {rank}:", x[1, :2], file=text)
    assert rank or text.getvalue() == "rank 0: [8. 9.]\n"


def callbacks():
    look_up = mpa.vectorize(lambda value: float(whole[0, 2] * mpa.ones(3).sum() * value))
    assert look_up(x).sum() == 6 * total


def after_a_mesh_is_freed():
    mesh = Mesh(names="brief")
    count = mpa.ones(4, layout=Layout(mesh, [Shard(0)])).sum()
    mesh.free()
    assert count + 1 == 5


def recorded():
    with mpa.record() as log:
        (x + x).sum()
    assert [(event.call, event.routine) for event in log.events] == [("sum", "Allreduce")]


def outcome(case):
    try:
        case()
    except Exception as error:
        return [type(error).__name__, "\n".join([str(error), *getattr(error, "__notes__", [])])]
    return None


FAILING = [in_a_kernel, between_exchanges, in_a_row_of_the_mesh, paths_that_part]
CORRECT = [alone, own_data, on_parts_of_the_job, recorded, rows_at_their_own_pace]
CORRECT += [unset_and_vast_replicas, files, own_words, callbacks, after_a_mesh_is_freed]
outcomes = {}
for name, case in (MISMATCHES | {case.__name__: case for case in FAILING + CORRECT}).items():
    outcomes[name] = MPI.COMM_WORLD.gather(outcome(case))
    assert x.sum() == total  # the ranks are still in step
if rank == 0:
    correct = [case.__name__ for case in CORRECT]
    print(json.dumps({"mismatches": [*MISMATCHES], "correct": correct, "outcomes": outcomes}))
