import io

import numpy as np
import pytest

import mpiarray as mpa
from tests.matrix import BOXED, CORE, sample, spread
from tests.oracle import RANK, SIZE, total_bytes


def shown(*values):
    mpa.show(*values, file=(text := io.StringIO()))
    return text.getvalue()


@pytest.mark.parametrize("shape", [(), (0, 3), (9, 4), (2000,), (7, 2, 90)], ids=str)
@pytest.mark.parametrize("kind", CORE + BOXED)
def test_it_prints_once_what_numpy_would(kind, shape):
    a = sample(shape)
    assert shown("a =", spread(a, kind), 1) == ("" if RANK else f"a = {a} 1\n")


@pytest.mark.parametrize("edge", [1, 5])
def test_only_the_corners_move(edge):
    a = sample((300, 200))
    a[150, 100] = 1e30  # it would change the format, were it looked at
    x = spread(a, "grid")
    with np.printoptions(edgeitems=edge), mpa.record() as log:
        assert shown(x) == ("" if RANK else f"{a}\n")
    assert total_bytes(log) <= (2 * edge) ** 2 * a.itemsize


def test_without_values_and_without_arrays():
    x = mpa.ones(5, device="meta")
    assert shown(x) + shown("text") == ("" if RANK else f"{x!r}\ntext\n")


def test_the_first_rank_of_the_divided_arrays_prints():
    x = mpa.arange(3, layout=mpa.Layout(mpa.Mesh(ranks=[SIZE - 1]), [mpa.Shard(0)]))
    assert shown(mpa.arange(4).sum(), x) == ("6 [0 1 2]\n" if RANK == SIZE - 1 else "")


@pytest.mark.parametrize("option", ["sep", "separator"])
def test_a_bad_option_raises_on_every_rank(option):
    with pytest.raises(TypeError, match=option):
        mpa.show(mpa.arange(4), **{option: 1})
