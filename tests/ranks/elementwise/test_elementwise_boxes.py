"""The chapter's functions with a box layout as operand, as `out=` and as `layout=`."""

import numpy as np
import pytest

import mpiarray as mpa
import mpiarray.numpy as automatic
from tests.matrix import BOXED, layout, pair, sample, spread
from tests.oracle import agree, calls, check

SHAPE = (7, 9)
WITH_OUT = {
    "add": (1,),
    "clip": (0, 1),
    "fix": (),
    "isneginf": (),
    "isposinf": (),
    "round": (1,),
}
IN_PLACE = WITH_OUT | {
    "angle": (),
    "i0": (),
    "isclose": (0.25,),
    "iscomplex": (),
    "isreal": (),
    "sinc": (),
}

pytestmark = pytest.mark.parametrize("kind", BOXED)


@pytest.mark.parametrize("name", IN_PLACE)
def test_operands_stay_in_their_boxes_and_results_can_go_there(name, kind):
    a, args = sample(SHAPE), IN_PLACE[name]
    x, expected = spread(a, kind), getattr(np, name)(a, *args)
    with calls():
        stayed = getattr(mpa, name)(x, *args)
    moved = getattr(mpa, name)(spread(a, "columns"), *args, layout=x.layout)
    assert stayed.layout is moved.layout is x.layout
    check((stayed, moved), (expected, expected), rounding=True)


@pytest.mark.parametrize("name", WITH_OUT)
def test_an_output_in_boxes(name, kind):
    function, args, a = getattr(np, name), WITH_OUT[name], sample(SHAPE)
    out = pair(np.ones(SHAPE, function(a, *args).dtype), kind)
    agree(lambda x, out: function(x, *args, out=out), pair(a, "columns"), out, rounding=True)


def test_choices_and_comparisons_stay_in_their_boxes(kind):
    a = sample(SHAPE)
    x = spread(a, kind)

    def work(x):
        return np.select([x > 0], [x], 3), np.nan_to_num(x), x == None, x != 1  # noqa: E711

    with calls():
        results = work(x)
    assert all(result.layout is x.layout for result in results)
    check(results, work(a))
    agree(lambda x, out: np.choose(x > 0, [x, -x], out), (a, x), pair(a * 0, kind))


@pytest.mark.parametrize("axis", [0, 1])
def test_apply_along_axis(axis, kind):
    a = sample(SHAPE)
    x, expected = spread(a, kind), np.flip(a, axis) * 2
    moved = mpa.apply_along_axis(lambda line: line[::-1] * 2, axis, x, layout=x.layout)
    assert moved.layout is x.layout
    check((np.apply_along_axis(lambda line: line[::-1] * 2, axis, x), moved), (expected, expected))


def test_blockwise_moves_an_operand_once_though_it_is_given_twice(kind):
    a = sample(SHAPE)
    x = spread(a, kind)
    with calls("Alltoallv"):
        result = mpa.blockwise(lambda p, q: p * q, "ij,ij->ij", x, x, dtype=a.dtype)
    moved = mpa.blockwise(lambda p: -p, "ij->ij", x, layout=x.layout)
    assert moved.layout is x.layout
    check((result, moved, mpa.vectorize(max)(x, 0.0)), (a * a, -a, np.maximum(a, 0)))


def test_arithmetic_on_an_automatic_array_in_boxes(kind):
    shape = (100, 100)  # too large to be replicated
    x = automatic.ones(shape, layout=layout(kind, shape))
    result = x + x * 2
    assert result.layout is x.layout
    assert result.sum() == 30_000
