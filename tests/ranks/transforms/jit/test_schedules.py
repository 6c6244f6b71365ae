"""How many passes, kernels, messages and bytes a step takes under `jit`."""

import tracemalloc

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray._src.compiler.backends import native
from mpiarray._src.devices import HOST
from tests.oracle import SIZE, calls, total_bytes

from .comparing import SHAPE, fields
from .test_steps import five_points, gray_scott, interleaved, ordinary_calls, red_black

EXCHANGE = "Isend/Irecv"


def conjugate_gradients(x, r, p, q, squares=1.0):
    q[1:-1] = 2 * p[1:-1] - p[2:] - p[:-2]
    alpha = squares / (p * q).sum()
    x += alpha * p
    r -= alpha * q
    new = (r * r).sum()
    p[...] = r + new / squares * p


def two_sums(u, v):
    return (u * u).sum() / (u * v).sum()


def fluxes(u, k):
    flux = (k[1:] + k[:-1]) * (u[1:] - u[:-1])
    u[1:-1] += flux[1:] - flux[:-1]


@pytest.mark.parametrize(
    ("step", "count", "passes", "routines"),
    [
        (five_points, 2, 1, [EXCHANGE]),
        (gray_scott, 2, 1, [EXCHANGE]),
        (fluxes, 2, 1, [EXCHANGE]),
        (two_sums, 2, 1, ["Allreduce"]),
        (conjugate_gradients, 4, 3, [EXCHANGE, "Allreduce", "Allreduce"]),
    ],
)
def test_passes_and_mpi_calls(step, count, passes, routines):
    compiled, (_, twins) = mpa.jit(step), fields(count)
    explained = mpa.explain(compiled, *twins)
    assert explained.passes == passes and explained.kernels >= passes
    with calls(*routines) as log:
        compiled(*twins)
    assert [(e.routine, e.bytes) for e in log.events] == [
        (e.routine, e.bytes) for e in explained.events
    ]


def test_interleaved_writes_share_a_pass():
    assert mpa.explain(mpa.jit(interleaved), *fields(2)[1]).passes == 1
    assert mpa.explain(mpa.jit(red_black), *fields(2)[1]).passes <= 4


def test_sweeps_over_copies_are_not_merged_without_end():
    def relax(p):
        for _ in range(8):
            q = p.copy()
            p[1:-1, 1:-1] = q[2:, 1:-1] + q[:-2, 1:-1] + q[1:-1, 2:] + q[1:-1, :-2]
            p[:, -1], p[0] = p[:, -2], p[1]

    assert mpa.explain(mpa.jit(relax), mpa.ones((200, 200))).kernels < 20


def test_a_row_that_three_reads_need_travels_once():
    @mpa.jit
    def step(u):
        return u[:-1, 1:-1] + u[1:, 2:] + u[1:, 1:-1] + u[1:, :-2]

    with mpa.record() as log:
        step(*fields(1)[1])
    assert total_bytes(log) == (SIZE - 1) * SHAPE[1] * 8


def test_the_explanation_has_a_line_for_each_step():
    lines = str(mpa.explain(mpa.jit(ordinary_calls), *fields(2)[1])).splitlines()
    assert "  pass     1 kernel, reads 1 array, writes 1 array" in lines
    assert any(line.startswith("  call     ") and "sort" in line for line in lines)


def test_a_job_too_large_to_run_is_explained():
    layout = mpa.Layout(mpa.Mesh.virtual((32, 32), rank=33), [mpa.Shard(0), mpa.Shard(1)])
    u, v = (mpa.empty((2**20, 2**20), layout=layout, device="meta") for _ in "uv")
    explained = mpa.explain(mpa.jit(five_points), u, v)
    assert (explained.passes, explained.bytes_sent) == (1, 4 * 2**15 * 8)


@pytest.mark.host_only
def test_new_floats_and_shapes_compile_nothing():
    step = mpa.jit(lambda u, dt: u * dt + 1.25 * u * u)
    step(mpa.ones((64, 64)), 0.5)
    before = native.compiled.cache_info().misses
    step(mpa.ones((64, 64)), 0.25), step(mpa.ones((96, 80)), 3.0)
    assert native.compiled.cache_info().misses == before > 0


def all_pairs(x, v):
    d = x[None] - x[:, None]
    v += (d / ((d * d).sum(axis=-1, keepdims=True) + 1)).sum(axis=1)


@pytest.mark.host_only
@pytest.mark.parametrize(
    ("step", "shape"), [(gray_scott, (2000, 1000)), (fluxes, (2000, 1000)), (all_pairs, (2000, 3))]
)
def test_temporaries_take_no_memory(step, shape):
    compiled, arrays = mpa.jit(step), [mpa.ones(shape) for _ in "uv"]
    compiled(*arrays)
    HOST.pool.clear()
    tracemalloc.start()
    compiled(*arrays)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**21 and np.isfinite(arrays[1]).all()
