"""Box layouts as geometry, on virtual meshes."""

import itertools
import re
from xml.etree import ElementTree

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray import Box, Layout, Mesh, Owner, Replicate, Shard
from mpiarray._src.layout.boxes.hyperslab import ONCE, UNCUT, Hyperslab, Picks, common, overlaps

from ..matrix import random_boxes
from ..oracle import slices_of

MESH = Mesh.virtual(4, rank_names=["a", "b", "c", "d"])
PINWHEEL = [
    Box((0, 0), (2, 4), 0),
    Box((0, 4), (4, 2), 1),
    Box((2, 0), (4, 4), 2),
    Box((4, 4), (2, 2), 3),
]


def boxes_of(layout, shape):
    return mpa.empty(shape, layout=layout).boxes


def test_a_layout_is_a_value_whatever_the_order_or_the_names():
    named = [Box(list(b.offset), np.array(b.shape), "abcd"[b.rank]) for b in PINWHEEL[::-1]]
    layout = Layout.from_boxes(MESH, named)
    assert layout is Layout.from_boxes(MESH, PINWHEEL) is layout.bind((6, 6))
    assert (layout.shape, layout.placements, boxes_of(layout, (6, 6))) == ((6, 6), None, PINWHEEL)
    assert len({Layout.block_cyclic(MESH, 2), Layout.block_cyclic(MESH, (2,)), layout}) == 2
    assert Layout.from_chunks(MESH, 0, "ab") == Layout.from_chunks(MESH, 0, [0, 1])
    assert Layout.from_chunks(MESH, 0, [0]) != Layout(MESH, [Replicate()])


@pytest.mark.parametrize(
    ("boxes", "message", "named"),
    [
        ([], "the list is empty", []),
        ([Box((0, 0), (2,), 0)], "different lengths", [0]),
        ([Box((0,), (2,), 0), Box((-1,), (1,), 0)], "negative offset", [1]),
        ([Box((0, 0), (2, 0), 0)], "extent below 1", [0]),
        ([Box((0, 0), (2, 2), 0), Box((2,), (2,), 1)], "mix dimensions", [0, 1]),
        ([*PINWHEEL, Box((3, 4), (1, 1), 0)], r"overlap at index \(3, 4\)", [1, 4]),
        ([*PINWHEEL, PINWHEEL[3]], "overlap", [3, 4]),
        (PINWHEEL[:3], r"gap at index \(4, 4\)", [1, 2]),
        ([Box((1,), (2,), 0)], r"gap at index \(0,\)", [0]),
        ([Box((0,), (2,), 4)], "unknown rank 4", [0]),
        ([Box((0,), (2,), -1)], "unknown rank -1", [0]),
        ([Box((0,), (2,), "e")], "unknown rank 'e'", [0]),
        ([Box((0,), (10**30,), 0)], "past the edge", [0]),
    ],
)
def test_bad_boxes_are_named(boxes, message, named):
    with pytest.raises(ValueError, match=message) as caught:
        Layout.from_boxes(MESH, boxes)
    assert [i for i, box in enumerate(boxes) if str(box) in str(caught.value)] == named


def test_boxes_must_fit_the_array():
    layout = Layout.from_boxes(MESH, PINWHEEL)
    with pytest.raises(
        ValueError, match=r"past the edge .*\(5, 6\): " + re.escape(f"{PINWHEEL[2]}")
    ):
        layout.bind((5, 6))
    with pytest.raises(ValueError, match=r"gap at index \(0, 6\)"):
        layout.bind((6, 7))
    assert layout.bind((6, 6, 3)).shape == (6, 6, 3)
    chunks = mpa.empty((6, 4), layout=Layout.from_chunks(MESH, 0, [1, 0]))
    assert [box.shape for box in boxes_of(chunks.layout, 6)] == [(3,), (3,)]
    with pytest.raises(ValueError, match="does not fit"):
        chunks[:, :0].layout.bind((6, 4))


def test_the_check_agrees_with_counting():
    rng = np.random.default_rng(0)
    for _ in range(300):
        shape = tuple(rng.integers(1, 6, rng.integers(1, 4)).tolist())
        boxes = random_boxes(rng, shape, 4)
        for _ in range(rng.integers(3)):
            box = boxes.pop(rng.integers(len(boxes)))
            nudged = np.maximum(box.offset + rng.integers(-1, 2, len(shape)), 0)
            boxes.append(Box(tuple(nudged.tolist()), box.shape, 0))
        counts = np.zeros(np.max([np.add(box.offset, box.shape) for box in boxes], axis=0))
        for box in boxes:
            counts[slices_of(box)] += 1
        if (counts == 1).all():
            assert Layout.from_boxes(MESH, boxes).shape == counts.shape
            continue
        first = tuple(np.argwhere(counts != 1)[0].tolist())
        fault = "overlap" if counts[first] else "gap"
        with pytest.raises(ValueError, match=re.escape(f"{fault} at index {first}")):
            Layout.from_boxes(MESH, boxes)


def test_chunks_round_up_and_may_run_out():
    layout = Layout.from_chunks(MESH, -1, [0, 0, 3, 1])
    assert boxes_of(layout, (2, 5)) == [
        Box((0, 0), (2, 2), 0),
        Box((0, 2), (2, 2), 0),
        Box((0, 4), (2, 1), 3),
    ]


