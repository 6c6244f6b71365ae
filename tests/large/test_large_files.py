"""A file whose offsets and blocks do not fit in 32 bits."""

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray import Layout, Mesh, Shard

from ..ranks.conftest import folder  # noqa: F401

pytestmark = [pytest.mark.mpi(min_size=2), pytest.mark.host_only]

ROWS, COLUMNS = 2**16 + 3, 2**16 + 2


def test_a_file_over_4_gib(folder):  # noqa: F811
    row, column = ((np.arange(n) % p).astype(np.uint8) for n, p in ((COLUMNS, 251), (ROWS, 241)))
    x = mpa.add(column[:, None], row, layout=Layout(Mesh(), [Shard(0)]))
    mpa.save(folder / "a.npy", x)
    del x
    mapped = np.load(folder / "a.npy", mmap_mode="r")
    assert mapped.nbytes > 2**32
    for index in (0, ROWS // 2, ROWS // 2 + 1, -1):
        assert (mapped[index] == column[index] + row).all()
    y = mpa.load(folder / "a.npy", layout=Layout(Mesh(), [Shard(1)]))
    own = row[y.local_slices[1]]
    assert all((line == first + own).all() for line, first in zip(y.local, column, strict=True))
