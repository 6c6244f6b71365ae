import itertools

import numpy as np
import pytest

from mpiarray import Layout, Owner, Partial, Replicate, Shard
from mpiarray._src.layout.grid import Grid
from mpiarray._src.layout.layout import layout_of, tiling_for
from mpiarray._src.layout.split import Split, indices_within
from mpiarray._src.rules.default import default_tiling

LINE, SQUARE = Grid((3,)), Grid((2, 2))


def regions(layout, shape):
    tiling = tiling_for(layout, shape)
    return [tiling.regions(rank) for rank in range(layout.mesh.size)]


def spans(layout, length):
    return [region[0] for (region,) in regions(layout, (length,))]


@pytest.mark.parametrize("length", [0, 2, 3, 10])
def test_even_blocks_are_those_of_array_split(length):
    blocks = [list(range(*span)) for span in spans(Layout(LINE, [Shard(0)]), length)]
    assert blocks == [part.tolist() for part in np.array_split(np.arange(length), 3)]


def test_uneven_and_nested_blocks():
    assert spans(Layout(LINE, [Shard(0, (5, 0, 2))]), 7) == [(0, 5), (5, 5), (5, 7)]
    assert spans(Layout(SQUARE, [Shard(0), Shard(0)]), 10) == [(0, 3), (3, 5), (5, 8), (8, 10)]
    assert spans(Layout.from_axes(SQUARE, [("y", "x")]), 10) == [(0, 3), (5, 8), (3, 5), (8, 10)]
    assert spans(Layout(SQUARE, [Shard(0), Shard(0, (1, 3))]), 8) == [
        (0, 1),
        (1, 4),
        (4, 5),
        (5, 8),
    ]


def test_owner_and_replicas():
    whole = (((0, 4),),)
    assert regions(Layout(SQUARE, [Owner(1), Replicate()]), (4,)) == [(), (), whole, whole]


def test_layouts_are_values():
    rows = Layout(SQUARE, [Shard(0), Replicate()])
    assert rows == Layout.from_axes(SQUARE, ("x", None)) == Layout.from_axes(SQUARE, (0, None))
    assert len({rows, Layout(SQUARE, (Shard(np.int8(0)), Replicate()))}) == 1
    assert rows != Layout(Grid((2, 2)), [Shard(0), Replicate()])
    assert rows != rows.bind((4, 4))
    assert rows.bind((4, 4)) is Layout(SQUARE, [Shard(-2, [2, 2]), Replicate()]).bind((4, 4))
    with pytest.raises(AttributeError):
        rows.placements = ()


def test_a_bound_layout_fits_shapes_that_agree_on_the_sharded_axes():
    bound = Layout(LINE, [Shard(0, (5, 0, 2))]).bind((7, 4))
    assert bound.bind((7, 9, 2)).placements == bound.bind(7).placements == (Shard(0, (5, 0, 2)),)
    for shape in [(8, 4), ()]:
        with pytest.raises(ValueError, match="must have length 7"):
            bound.bind(shape)


def test_placements_rebuild_the_layout_or_are_none():
    for placements in [
        (Shard(1), Shard(0, (1, 7))),
        (Shard(0), Shard(0, (1, 3))),
        (Shard(0, (2, 6)), Shard(0)),
        (Partial("max"), Owner(1)),
    ]:
        assert Layout(SQUARE, placements).bind((8, 5)).placements == placements
    inside_out = Layout.from_axes(SQUARE, [("y", "x")])
    assert inside_out.placements is inside_out.bind(8).placements is None
    nested = tiling_for(Layout(SQUARE, [Shard(0), Shard(0)]), (8,))
    for indices in (range(7, -1, -1), range(3, 8)):
        assert layout_of(nested.with_split(0, nested.splits[0].sliced(indices))).placements is None


def test_slicing_a_split_keeps_each_element_where_it_is():
    bounds = [None, *range(-10, 11, 3)]
    for sizes, descending in [((3, 0, 4, 2), False), ((0, 8, 1), True)]:
        split = Split.of_sizes((0,), sizes, descending)
        for key in itertools.starmap(slice, itertools.product(bounds, bounds, [1, 2, -1, -4])):
            indices = range(9)[key]
            for position in range(len(sizes)):
                before, after = split.span(position), split.sliced(indices).span(position)
                held = [index for index in indices if before[0] <= index < before[1]]
                assert list(indices[slice(*after)]) == list(indices_within(indices, before)) == held


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((9, 9), (0, 1)),
        ((25, 100), (0, 1)),
        ((24, 100), (1, 0)),
        ((3, 64, 64), (1, 2)),
        ((5,), (0, 0)),
    ],
)
def test_the_default_layout_ignores_the_rank_count(shape, axes):
    for grid in (Grid((1, 1)), SQUARE, Grid((64, 64))):
        assert layout_of(default_tiling(grid, shape)).placements == tuple(map(Shard, axes))


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: Layout(SQUARE, [Shard(0)]), ValueError, "one placement for each axis"),
        (lambda: Layout(LINE, Shard(0)), TypeError, "must be a list"),
        (lambda: Layout(LINE, [Replicate]), TypeError, "is no Shard"),
        (lambda: Layout(None, []), TypeError, "needs a Mesh"),
        (lambda: Layout(LINE, [Owner(3)]), ValueError, "out of range for mesh axis 'x'"),
        (lambda: Layout(LINE, [Shard(0, (1, 2))]), ValueError, "one size for each coordinate"),
        (lambda: Layout(SQUARE, [Partial(), Partial("max")]), ValueError, "same operation"),
        (lambda: Shard(0, (1, -1)), ValueError, "negative"),
        (lambda: Shard("x"), TypeError, "integer"),
        (lambda: Partial("mean"), ValueError, "one of"),
        (lambda: Layout(LINE, [Shard(2)]).bind((3, 3)), np.exceptions.AxisError, "axis 2"),
        (lambda: Layout(LINE, [Shard(0, (1, 2, 3))]).bind(7), ValueError, "add up to 6.*length 7"),
        (lambda: Layout(SQUARE, [Shard(0), Shard(0, (1, 3))]).bind(7), ValueError, r"\(4, 3\)"),
        (lambda: Layout.from_axes(SQUARE, ("x", "x")), ValueError, "only one array axis"),
        (lambda: Layout.from_axes(SQUARE, ("z",)), ValueError, "no axis 'z'"),
        (lambda: Layout.from_axes(SQUARE, "xy"), TypeError, "one entry per array axis"),
        (lambda: Layout.from_axes(SQUARE, ("x", None)).bind(4), ValueError, "given 2 axes"),
    ],
)
def test_bad_input(build, error, message):
    with pytest.raises(error, match=message):
        build()
