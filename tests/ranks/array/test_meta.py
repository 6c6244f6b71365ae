import numpy as np
import pytest

import mpiarray as mpa
from mpiarray import Layout, Mesh, Replicate, Shard
from tests.catalogue import DYNAMIC, SHAPE, STATIC, arrays_in
from tests.matrix import layout, sample, spread
from tests.oracle import RANK, SIZE, calls, check


def outline(array):
    return array.shape, array.dtype, array.layout, array._access


@pytest.mark.parametrize("kinds", ["rows columns", "grid partial", "cyclic boxes"])
@pytest.mark.parametrize("name", STATIC)
def test_meta_arrays_follow_the_rules_of_real_ones(name, kinds):
    real = [spread(sample(SHAPE), kind) for kind in kinds.split()]
    meta = [x.to_device("meta") for x in real]
    with calls():
        found = arrays_in(STATIC[name](*meta))
    assert all(array.device == "meta" for array in found)
    assert list(map(outline, found)) == list(map(outline, arrays_in(STATIC[name](*real))))


@pytest.mark.parametrize("name", DYNAMIC)
def test_what_depends_on_values_raises(name):
    x = mpa.ones(SHAPE, device="meta")
    with calls(), pytest.raises(TypeError, match="there are none here"):
        DYNAMIC[name](x, x)


def test_there_are_no_values_to_ask_for():
    x = mpa.ones(SHAPE, device="meta")
    total = x.sum()
    assert "device='meta'" in f"{total}" and not hasattr(total, "no_such_thing")
    for ask in (
        x.to_numpy,
        total.tolist,
        lambda: f"{total:.2f}",
        lambda: np.asarray(x.local),
        lambda: x.to_device("cpu"),
        lambda: x[x.argmax() % 6],
        lambda: np.add(total, 1, out=np.zeros(())),
    ):
        with calls(), pytest.raises(TypeError, match="there are none here"):
            ask()
    with pytest.raises(ValueError, match="different devices"):
        x + mpa.ones(SHAPE)


@pytest.mark.parametrize("kind", ["grid", "uneven", "cyclic"])
def test_creators_need_no_memory_and_no_other_rank(kind):
    shape = (10**7, 10**6)
    where = {"layout": layout(kind, shape), "device": "meta"}
    with calls():
        x = mpa.ones(shape, np.float32, **where)
        made = [mpa.eye(*shape, **where), mpa.fromfunction(np.less, shape, **where)]
        made += [mpa.asarray(np.broadcast_to(1, shape), **where), mpa.distribute(x, x.layout)]
        made += [mpa.from_local(x.local * 2, x.layout), x.T.T.redistribute(x.layout)]
        assert mpa.arange(10**15, device="meta")[::2].size == 5 * 10**14
    assert {(array.shape, array.layout, array.device) for array in made} == {
        (shape, x.layout, "meta")
    }
    assert [array.dtype.char for array in made] == list("d?lfff")


def test_a_meta_array_is_made_real_in_its_layout():
    a = sample(SHAPE)
    sketch = mpa.distribute(a if RANK == 0 else None, layout("uneven", SHAPE), device="meta")[::-1]
    x = mpa.empty_like(sketch, device="cpu")
    assert (x.layout, x.device, x.local.shape) == (sketch.layout, "cpu", sketch.local.shape)
    x[...] = a
    check(x, a)
    guessed = mpa.from_local(mpa.empty((2, 3), device="meta"), Layout(Mesh(), [Shard(0)]))
    assert guessed.shape == (2 * SIZE, 3)


def test_a_virtual_mesh():
    mesh = Mesh.virtual((64, 64), rank=65)
    assert (mesh.coords, mesh["y"].size, mesh.is_member) == ((1, 1), 64, True)
    assert mesh is Mesh.virtual((64, 64), rank=65)
    with mesh, calls():
        u = mpa.zeros((2**16, 2**16))
        report = mpa.explain(lambda v: v[1:] - v[:-1], u)
    assert (u.device, u.local.shape, len(u.boxes)) == ("meta", (1024, 1024), 4096)
    assert [(event.routine, event.bytes) for event in report.events] == [("Isend/Irecv", 8192)]
    with pytest.raises(ValueError, match="need device='meta'"):
        mpa.empty_like(u, device="cpu")
    with pytest.raises(TypeError, match="no communicator"):
        _ = mesh.comm
    with pytest.raises(ValueError, match="their ranks differ"):
        mpa.ones(4, device="meta").redistribute(Layout(Mesh.virtual(SIZE), [Replicate()]))
    for shape, rank in ((-1, 2), 0), ((), 0), (4, 4):
        with pytest.raises(ValueError, match="mesh"):
            Mesh.virtual(shape, rank=rank)
