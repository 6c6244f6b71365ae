"""A call's recipe is reused only for calls that it fits, and each call passes `dispatch`."""

import gc
import operator
import weakref

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray._src.dispatch.operation import interceptors
from mpiarray._src.layout.caching import CACHE_SIZE
from mpiarray._src.ops.elementwise.ufuncs import ufunc_operation
from tests.matrix import layout, pair, sample, spread
from tests.oracle import agree, check

LIMITS = [limit for bits in (7, 8, 15, 16, 31, 32, 63, 64) for limit in (2**bits, -(2**bits))]


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u4", "i8", "u8"])
def test_an_integer_that_does_not_fit_raises_also_on_ranks_without_elements(dtype):
    a, info = pair(np.zeros((1, 3), dtype), "rows"), np.iinfo(dtype)
    for number in [limit + step for limit in (0, *LIMITS) for step in (-1, 0, 1)] * 2:
        fails = not info.min <= number <= info.max
        agree(lambda x: np.maximum(x, number, out=x * 0), a, fails=fails)  # noqa: B023
        agree(lambda x: x | number, a, fails=fails)  # noqa: B023


def test_keywords_of_equal_value_but_other_meaning_get_their_own_recipes():
    a, mask = pair(sample((5, 4)), "rows"), sample((5, 4), seed=1) > 0
    for where in (True, False, np.True_, np.False_, mask, mask[0], mask.tolist(), mask):
        agree(lambda x: np.add(x, 1, out=x * 0, where=where), a)  # noqa: B023
    for options in ({}, {"dtype": "f4"}, {"dtype": np.dtype(complex)}, {"dtype": None}) * 2:
        agree(lambda x: np.add(x, x, **options), a)  # noqa: B023
    for casting in ("unsafe", "safe") * 2:
        call = lambda x: np.add(x, x, dtype="f4", casting=casting)  # noqa: B023, E731
        agree(call, a, fails=casting == "safe")
    for kind in ("rows", "columns", "cyclic") * 2:
        wanted = mpa.empty((5, 4), layout=layout(kind, (5, 4))).layout
        assert mpa.add(a[1], a[1], layout=wanted).layout == wanted
    for order in "CFCF":
        assert np.add(a[1], 1, order=order).strides == np.add(a[0], 1, order=order).strides


def test_a_known_recipe_still_refuses_an_output_that_cannot_be_written():
    x = spread(sample((5, 4)), "rows")
    x += 1
    x.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        x += 1
    check(x, sample((5, 4)) + 1)


@pytest.mark.host_only
def test_first_later_and_recorded_calls_give_the_same():
    ufunc_operation(np.add)._recipes.clear()
    word = np.array("ab", "U9")  # NumPy's scalar is only as long as its value
    x = mpa.asarray(word)
    first, later = x + x, x + x
    with mpa.record():
        recorded = x + x
    assert first.dtype == later.dtype == recorded.dtype == (word + word).dtype


@pytest.mark.parametrize("kind", ["rows", "columns", "reversed", "partial", "boxes"])
def test_a_rank_that_has_forgotten_a_recipe_makes_the_same_calls(kind):
    x, y = spread(sample((7, 4)), "rows"), spread(sample((7, 4), seed=1), kind)

    def events():
        with mpa.record() as log:
            y + y, x[1:] + y[:-1], x + np.broadcast_to(y[0], x.shape)
            np.add(y, 1, out=x * 0, where=y > 0)
        return [(event.call, event.routine, event.bytes) for event in log.events]

    first = events()
    if x.mesh.rank == 0:
        ufunc_operation(np.add)._recipes.clear()
    assert events() == events() == first


def test_recipes_are_few_and_hold_no_array():
    recipes, x = ufunc_operation(np.subtract)._recipes, mpa.zeros(3)
    recipes.clear()
    for number in range(500):
        x - number, x - float(number)
    assert len(recipes) == 11  # for floats, and for integers of 0 to 9 bits
    plain = np.ones(3)
    np.subtract(x, plain, out=x, where=x > 0)
    references = weakref.ref(x), weakref.ref(plain)
    del x, plain
    gc.collect()
    assert [reference() for reference in references] == [None, None]
    for length in range(CACHE_SIZE + 5):
        mpa.empty(length, device="meta") - 1
    assert len(recipes) == CACHE_SIZE


def test_a_result_of_a_known_recipe_lacks_nothing_that_the_constructor_sets():
    x = mpa.ones(4)
    *_, result = x + x, x + x
    made = mpa.DistArray(result._share)
    made._origin = ufunc_operation(np.add).digest
    for slot in set(mpa.DistArray.__slots__) - {"__weakref__"}:
        assert getattr(result, slot) == getattr(made, slot), slot


def operations_in(function, *args):
    seen = []

    def note(proceed, operation, args, kwargs):
        seen.append((operation.name, args, kwargs))
        return proceed(args, kwargs)

    function(*args)  # a known recipe must not bypass the interceptors
    interceptors.append(note)
    try:
        function(*args)
    finally:
        interceptors.remove(note)
    return seen


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("add", operator.add),
        ("add", operator.iadd),
        ("subtract", lambda x, _: 1 - x),
        ("negative", lambda x, _: -x),
        ("square", lambda x, _: x**2),
        ("equal", operator.eq),
        ("divmod", divmod),
        ("hypot", np.hypot),
        ("map_elements", np.isclose),
    ],
)
def test_each_call_is_one_base_operation(name, function):
    x, y = mpa.ones(6), mpa.ones(6)
    assert [found for found, *_ in operations_in(function, x, y)] == [name]


def test_a_fused_call_is_one_base_operation_with_all_its_arrays():
    x, y, out = mpa.ones(6), mpa.ones(6), mpa.ones(6)
    fused = mpa.fuse(lambda a, b: a * b + 1)
    ((name, (_, inputs, outs, *_), _),) = operations_in(lambda: fused(x, y, out=out))
    assert name == "run_program"
    assert inputs[0] is x and inputs[1] is y and outs[0] is out
