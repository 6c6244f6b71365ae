"""A sparse product and conjugate gradients, beside hand-written SciPy + mpi4py and PETSc.

mpiexec -n 2 python benchmarks/sparse.py

The matrix is the 7-point Laplacian. The exit status is 1 if an answer differs.
"""

import argparse
import importlib.util
import sys

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
import tables
from by_hand import COMM, Cpu
from measuring import best_times
from mpi4py import MPI
from scipy.linalg.blas import daxpy, dscal

import mpiarray as mpa
from mpiarray import sparse

ITERATIONS = 30
HEADER = ["Workload", "mpiarray", "By hand", "Ratio", "Target", "PETSc", "Over PETSc"]


def laplacian(module, side):
    line = module.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return module.kronsum(module.kronsum(line, line), line)


class ByHand:
    """A plane of ghosts from each neighbour arrives while the rank multiplies its own columns."""

    def __init__(self, a, plane):
        rows, own = a.local, a.local_rows
        self.inner = narrow(rows[:, own.start : own.stop])
        self.sides = []
        for peer, edge, first in [
            (COMM.rank - 1, slice(None, plane), own.start - plane),
            (COMM.rank + 1, slice(-plane, None), own.stop),
        ]:
            if 0 <= peer < COMM.size:
                block = narrow(rows[edge, first : first + plane])
                self.sides.append((peer, edge, block, np.empty(plane)))

    def product(self, x):
        requests = [COMM.Irecv(ghosts, peer) for peer, _, _, ghosts in self.sides]
        requests += [COMM.Isend(x[edge], peer) for peer, edge, _, _ in self.sides]
        y = self.inner @ x
        MPI.Request.Waitall(requests)
        for _, edge, block, ghosts in self.sides:
            y[edge] += block @ ghosts
        return y

    def cg(self, b):
        x, r, p = np.zeros_like(b), b.copy(), b.copy()
        squares = COMM.allreduce(r @ r)
        for _ in range(ITERATIONS):
            q = self.product(p)
            step = squares / COMM.allreduce(p @ q)
            daxpy(p, x, a=step)
            daxpy(q, r, a=-step)
            squares, previous = COMM.allreduce(r @ r), squares
            daxpy(r, dscal(squares / previous, p))
        return x


def narrow(block):
    arrays = block.data, block.indices.astype(np.int32), block.indptr.astype(np.int32)
    return scipy.sparse.csr_array(arrays, shape=block.shape)


class WithPetsc:
    def __init__(self, a, b):
        from petsc4py import PETSc

        rows, count = a.local, len(a.local_rows)
        arrays = rows.indptr.astype(PETSc.IntType), rows.indices.astype(PETSc.IntType), rows.data
        size = [(count, length) for length in a.shape]
        self.matrix = PETSc.Mat().createAIJ(size, csr=arrays, comm=a.mesh.comm)
        self.b = PETSc.Vec().createWithArray(b, comm=a.mesh.comm)
        self.x, self.solver = self.b.duplicate(), PETSc.KSP().create(a.mesh.comm)
        self.solver.setOperators(self.matrix)
        self.solver.setType("cg")
        self.solver.getPC().setType("none")
        self.solver.setNormType(PETSc.KSP.NormType.NATURAL)  # which takes no further reduction
        self.solver.setTolerances(rtol=0, max_it=ITERATIONS)

    def product(self):
        self.matrix.mult(self.b, self.x)
        return self.x.array

    def cg(self):
        self.solver.solve(self.b, self.x)
        return self.x.array


def compare(title, functions, count, rounds):
    ours, *others = (function() for function in functions)
    is_right = all(COMM.allgather(all(np.allclose(ours.local, other) for other in others)))
    seconds, by_hand, *petsc = (time / count for time in best_times(Cpu(), functions, rounds))
    cells = [title, *map(tables.duration, (seconds, by_hand))]
    cells += [f"{seconds / by_hand:.2f}" if is_right else "WRONG ANSWER", "1.1"]
    cells += [tables.duration(petsc[0]), f"{seconds / petsc[0]:.2f}"] if petsc else ["", ""]
    say(tables.aligned(cells, HEADER))
    return is_right


def iterations(solver, a, b):
    steps, options = [], {"callback_type": "pr_norm"} if solver.__name__ == "gmres" else {}
    solver(a, b, callback=lambda _: steps.append(None), **options)
    return len(steps)


def compare_iterations(side):
    plain = np.random.default_rng(0).random(side**3)
    for name in ("cg", "gmres"):
        ours = iterations(getattr(sparse.linalg, name), laplacian(sparse, side), plain)
        if COMM.rank == 0:
            a = laplacian(scipy.sparse, side).tocsr()
            theirs = iterations(getattr(scipy.sparse.linalg, name), a, plain)
            say(f"{name} on {side}^3 takes {ours} iterations, and SciPy's {theirs}")


def say(text):
    if COMM.rank == 0:
        print(text, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--side", type=int, default=128, help="of the grid")
    parser.add_argument("--rounds", type=int, default=9, help="the best of so many is reported")
    options = parser.parse_args()
    a = laplacian(sparse, options.side)
    b = mpa.random.default_rng(0).random(a.shape[0])
    own, by_hand = b.copy().local, ByHand(a, options.side**2)
    products = [lambda: a @ b, lambda: by_hand.product(own)]
    solvers = [
        lambda: sparse.linalg.cg(a, b, rtol=0, maxiter=ITERATIONS)[0],
        lambda: by_hand.cg(own),
    ]
    if importlib.util.find_spec("petsc4py"):
        petsc = WithPetsc(a, own)
        products, solvers = [*products, petsc.product], [*solvers, petsc.cg]
    say(tables.aligned(HEADER, HEADER))
    results = [
        compare(f"product, {options.side}^3", products, 1, options.rounds),
        compare(f"iteration of cg, {options.side}^3", solvers, ITERATIONS, options.rounds),
    ]
    compare_iterations(options.side // 2)
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
