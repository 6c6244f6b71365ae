"""Indexing, searching and sorting with a box layout in each role."""

import numpy as np
import pytest

import mpiarray as mpa
from tests.matrix import BOXED, layout, pair, sample, spread
from tests.oracle import agree, calls, check
from tests.versions import require_numpy

TABLE = sample((7, 5))
INDEX = np.random.default_rng(0).integers(-5, 5, (7, 5))
EDGES = np.linspace(-4, 4, 9)

# Each takes the namespace, a table, an index and keywords.
WITH_OUT = {
    "take": lambda xp, x, i, **k: xp.take(x, i, **k),
    "take along 1": lambda xp, x, i, **k: xp.take(x, i[:, 0], 1, mode="wrap", **k),
    "compress": lambda xp, x, i, **k: xp.compress(i[:, 0] > -3, x, 0, **k),
    "argmin": lambda xp, x, i, **k: xp.argmin(x, 1, **k),
    "argmax": lambda xp, x, i, **k: xp.argmax(x, 0, keepdims=True, **k),
}
WITH_LAYOUT = WITH_OUT | {
    "take_along_axis": lambda xp, x, i, **k: xp.take_along_axis(x, i, 1, **k),
    "where": lambda xp, x, i, **k: xp.where(i > 0, x, i, **k),
    "extract": lambda xp, x, i, **k: xp.extract(i > 0, x, **k),
    "argwhere": lambda xp, x, i, **k: xp.argwhere(i, **k),
    "searchsorted": lambda xp, x, i, **k: xp.searchsorted(
        x[:, 0], i, sorter=x[:, 0].argsort(), **k
    ),
    "digitize": lambda xp, x, i, **k: xp.digitize(x, EDGES[::-1], **k),
    "sort": lambda xp, x, i, **k: xp.sort(x, 0, **k),
    "argsort": lambda xp, x, i, **k: xp.argsort(i, kind="stable", **k),
    "isin": lambda xp, x, i, **k: xp.isin(i, i[0], **k),
    "setdiff1d": lambda xp, x, i, **k: xp.setdiff1d(i, i[0], **k),
}
OTHERS = {
    "two indices": lambda x, i: x[i, i[::-1]],
    "a mask and an index": lambda x, i: x[i[:, 0] > 0, [2]],
    "columns": lambda x, i: x[1:, i[0] > 0],
    "assign": lambda x, i: x.__setitem__((slice(1, None), i[0]), x[:-1]),
    "assign by mask": lambda x, i: x.__setitem__(i > 0, x[i > 0] * 2),
    "add.at": lambda x, i: np.add.at(x, (i, i), i),
    "add.at by mask": lambda x, i: np.add.at(x, i > 0, i[i > 0]),
    "put": lambda x, i: np.put(x, i[:, 0] * 7, i[0]),
    "put_along_axis": lambda x, i: np.put_along_axis(x, i, i, 0),
    "putmask": lambda x, i: np.putmask(x, i > 0, i[0]),
    "place": lambda x, i: np.place(x, i > 0, x[0]),
    "copyto": lambda x, i: np.copyto(x, i[0], where=i > 0),
    "flat": lambda x, i: x.flat[i],
    "nonzero": lambda x, i: i.nonzero(),
    "unique": lambda x, i: np.unique(i, True, True, True),
    "unique rows": lambda x, i: np.unique(i // 5, axis=0),
    "lexsort": lambda x, i: np.lexsort((x, i), 0),
}


@pytest.mark.parametrize("kind", BOXED)
@pytest.mark.parametrize("name", WITH_LAYOUT)
def test_operands_out_and_layout(name, kind):
    function, x, i = WITH_LAYOUT[name], spread(TABLE, kind), spread(INDEX, kind)
    expected = function(np, TABLE, INDEX)
    wanted = layout(kind, expected.shape)
    check(function(mpa, x, i), expected)
    result = function(mpa, x, i, layout=wanted)
    assert result.layout is wanted.bind(expected.shape)
    check(result, expected)
    if name in WITH_OUT:
        out = spread(np.zeros_like(expected), kind)
        assert function(mpa, x, i, out=out) is out
        check(out, expected)


@pytest.mark.parametrize("kind", BOXED)
@pytest.mark.parametrize("name", OTHERS)
def test_operands_and_targets(name, kind):
    if name == "assign":
        require_numpy("2.1")  # 2.0.0 reads values that it has just overwritten
    agree(OTHERS[name], pair(TABLE, kind), pair(INDEX, kind))


@pytest.mark.parametrize("kind", BOXED)
def test_one_row_for_all_masked_rows_leaves_the_boxes_in_place(kind):
    x, expected, rows = spread(TABLE, kind), TABLE.copy(), INDEX[:, 0] > 0
    with calls():
        x[rows] = expected[rows] = np.arange(5)
    check(x, expected)


@pytest.mark.parametrize("kind", BOXED)
def test_flattening_an_operand_costs_only_the_move_out_of_its_boxes(kind):
    x, mask = spread(TABLE, kind), spread(INDEX > 0, "rows")
    for function in (lambda x: np.sort(x, None), lambda x: np.extract(mask, x)):
        with mpa.record() as direct:
            result = function(x)
        with mpa.record() as in_two_steps:
            expected = function(x.rebalance())
        assert result.layout == expected.layout
        assert len(direct.events) <= len(in_two_steps.events)
