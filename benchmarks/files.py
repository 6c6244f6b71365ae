"""`save` and `load` against hand-written MPI-IO with a subarray view. Both sync what they write.

mpiexec -n 2 python benchmarks/files.py FOLDER
"""

import argparse
import os
import statistics
import tempfile
from functools import partial

import numpy as np
from mpi4py import MPI

import mpiarray as mpa
from mpiarray import Layout, Mesh, Shard

WORLD = MPI.COMM_WORLD


def by_hand(path, x, writing):
    starts = [part.start for part in x.local_slices]
    kind = MPI.DOUBLE.Create_subarray(x.shape, x.local.shape, starts).Commit()
    file = MPI.File.Open(
        WORLD, path, MPI.MODE_CREATE | MPI.MODE_WRONLY if writing else MPI.MODE_RDONLY
    )
    file.Set_view(0, MPI.DOUBLE, kind)
    if writing:
        file.Write_all(x.local)
        file.Sync()
    else:
        file.Read_all(np.empty_like(x.local))
    file.Close()
    kind.Free()


def seconds(act):
    WORLD.Barrier()
    started = MPI.Wtime()
    act()
    return WORLD.allreduce(MPI.Wtime() - started, MPI.MAX)


def one_run(folder, x):
    ours, theirs = os.path.join(folder, "a.npy"), os.path.join(folder, "a.bin")
    times = [
        seconds(partial(mpa.save, ours, x)),
        seconds(partial(by_hand, theirs, x, writing=True)),
        seconds(partial(mpa.load, ours, layout=x.layout)),
        seconds(partial(by_hand, theirs, x, writing=False)),
    ]
    if WORLD.rank == 0:
        os.unlink(ours)
        os.unlink(theirs)
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="one that all ranks share")
    parser.add_argument("--size", type=int, default=4096, help="of the square float64 array")
    options = parser.parse_args()
    folder = WORLD.bcast(tempfile.mkdtemp(dir=options.folder) if WORLD.rank == 0 else None)
    for axis, name in enumerate(["rows", "columns"]):
        x = mpa.ones((options.size, options.size), layout=Layout(Mesh(), [Shard(axis)]))
        runs = [one_run(folder, x) for _ in range(5)]
        medians = [1000 * statistics.median(times) for times in zip(*runs, strict=True)]
        if WORLD.rank == 0:
            line = "{:8} save {:.0f} ms, by hand {:.0f}; load {:.0f} ms, by hand {:.0f}"
            print(line.format(name, *medians))
    if WORLD.rank == 0:
        os.rmdir(folder)


if __name__ == "__main__":
    main()
