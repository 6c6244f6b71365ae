"""Time steps as careful Numba loops with mpi4py: rows of ghost cells, and buffers that are reused.

Each function takes this rank's rows of the fields, and returns a step and a function that gives
the rows as they are now.
"""

import numba
import numpy as np
from by_hand import COMM
from mpi4py import MPI

RANK, SIZE = COMM.rank, COMM.size


def with_ghosts(block):
    return np.pad(block, [(1, 1)] + [(0, 0)] * (block.ndim - 1))


def exchange(*fields, periodic=False):
    above = (RANK - 1) % SIZE if periodic or RANK else MPI.PROC_NULL
    below = (RANK + 1) % SIZE if periodic or RANK + 1 < SIZE else MPI.PROC_NULL
    requests = []
    for tag, u in enumerate(fields):
        requests += COMM.Irecv(u[0], above, 2 * tag), COMM.Irecv(u[-1], below, 2 * tag + 1)
        requests += COMM.Isend(u[-2], below, 2 * tag), COMM.Isend(u[1], above, 2 * tag + 1)
    MPI.Request.Waitall(requests)


def inner_rows(u):
    """Those of a block with ghosts that are not on the whole array's boundary."""
    return 1 + (RANK == 0), len(u) - 1 - (RANK == SIZE - 1)


def swapping(kernel, blocks, *numbers, periodic=False):
    """A step that reads one set of fields, and writes the other."""
    sets = [[with_ghosts(block) for block in blocks] for _ in range(2)]
    rows = (1, len(blocks[0]) + 1) if periodic else inner_rows(sets[0][0])

    def step():
        old, new = sets
        exchange(*old, periodic=periodic)
        kernel(*old, *new, *rows, *numbers)
        sets.reverse()

    return step, lambda: [field[1:-1] for field in sets[0]]


@numba.njit(error_model="numpy")
def _five_points(u, v, first, stop, weight):
    for i in range(first, stop):
        above, row, below, out = u[i - 1], u[i], u[i + 1], v[i]
        for j in range(len(row) - 2):  # counting from 0 spares the test for negative indices
            out[j + 1] = weight * (row[j + 1] + below[j + 1] + above[j + 1] + row[j + 2] + row[j])


def five_points(u):
    return swapping(_five_points, [u], u.dtype.type(0.2))


@numba.njit(inline="always")
def _react(u, v, new_u, new_v, i, west, j, east, dt):
    here_u, here_v = u[i, j], v[i, j]
    lap_u = u[i - 1, j] + u[i + 1, j] + u[i, west] + u[i, east] - 4 * here_u
    lap_v = v[i - 1, j] + v[i + 1, j] + v[i, west] + v[i, east] - 4 * here_v
    uvv = here_u * here_v * here_v
    new_u[i, j] = here_u + dt * (0.16 * lap_u - uvv + 0.035 * (1 - here_u))
    new_v[i, j] = here_v + dt * (0.08 * lap_v + uvv - 0.1 * here_v)


@numba.njit(error_model="numpy")
def _gray_scott(u, v, new_u, new_v, first, stop, dt):
    last = u.shape[1] - 1
    for i in range(first, stop):
        _react(u, v, new_u, new_v, i, last, 0, 1, dt)
        for j in range(last - 1):
            _react(u, v, new_u, new_v, i, j, j + 1, j + 2, dt)
        _react(u, v, new_u, new_v, i, last - 1, last, 0, dt)


def gray_scott(u, v):
    return swapping(_gray_scott, [u, v], 0.5, periodic=True)


@numba.njit(fastmath={"reassoc"})
def _apply_and_dot(p, q, first, stop):
    total = 0.0
    for i in range(first, stop):
        above, row, below, out = p[i - 1], p[i], p[i + 1], q[i]
        for j in range(len(row) - 2):
            value = 4 * row[j + 1] - below[j + 1] - above[j + 1] - row[j + 2] - row[j]
            out[j + 1] = value
            total += row[j + 1] * value
    return total


@numba.njit(fastmath={"reassoc"})
def _advance_and_dot(x, r, p, q, alpha):
    total = 0.0
    for n in range(len(x)):
        x[n] += alpha * p[n]
        r[n] -= alpha * q[n]
        total += r[n] * r[n]
    return total


