from functools import partial

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray._src.rules import matrices
from tests.matrix import ALL, CORE, pair, sample
from tests.oracle import SIZE, agree, calls
from tests.versions import has_numpy

VECTOR_ORDERS = [None, 0, 1, 2, 3, 0.5, -1, np.inf, -np.inf]
MATRIX_ORDERS = [None, "fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf]


def same_norm(arrays, *args, fails=False, **options):
    agree(lambda x: np.linalg.norm(x, *args, **options), arrays, rounding=True, fails=fails)


@pytest.mark.parametrize("first", ALL)
def test_vdot_between_layouts(first):
    left = pair(sample((6, 4), complex), first)
    for second in [*CORE, "numpy"]:
        for shape in [(6, 4), (2, 3, 4), (24,)]:
            agree(np.vdot, left, pair(sample(shape, seed=1), second), rounding=True)


@pytest.mark.parametrize("kind", ["rows", "half", "owner"])
def test_vdot_of_other_dtypes_and_sizes(kind):
    for dtype in ("?", "i1", "f4"):
        for shapes in [(9, 9), (0, 0), ((), ()), ((), (1, 1))]:
            agree(np.vdot, *(pair(sample(shape, dtype), kind) for shape in shapes), rounding=True)
    agree(np.vdot, pair(sample(3), kind), pair(sample(4), kind), fails=True)


@pytest.mark.parametrize("kind", ALL)
def test_norms(kind):
    vector, matrix = pair(sample(7, complex), kind), pair(sample((9, 4), seed=3), kind)
    for order in VECTOR_ORDERS:
        same_norm(vector, order)
        same_norm(matrix, order, axis=0, keepdims=True)
    for order in MATRIX_ORDERS:
        same_norm(matrix, order)
        same_norm(matrix, order, (1, 0), True)
        same_norm(pair(sample((5, 2, 3), complex), kind), order, (0, 2))


@pytest.mark.parametrize("kind", ["uneven", "grid"])
def test_vector_and_matrix_norms(kind):
    x = pair(sample((5, 2, 3), complex), kind)
    for order, axis in [(2, None), (1, (2, 0)), (2, (0, 1)), (np.inf, 1), (3, ())]:
        options = {"ord": order, "axis": axis, "keepdims": order == 1}
        agree(partial(np.linalg.vector_norm, **options), x, rounding=True)
    agree(partial(np.linalg.vector_norm, ord="fro"), x, fails=True)
    for order in ("fro", "nuc", -1):
        agree(partial(np.linalg.matrix_norm, ord=order), x, rounding=True)


def test_norm_dtypes_empty_arrays_and_errors():
    for dtype in ("?", "i2", "f4", "c8"):
        for order in (None, 1, 2):
            same_norm(pair(sample((5, 2), dtype), "uneven"), order)
    same_norm(pair(sample((2, 3, 4)), "grid"), keepdims=True)
    same_norm(pair(sample(()), "rows"))
    same_norm(pair(sample(5, "f2"), "rows"))
    for order in (None, 1, 2, np.inf, -np.inf) if has_numpy("2.3") else (None, -np.inf):
        same_norm(pair(np.zeros(0), "rows"), order, fails=order == -np.inf)
        same_norm(pair(np.zeros((0, 2)), "rows"), order, fails=order == -np.inf)
    for args in [("fro", 0), (3,), (None, 2), (None, (0, 0)), (None, "a"), ("x",)]:
        same_norm(pair(sample((3, 3)), "rows"), *args, fails=True)


@pytest.mark.parametrize("special", [np.inf, np.nan, complex(np.inf, 0), 1e200 + 1e200j])
def test_norms_of_extreme_values(special):
    a = sample((2, 5, 2), type(special))
    a[0, 0, 0] = special
    same_norm(pair(a, "columns"))
    if not np.isfinite(special):
        same_norm(pair(a, "grid"), 2, (1, 2), fails=np.isnan(special))
        same_norm(pair(a[0], "rows"), "nuc", fails=np.isnan(special))


def test_vdot_in_chunks_and_in_half_precision():
    agree(lambda x: np.vdot(x[1:, 1:], x[:-1, :-1]), pair(sample((700, 400)), "rows"))
    halves = [pair(np.array(v, np.float16), "rows") for v in ([6e4, 6e4, -6e4, -6e4], [1] * 4)]
    agree(np.vdot, *halves)


def test_norm_is_one_reduction():
    x = mpa.ones((9, 9))
    with calls("Allreduce"):
        assert mpa.linalg.norm(x) == 9


def test_spectral_norm_moves_only_triangles(monkeypatch):
    x = mpa.ones((100 * SIZE, 3))
    with mpa.record() as log:
        assert float(mpa.linalg.norm(x, 2)) == pytest.approx(np.sqrt(x.size))
    assert log.bytes_sent <= 2 * 3 * 3 * 8 + SIZE
    monkeypatch.setattr(matrices, "MAX_SIDE", 2)
    with pytest.raises(ValueError, match="one side is at most 2"):
        mpa.linalg.norm(x, 2)