def test_bad_recipes():
    for ranks, message in ([], "empty"), ([4], "unknown rank 4"):
        with pytest.raises(ValueError, match=message):
            Layout.from_chunks(MESH, 0, ranks)
    for block in (2,), (2, 0), (2, None), ():
        with pytest.raises(ValueError, match="positive block length"):
            Layout.block_cyclic(Mesh.virtual((2, 2)), block)
    with pytest.raises(ValueError, match="at least 2 axes"):
        Layout.block_cyclic(MESH, (None, 2)).bind(5)
    with pytest.raises(np.exceptions.AxisError):
        Layout.from_chunks(MESH, 1, [0]).bind(5)


def test_block_cyclic_lists_no_box_until_asked():
    mesh = Mesh.virtual((64, 64), rank=65)
    x = mpa.empty((10**9, 10**9), layout=Layout.block_cyclic(mesh, (1, 1)))
    assert x[5:].T.local.shape == (10**9 // 64, 10**9 // 64 - 1)
    assert x[1::3, :: 10**8].shape == (333_333_333, 10)
    for box in boxes_of(Layout.block_cyclic(Mesh.virtual((2, 3)), (2, 4)), (9, 30)):
        assert box.rank == box.offset[0] // 2 % 2 * 3 + box.offset[1] // 4 % 3


def test_hyperslabs_agree_with_sets():
    length = 23
    hyperslabs = [
        Hyperslab(0, 1, UNCUT, length),
        *(Hyperslab(a, n, ONCE, length) for a, n in [(3, 0), (4, 13)]),
    ]
    hyperslabs += [
        Hyperslab(a, n, p, length) for n, p in [(1, 3), (2, 6), (4, 4), (5, 30)] for a in range(p)
    ]
    for own, other in itertools.product(hyperslabs, hyperslabs):
        mine = [i for start, stop in own.runs() for i in range(start, stop)]
        assert mine == [own.at(i) for i in range(own.size)] == [*filter(own.holds, range(length))]
        both, (hull, size, key) = [*filter(other.holds, mine)], common(own, other)
        assert np.array(mine)[key.positions() if type(key) is Picks else key].tolist() == both
        assert (size, hull) == (len(both), (both[0], both[-1] + 1) if both else (0, 0))
        assert overlaps(own, Hyperslab(*np.array(other[:2])[:, None], *other[2:])).tolist() == [
            size
        ]


def test_the_diagram_of_a_small_layout():
    assert Layout.from_boxes(MESH, PINWHEEL).diagram().splitlines() == [
        "(6, 6) as 4 boxes on Mesh.virtual((4,), names=('x',))",
        r"axis 0 \ 1   0:4   4:6",
        "           +-----+-----+",
        "       0:2 |  a  |  b  |",
        "           +-----+-----+",
        "       2:4 |  c  |  b  |",
        "           +-----+-----+",
        "       4:6 |  c  |  d  |",
        "           +-----+-----+",
    ]
    square = Mesh.virtual((2, 2))
    assert "| 0,1 | 2,3 |" in Layout(square, [Shard(0), Replicate()]).diagram(8)
    assert "| 3 |" in Layout(square, [Owner(1), Owner(1)]).diagram(())
    assert "0:0" in Layout(square, [Shard(0), Shard(1)]).diagram((0, 3))
    with pytest.raises(ValueError, match="not bound"):
        Layout(MESH, [Shard(0)]).diagram()
    assert Layout(MESH, [Shard(0)])._repr_html_() is None


@pytest.mark.parametrize(
    ("layout", "last"),
    [
        (Layout(Mesh.virtual(4096), [Shard(1)]), " 4095 |"),
        (Layout(Mesh.virtual((64, 64)), [Shard(0), Shard(2)]), " 4095 |"),
        (Layout(Mesh.virtual((16,) * 3), [Shard(0), Shard(1), Shard(2)]), " 4080..4095 (16) |"),
        (Layout.block_cyclic(Mesh.virtual((64, 64)), (1, 2)), " 4095 |"),
    ],
)
def test_diagrams_stay_readable_at_4096_ranks(layout, last):
    bound = layout.bind((8192,) * 3)
    lines = [" ".join(line.split()) for line in bound.diagram().splitlines()]
    assert len(lines) < 20 and max(map(len, bound.diagram().splitlines())) <= 160
    assert lines[-2].endswith(last)
    assert 7 <= len(ElementTree.fromstring(bound._repr_html_()).findall(".//rect")) <= 49


def test_names_stay_text():
    mesh = Mesh.virtual(2, names=["<b>"], rank_names=["<script>", "a&\n"])
    layout = Layout(mesh, [Shard(0)]).bind(4)
    picture = ElementTree.fromstring(layout._repr_html_())
    assert {element.tag for element in picture.iter()} == {
        "div",
        "code",
        "br",
        "svg",
        "rect",
        "text",
    }
    assert {"<script>", r"a&\n"} <= {element.text for element in picture.iter()}
    assert len(layout.diagram().splitlines()) == 5
