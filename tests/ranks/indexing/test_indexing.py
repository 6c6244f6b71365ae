import numpy as np
import pytest

import mpiarray as mpa
from mpiarray import Layout, Mesh, Owner, Shard
from tests.matrix import ALL, CORE, pair, sample, spread
from tests.oracle import RANK, SIZE, agree, calls, check

S = np.s_
VIEWS = [
    S[...], (), S[2], S[-1], S[:, 3], S[1:], S[:-1, 1:], S[::-1], S[5:1:-2, ::3], S[4:2], S[99:],
    S[-11:-7:-2], S[None], S[:, None, 1], S[..., None], S[2, 3, ...], S[1, None, -2],
    S[np.int8(1) : np.uint64(5)],
]  # fmt: skip
BAD_KEYS = [7, -8, S[:, 5], S[1, 2, 3], S[..., ...], 1.0, "a", S[::0], S[1.5:], S[0, {}]]


@pytest.mark.parametrize("kind", ALL)
def test_views_are_free_and_write_through(kind):
    a, x = pair(sample((7, 5)), kind)
    for number, key in enumerate(VIEWS):
        with calls():
            view = x[key]
        check(view, a[key])
        with calls():
            view[...] = a[key] = number
        check(x, a)


@pytest.mark.parametrize("kind", ALL)
def test_scalars(kind):
    a, x = pair(sample((7, 5)), kind)
    for key in [(0, 0), (-1, 2), (3, -5)]:
        element = x[key]
        with calls():
            x[key] = 99
        check(element, a[key])
        a[key] = 99
    x[1, 1] += 2
    a[1, 1] += 2
    check(x, a)
    assert [x.item(8), x.item(-1), x.item(2, 3), x[4:5, :1].item()] == [*a.flat[[8, -1, 13, 20]]]


@pytest.mark.parametrize("key", BAD_KEYS, ids=str)
def test_bad_keys_raise_numpys_errors(key):
    arrays = pair(sample((7, 5)), "rows")
    agree(lambda v: v[key], arrays, fails=True)
    agree(lambda v: v.__setitem__(key, 0), arrays, fails=True)


def test_an_integer_on_a_sharded_axis_leaves_an_owner():
    x = mpa.zeros((SIZE, 3), layout=Layout(Mesh(), [Shard(0)]))
    assert x[-1].placements == (Owner(SIZE - 1),)
    assert x[-1].local.size == (3 if RANK == SIZE - 1 else 0)
    with calls("Bcast"):
        x[0, 0]


@pytest.mark.parametrize("source", [*ALL, "numpy"])
@pytest.mark.parametrize("target", CORE)
def test_assignment_between_layouts(source, target):
    arrays = pair(sample((7, 5)), target), pair(sample((7, 5), np.int32, seed=1), source)
    for into, of in [
        (S[...], S[...]),
        (S[1:], S[:-1]),
        (S[::-2, 1:4], S[3, :3]),
        (S[2], S[None, :1]),
        (S[:, 1:], S[:, :1]),
        (S[3, 3], S[6, 0, ...]),
        (S[:0], S[0]),
    ]:
        agree(lambda x, y, into=into, of=of: x.__setitem__(into, y[of]), *arrays)


@pytest.mark.parametrize("kind", ALL)
def test_overlapping_assignment_reads_first(kind):
    arrays = pair(sample((8, 8)), kind)
    for into, of in [
        (S[1:], S[:-1]),
        (S[:-3], S[3:]),
        (S[1:, :-1], S[:-1, 1:]),
        (S[...], S[::-1]),
        (S[::2], S[2:6]),
        (S[0], S[:, 0]),
        (S[...], S[3]),
        (S[1:], S[:-1, 2:3]),
    ]:
        agree(lambda x, into=into, of=of: x.__setitem__(into, x[of]), arrays)
        agree(lambda x: x.__setitem__(..., sample((8, 8))), arrays)
    agree(lambda x: x.__setitem__(..., x.T), arrays)


@pytest.mark.parametrize("kind", ["rows", "uneven", "replicated"])
def test_overlap_with_another_step_reads_first(kind):
    """NumPy itself gets these wrong, so the expected values come from a copy."""
    for into, of in [(S[::2], S[:12]), (S[1::3], S[2:10]), (S[:12], S[::2]), (S[::-2], S[:11:-1])]:
        a, x = pair(np.arange(24), kind)
        a[into] = a[of].copy()
        x[into] = x[of]
        check(x, a)


def test_an_assigned_scalar_must_fit():
    arrays = pair(np.zeros(4, np.int8), "rows"), pair(np.array([100.0, 200, np.nan]), "rows")
    agree(lambda x, y: x.__setitem__(0, y[:2].astype(int).sum()), *arrays, fails=True)
    agree(lambda x, y: x.fill(y.sum()), *arrays, fails=True)
    agree(lambda x, y: x.fill(y[0]), *arrays)


def assign(value, key, fails):
    agree(lambda x: x.__setitem__(key, value), pair(sample((4, 3), "i1"), "rows"), fails=fails)


@pytest.mark.parametrize("value", [2.9, True, "7", [1, 2, 3], [[1, 2, 3]]], ids=str)
def test_assigning_python_values(value):
    assign(value, S[1:], fails=False)
    assign(value, S[3, 0], fails=isinstance(value, list))


@pytest.mark.parametrize(
    "value",
    [[1, 2], [[[1, 2, 3]]], 300, [1, 2, 300], np.nan, 1j, "x", None, np.array([*"x12"])],
    ids=str,
)
def test_assigning_python_values_that_do_not_fit(value):
    for key in (S[1:], S[3, 0]):
        assign(value, key, fails=True)


@pytest.mark.parametrize("kind", ALL)
def test_transpose(kind):
    a, x = pair(sample((4, 3, 5)), kind)
    with calls():
        view = x.transpose(1, 2, 0)
        view[1] = a.transpose(1, 2, 0)[1] = 0
    for function in [
        lambda v: v.T,
        lambda v: v.transpose((0, -1, 1)),
        lambda v: np.transpose(v[1], [1, 0]),
    ]:
        agree(function, (a, x))
    for function in [
        lambda v: v.transpose(0, 1),
        lambda v: v.transpose(0, 1, 1),
        lambda v: v.transpose(0, 1, 3),
    ]:
        agree(function, (a, x), fails=True)


@pytest.mark.parametrize("kind", ALL)
def test_real_and_imag_are_views(kind):
    a, x = pair(sample((5, 3), complex), kind)
    with calls():
        x.real[1:] = a.real[1:] = 4
        x.imag = a.imag = 2
    for function in (np.real, np.imag, lambda v: v.real.imag, lambda v: v.conj()):
        agree(function, (a, x))


@pytest.mark.host_only
@pytest.mark.parametrize("kind", ["uneven", "owner", "grid"])
def test_fields_are_views(kind):
    a, x = pair(sample((5, 3), int).astype([("id", "i2"), ("v", "f8", (2,))]), kind)
    for function in [
        lambda v: v["id"],
        lambda v: v["v"][1:].fill(7),
        lambda v: v[2, 1]["id"],
        lambda v: v[1:] == v[:-1],
    ]:
        agree(function, (a, x))
    agree(lambda v: v["missing"], (a, x), fails=True)


def test_iteration_and_membership():
    a = sample((3, 2))
    x = spread(a, "rows")
    check(tuple(x), tuple(a))
    check(tuple(x[0]), tuple(a[0]))
    assert len(x) == 3
    assert a[2, 1] in x
    assert 99 not in x
    with pytest.raises(TypeError, match="0-d"):
        iter(x.sum())
