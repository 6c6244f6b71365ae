"""Creators with box layouts, in chunks, and without values."""

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray import Layout, Mesh, Shard
from mpiarray._src.comm.forecasting import forecasting
from mpiarray._src.devices import HOST
from mpiarray.random import default_rng
from tests.matrix import BOXED, layout, sample, spread
from tests.oracle import calls, check

SHAPE = (7, 9)
CREATORS = {
    "tri": lambda m, **k: m.tri(*SHAPE, 2, int, **k),
    "eye": lambda m, **k: m.eye(*SHAPE, -3, **k),
    "indices": lambda m, **k: m.indices((3, 4, 5), **k),
    "arange": lambda m, **k: m.arange(0.1, 9, 0.3, **k),
    "linspace": lambda m, **k: m.linspace(np.arange(7), 20, 9, axis=1, **k),
    "meshgrid": lambda m, **k: m.meshgrid(np.arange(9), np.arange(7), **k)[1],
    "ones_like": lambda m, **k: m.ones_like(np.empty(SHAPE), **k),
}


@pytest.mark.parametrize("kind", [*BOXED, "uneven", "partial"])
@pytest.mark.parametrize("name", CREATORS)
def test_creators_fill_any_layout_in_chunks_and_send_nothing(name, kind, monkeypatch):
    monkeypatch.setattr(HOST, "chunk_size", 4)
    expected = CREATORS[name](np)
    where = layout(kind, expected.shape)
    with calls():
        x = CREATORS[name](mpa, layout=where)
    check(x, expected)
    assert x.layout is where.bind(x.shape)


@pytest.mark.parametrize("kind", BOXED)
def test_box_operands(kind):
    a = sample(SHAPE)
    x = spread(a, kind)
    for name in ("tril", "triu"):
        with calls("Alltoallv"):
            triangle = getattr(np, name)(x, 1)
        check(triangle, getattr(np, name)(a, 1))
        assert triangle.placements is not None
    check(mpa.diag(x[0], -1), np.diag(a[0], -1))
    check(mpa.meshgrid(x[0], x[:, 0]), np.meshgrid(a[0], a[:, 0]))
    check(mpa.linspace(x[0], 9, 4), np.linspace(a[0], 9, 4))
    for target in (x, a):
        np.fill_diagonal(target, [1, 2])
    check(x, a)


@pytest.mark.parametrize("kind", BOXED)
def test_box_outputs(kind):
    x = spread(sample(SHAPE), kind)
    with calls():
        assert mpa.eye(*SHAPE, 1, out=x, layout=x.layout) is x
    check(x, np.eye(*SHAPE, 1))
    with calls():
        assert default_rng(1).random(out=x) is x
    check(x, np.random.default_rng(1).random(SHAPE))
    with pytest.raises(ValueError, match="layout= asks for"):
        mpa.eye(*SHAPE, out=x, layout=layout("rows", SHAPE))


@pytest.mark.host_only
def test_a_planned_job_predicts_the_polls():
    with forecasting(64, 3), mpa.record() as log:
        x = mpa.distribute(np.ones(640))
        y = mpa.from_local(x.local, Layout(Mesh(), [Shard(0)]))
    assert (y.shape, y.device, y.has_values) == ((640,), "cpu", False)
    assert [(event.call, event.routine) for event in log.events] == [
        ("distribute", "allgather"),
        ("distribute", "Alltoallv"),
        ("from_local", "allgather"),
    ]


@pytest.mark.parametrize("kind", ["rows", "grid", "fortran"])
@pytest.mark.parametrize("k", [-(2**40), -2, 0, 3, 2**40])
def test_triangles_are_cut_in_chunks(k, kind, monkeypatch):
    monkeypatch.setattr(HOST, "chunk_size", 4)
    a = sample((2, *SHAPE))
    is_lower = np.arange(SHAPE[1]) <= np.arange(SHAPE[0])[:, None] + k
    check(np.tril(spread(a, kind), k), np.where(is_lower, a, 0))
    check(np.triu(spread(a, kind), k + 1), np.where(is_lower, 0, a))
