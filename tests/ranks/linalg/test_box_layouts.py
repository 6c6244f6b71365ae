"""Products and factorisations with box layouts as operands, as `out=` and as `layout=`."""

from functools import partial

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray import linalg as la
from tests.matrix import BOXED, layout, pair, spread
from tests.oracle import agree, calls, check

from .test_factorisations import assert_close, definite, noise

SQUARE = definite((6, 6))

TAKE_LAYOUT = {
    "cholesky": la.cholesky,
    "inv": la.inv,
    "solve": lambda a, **options: la.solve(a, SQUARE.T, **options),
    "solve_for": partial(la.solve, SQUARE),
    "pinv": la.pinv,
    "svdvals": la.svdvals,
    "eigvalsh": la.eigvalsh,
    "eigvals": la.eigvals,
    "identity": partial(la.matrix_power, n=0),
    "cube": partial(la.matrix_power, n=3),
    "norm": partial(la.norm, axis=1),
    "matmul": lambda a, **options: la.matmul(a, a, **options),
    "vecdot": lambda a, **options: mpa.vecdot(a, a, keepdims=True, **options),
    "inner": lambda a, **options: mpa.inner(a, SQUARE, **options),
    "outer": lambda a, **options: mpa.outer(a, a, **options),
    "kron": lambda a, **options: mpa.kron(a, a, **options),
    "einsum": lambda a, **options: mpa.einsum("ii,ij,jk", a, a, a, **options),
    "multi_dot": lambda a, **options: la.multi_dot([a, a, a], **options),
}
OTHERS = {
    "qr": la.qr,
    "svd": la.svd,
    "eigh": la.eigh,
    "slogdet": la.slogdet,
    "lstsq": lambda a: la.lstsq(a, SQUARE[0] + 1)[0],
    "cond": partial(la.cond, p=1),
    "matrix_rank": la.matrix_rank,
    "spectral_norm": partial(la.norm, ord=2),
    "vdot": partial(mpa.vdot, SQUARE),
}


@pytest.mark.parametrize("kind", BOXED)
@pytest.mark.parametrize("name", [*TAKE_LAYOUT, *OTHERS])
def test_an_operand_counts_as_in_the_default_layout(name, kind):
    function, x = (TAKE_LAYOUT | OTHERS)[name], spread(SQUARE, kind)
    results = function(x), function(x.rebalance())
    assert_close(results[0], function(SQUARE))
    for found, usual in zip(*(r if isinstance(r, tuple) else (r,) for r in results), strict=True):
        assert found.layout == usual.layout


@pytest.mark.parametrize("kind", BOXED)
@pytest.mark.parametrize("name", TAKE_LAYOUT)
def test_a_result_goes_to_the_layout_asked_for(name, kind):
    expected = TAKE_LAYOUT[name](SQUARE)
    asked = layout(kind, expected.shape)
    for operand in (SQUARE, spread(SQUARE, "rows")):
        result = TAKE_LAYOUT[name](operand, layout=asked)
        assert result.layout == mpa.empty(expected.shape, layout=asked).layout
        assert_close(result, expected)


@pytest.mark.parametrize("kind", BOXED)
def test_a_result_goes_to_out(kind):
    a, out = pair(np.round(noise((6, 6))), kind), pair(SQUARE, kind)
    for function in (
        lambda a, out: np.dot(a, a, out),
        lambda a, out: np.outer(a[0], a[1], out),
        lambda a, out: np.einsum("ij,kj,kl", a, a, a, out=out),
        lambda a, out: np.linalg.multi_dot([a, a.T, a], out=out),
        lambda a, out: np.matmul(out, a, out=out),
    ):
        assert agree(function, a, out) is out[1]


def test_a_repeated_operand_is_converted_once():
    x = spread(SQUARE, "cyclic")
    for function in (
        lambda a: a @ a,
        lambda a: np.einsum("ij,jk,kl", a, a, a),
        lambda a: la.multi_dot([a, a, a]),
        lambda a: la.matrix_power(a, 3),
        lambda a: la.solve(a, a),
        lambda a: np.dot(a, a),
    ):
        with mpa.record() as log:
            function(x.rebalance())
        with calls(*(event.routine for event in log.events)):
            function(x)


def test_einsum_without_a_sum_is_a_view():
    a, x = pair(SQUARE, "boxes")
    with calls():
        for array in (a, x):
            np.einsum("ji", array)[0] = 7
    check(x, a)
