"""SciPy's matrices, and the comparison of ours with them."""

import numpy as np
import scipy.sparse

from mpiarray import sparse

from ...matrix import uneven_sizes
from ...oracle import RANK, WORLD


def scattered(shape, dtype=float, seed=0):
    """Small whole numbers, so that sums are exact. Some rows are empty."""
    rng = np.random.default_rng([seed, *shape])
    dense = rng.integers(-4, 5, shape) * (rng.random(shape) < 0.3)
    dense[1::5] = 0
    if np.dtype(dtype).kind == "c":
        dense = dense + 1j * dense[::-1, ::-1]
    return scipy.sparse.csr_array(dense.astype(dtype))


def lopsided(plain):
    edges = np.cumsum([0, *uneven_sizes(plain.shape[0])])
    return sparse.csr_array.from_local(plain[edges[RANK] : edges[RANK + 1]])


def laplacian(module, side, ndim=2):
    line = total = module.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    for _ in range(ndim - 1):
        total = module.kronsum(total, line)
    return total


def check_sparse(actual, expected):
    """Block by block without help from the library, and as a whole."""
    assert type(actual) is sparse.csr_array
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    parts = WORLD.allgather((actual.local_rows, actual.local))
    assert [row for rows, _ in parts for row in rows] == list(range(expected.shape[0]))
    assert actual.nnz == sum(block.nnz for _, block in parts)
    for whole in (scipy.sparse.vstack([block for _, block in parts]), actual.to_scipy()):
        np.testing.assert_array_equal(whole.toarray(), expected.toarray(), strict=True)