@numba.njit(error_model="numpy")
def _turn(p, r, beta):
    for n in range(len(p)):
        p[n] = r[n] + beta * p[n]


def conjugate_gradients(x, r, p, q):
    fields = [with_ghosts(block) for block in (x, r, p, q)]
    flat, rows = [field[1:-1].reshape(-1) for field in fields], inner_rows(fields[0])
    buffer = np.empty(1)

    def summed(term):
        buffer[0] = term
        COMM.Allreduce(MPI.IN_PLACE, buffer)
        return buffer[0]

    squares = [summed(np.vdot(r, r))]

    def step():
        exchange(fields[2])
        alpha = squares[0] / summed(_apply_and_dot(fields[2], fields[3], *rows))
        new = summed(_advance_and_dot(*flat, alpha))
        _turn(flat[2], flat[1], new / squares[0])
        squares[0] = new

    return step, lambda: [field[1:-1] for field in fields]


@numba.njit(inline="always")
def _net_flux(u, k, u_before, k_before, u_after, k_after):
    return (k_after + k) * (u_after - u) - (k + k_before) * (u - u_before)


@numba.njit(error_model="numpy")
def _diffusion(u, k, v, _, first, stop, dt):
    for i in range(first, stop):
        for j in range(1, u.shape[1] - 1):
            for n in range(u.shape[2] - 2):
                m = n + 1
                c, w = u[i, j, m], k[i, j, m]
                x = _net_flux(c, w, u[i - 1, j, m], k[i - 1, j, m], u[i + 1, j, m], k[i + 1, j, m])
                y = _net_flux(c, w, u[i, j - 1, m], k[i, j - 1, m], u[i, j + 1, m], k[i, j + 1, m])
                z = _net_flux(c, w, u[i, j, n], k[i, j, n], u[i, j, n + 2], k[i, j, n + 2])
                v[i, j, m] = c + dt * (x + y + z)


def diffusion(u, k):
    return swapping(_diffusion, [u, k], 0.05)


@numba.njit(error_model="numpy")
def _precession(m, new, first, stop, dt):
    for i in range(first, stop):
        for n in range(m.shape[1] - 2):
            j = n + 1
            hx = m[i + 1, j, 0] + m[i - 1, j, 0] + m[i, n + 2, 0] + m[i, n, 0]
            hy = m[i + 1, j, 1] + m[i - 1, j, 1] + m[i, n + 2, 1] + m[i, n, 1]
            hz = m[i + 1, j, 2] + m[i - 1, j, 2] + m[i, n + 2, 2] + m[i, n, 2]
            x, y, z = m[i, j, 0] + dt * hx, m[i, j, 1] + dt * hy, m[i, j, 2] + dt * hz
            length = np.sqrt(x * x + y * y + z * z)
            new[i, j, 0], new[i, j, 1], new[i, j, 2] = x / length, y / length, z / length


def spins(m):
    return swapping(_precession, [m], 0.1)


@numba.njit(fastmath={"reassoc"}, error_model="numpy")
def _pull(own, everyone, v, dt):
    for i in range(len(own)):
        ax = ay = az = 0.0
        for j in range(len(everyone)):
            dx = everyone[j, 0] - own[i, 0]
            dy = everyone[j, 1] - own[i, 1]
            dz = everyone[j, 2] - own[i, 2]
            squared = dx * dx + dy * dy + dz * dz + 0.01
            weight = 1 / (squared * np.sqrt(squared))
            ax, ay, az = ax + dx * weight, ay + dy * weight, az + dz * weight
        v[i, 0] += dt * ax
        v[i, 1] += dt * ay
        v[i, 2] += dt * az


def all_pairs(x, v):
    everyone, v = np.empty((COMM.allreduce(len(x)), 3)), v.copy()
    counts = [3 * rows for rows in COMM.allgather(len(x))]

    def step():
        COMM.Allgatherv(x, [everyone, counts])
        _pull(x, everyone, v, 1e-6)

    return step, lambda: [x, v]
