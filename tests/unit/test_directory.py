import numpy as np
import pytest

from mpiarray._src.devices import HOST
from mpiarray._src.layout.split import Split
from mpiarray._src.primitives.route import Directory

SIZES = [[9], [5, 5], [4] * 300, [5] * 7 + [4] * 293, [1, 0, 6, 6, 5, 5, 0, 2], [*range(20)]]


@pytest.mark.parametrize("sizes", SIZES, ids=lambda sizes: str(sizes[:8]))
@pytest.mark.parametrize("step", [1, -1, 3])
def test_each_index_is_grouped_with_its_holder(sizes, step):
    split = Split.of_sizes((0,), sizes).sliced(range(sum(sizes))[::step])
    holders = np.repeat(range(len(sizes)), sizes)[::step]
    indices = np.random.default_rng(0).permutation(len(holders))
    ranks = Directory(split, split.occupied, len(sizes), HOST).ranks_of(indices)
    assert ranks.tolist() == holders[indices].tolist()
    order, counts = HOST.grouped(ranks, len(sizes))
    assert order.tolist() == np.argsort(holders[indices], kind="stable").tolist()
    assert counts == np.bincount(holders, minlength=len(sizes)).tolist()
