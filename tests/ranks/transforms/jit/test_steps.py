"""Time steps as people write them give NumPy's bits under `jit`."""

import warnings

import numpy as np
import pytest

import mpiarray as mpa
import mpiarray.numpy as auto
from tests.automatic import assert_same, is_sharded, limits
from tests.matrix import ALL, BOXED, CORE, sample
from tests.oracle import SIZE, WORLD

from .comparing import SHAPE, agree, assert_like, fields, is_compiled


def five_points(u, v):
    v[1:-1, 1:-1] = 0.2 * (u[1:-1, 1:-1] + u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])


def in_place(u, v):
    five_points(u, u)
    u[0], u[:, -1] = u[1], 0


def laplacian(z):
    return np.roll(z, 1, 0) + np.roll(z, -1, 0) + np.roll(z, 1, 1) + np.roll(z, -1, 1) - 4 * z


def gray_scott(u, v):
    uvv = u * v * v
    u += 0.01 * (0.16 * laplacian(u) - uvv + 0.035 * (1 - u))
    v += 0.01 * (0.08 * laplacian(v) + uvv - 0.1 * v)


def red_black(u, v):
    for i, j in (1, 1), (2, 2), (1, 2), (2, 1):
        inside = u[i:-1:2, j:-1:2]
        rows, columns = inside.shape
        south, north = (u[i + d :: 2, j:-1:2][:rows] for d in (1, -1))
        inside[...] = 0.25 * (south + north + u[i:-1:2, j + 1 :: 2][:, :columns]) + v[i, j]


def interleaved(u, v):
    u[::2], u[1::2] = v[::2] + v[1::2], v[::2] - v[1::2]


def masks(u, v):
    u[v > 0] = 1.5
    u[u < 0] *= 2
    v[u > 1] = u[u > 1] - 3
    return np.where(u > v, u, -v), u[v > 0].sum()


def views(u, v):
    edge, flipped = u[1], v[::-1].T
    edge += 1
    flipped[2:] = u.T[:-2] * edge[2:, None]
    return u[:, 3], v.T


def sums_that_feed_on(u, v):
    u -= u.sum(axis=0) / 4
    v /= abs(v).max()
    return u * (u * u).sum(), (u > 0).any(axis=1), u.min(axis=0, keepdims=True)


def joins(u, v):
    padded = np.concatenate([u[-1:], u, u[:1]])
    return np.stack([padded[2:] - padded[:-2], v], axis=-1), np.diff(v, axis=0)


def fresh_arrays(u, v):
    new, kept = np.zeros_like(u), u.copy()
    new[1:] = u[:-1]
    u[...] = 7
    return new, kept, np.full_like(v, 2.5), v.astype(np.float32)


def ordinary_calls(u, v):
    u += 1
    w = (u @ v.T)[[2, 0, 2]]
    v[[1, 3]] = u[:2]
    return np.cumsum(w, axis=1), np.sort(v, axis=0) * 2, u.reshape(-1)[3:] + 1


STEPS = [
    five_points, in_place, gray_scott, red_black, interleaved, masks, views, sums_that_feed_on,
    joins, fresh_arrays,
]  # fmt: skip


@pytest.mark.parametrize("kind", [kind for kind in CORE if kind != "partial"])
@pytest.mark.parametrize("step", STEPS)
def test_a_step(step, kind):
    agree(step, *fields(2, kind), rounding=step is sums_that_feed_on)


@pytest.mark.parametrize("kind", [*ALL[len(CORE) :], "partial", *BOXED])
def test_any_layout(kind):
    def step(u, v):
        return 2 * u[1:] - v[:-1], u.sum()

    agree(step, *fields(2, kind))


@pytest.mark.parametrize("dtype", ["float32", "complex64", "complex128", "int16", "uint8"])
def test_other_dtypes(dtype):
    def step(u, v):
        u[1:] += 3 * v[:-1] - np.roll(u, 1, 1)[1:]
        return u + v

    agree(step, *fields(2, dtype=dtype))


@pytest.mark.host_only
def test_functions_that_are_not_exact_have_numpys_bits():
    def step(u, v):
        return np.exp(u) * np.sin(v) + np.hypot(u, v) ** 1.5, np.tanh(u.astype("f"))

    agree(step, *fields(2))


def test_other_operations_run_as_they_are():
    agree(ordinary_calls, *fields(2), rounding=True)


def test_a_spectral_step():
    def step(u, k):
        u[...] = np.fft.ifft2(np.fft.fft2(u) / (1 + k * k)).real

    agree(step, *fields(2), rounding=True)


def test_all_pairs():
    def step(x, v):
        d = x[None] - x[:, None]
        v += (d * (d * d).sum(axis=-1)[..., None]).sum(axis=1)

    agree(step, *fields(2, shape=(13, 3)))


def test_plain_arrays_among_the_arguments():
    def step(u, row, total):
        total[...] = u.sum(axis=0)
        return u * row, row + 1

    (plain,), (twin,) = fields(1)
    row, ours, theirs = sample(SHAPE[1:]), np.zeros(SHAPE[1]), np.zeros(SHAPE[1])
    assert_like(mpa.jit(step)(twin, row, ours), step(plain, row, theirs))
    assert_like(ours, theirs)


@pytest.mark.parametrize("step", STEPS)
def test_automatic_arrays(step):
    plain, _ = fields(2)
    with limits(small=200, gather=0):
        ours, compiled = [auto.array(array) for array in plain], mpa.jit(step)
        assert all(map(is_sharded, ours)) and is_compiled(compiled, *ours)
        assert_same([compiled(*ours), ours], [step(*plain), plain])


def test_small_automatic_arrays_make_no_mpi_call():
    plain, _ = fields(2)
    ours = [auto.array(array) for array in plain]
    with mpa.record() as log:
        mpa.jit(gray_scott)(*ours)
    gray_scott(*plain)
    assert not log.events
    assert_same(ours, plain)


def test_small_automatic_arrays_that_the_function_makes():
    def step(u, np):
        totals = np.zeros(SHAPE[1])
        totals += u.sum(axis=0)
        return totals, np.array([u.sum(), u.max()])

    (plain,), _ = fields(1)
    with limits(small=200):
        compiled, ours = mpa.jit(step), auto.array(plain)
        assert is_compiled(compiled, ours, auto)
        assert_same([compiled(ours, auto), compiled(ours, auto)], [step(plain, np)] * 2)


@pytest.mark.mpi(min_size=2)
def test_a_sub_mesh_runs_a_step_alone():
    mesh = mpa.Mesh(ranks=range(1, SIZE))
    plain, _ = fields(2)
    ours = [mpa.asarray(array, layout=mpa.Layout(mesh, [mpa.Shard(0)])) for array in plain]
    if mesh.is_member:
        mpa.jit(gray_scott)(*ours)
        gray_scott(*plain)
        assert_like(ours, plain)
    WORLD.Barrier()


@pytest.mark.host_only
def test_floating_point_errors_follow_errstate():
    divide = mpa.jit(lambda u: 1 / u)
    zeros = mpa.zeros(SHAPE)
    with pytest.warns(RuntimeWarning, match="divide by zero"):
        divide(zeros)
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        divide(zeros)
    with np.errstate(divide="ignore"):
        divide(zeros)


@pytest.mark.host_only
def test_errstate_within_the_function():
    def step(u):
        with np.errstate(divide="ignore"):
            return np.where(u == 0, 0, 1 / u)

    with warnings.catch_warnings(action="error"):
        agree(step, *fields(1))
