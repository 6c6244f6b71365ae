"""Solving and factorising. Each rule takes stacks of matrices."""

import functools
from typing import Any

import numpy as np

from ....array.distarray import DistArray
from ....dispatch.arguments import is_true
from ....numpy.creation.diagonals import eye
from ....ops.linalg import factorisations, solving
from ..errors import no_gradient
from ..steps import RESULT, Step


def _h(a: Any) -> Any:
    return a.conj().mT


def _is_diagonal(square: Any) -> Any:
    with square.mesh:
        return eye(square.shape[-1], dtype=bool, device=square.device)


def _on_triangle(g: Any, is_upper: bool) -> Any:
    """NumPy reads one triangle of a Hermitian matrix, whose elements so count twice."""
    both = (np.triu if is_upper else np.tril)(g + _h(g))
    return np.where(_is_diagonal(g), both / 2, both)


def _over(a: Any, triangle: Any) -> Any:
    """``a @ inv(triangle)``"""
    return _h(np.linalg.solve(_h(triangle), _h(a)))


def _solve(step: Step, a: DistArray, b: DistArray, dtype: Any) -> None:
    def flow(g: Any, a: Any, *x: Any) -> list[Any]:
        by_b: Any = solving.solve(_h(a), g, g.dtype)
        return [-by_b @ _h(*x) if x else None, by_b]

    step.flow_together([a, b], flow, a, *[RESULT] * step.is_active(a))


def _inv(step: Step, a: DistArray) -> None:
    step.flows(a, lambda g, r: -_h(r) @ g @ _h(r), RESULT)


def _slogdet(step: Step, a: DistArray) -> None:
    def flow(g: Any, a: Any, results: Any) -> Any:
        (by_sign, scale), sign = g, results[0]
        if by_sign is not None and a.dtype.kind == "c":
            scale = 1j * (by_sign * sign.conj()).imag + (0 if scale is None else scale)
        return None if scale is None else scale[..., None, None] * _h(np.linalg.inv(a))

    step.flows(a, flow, a, RESULT)


def _cholesky(step: Step, a: DistArray, upper: bool) -> None:
    def flow(g: Any, factor: Any) -> Any:
        g, factor = (_h(g), _h(factor)) if upper else (g, factor)
        inner = np.tril(_h(factor) @ np.tril(g))
        inner = np.where(_is_diagonal(inner), inner.real / 2, inner)
        return _on_triangle(_over(np.linalg.solve(_h(factor), inner), factor), upper)

    step.flows(a, flow, RESULT)


def _over_gaps(skew: Any, gaps: Any) -> Any:
    """Equal values give infinity, where the vectors have no derivative; unless those are unused."""
    return np.where(_is_diagonal(skew) | (skew == 0), 0, skew / gaps)


def _gaps(values: Any) -> Any:
    return values[..., None, :] - values[..., :, None]


def _by_eigenpairs(is_upper: bool, g: Any, results: Any) -> Any:
    (by_values, by_vectors), (values, vectors) = g, results
    left: Any = 0 if by_values is None else vectors * by_values[..., None, :]
    if by_vectors is not None:
        inner = _h(vectors) @ by_vectors
        left = left + vectors @ _over_gaps((inner - _h(inner)) / 2, _gaps(values))
    return _on_triangle(left @ _h(vectors), is_upper)


def _eigen(step: Step, a: DistArray, name: str, **options: Any) -> None:
    flow = functools.partial(_by_eigenpairs, options.get("UPLO", "L").upper() == "U")
    if name == "eigh":
        step.flows(a, flow, RESULT)
    elif name == "eigvalsh":
        step.flows(a, lambda g, a: flow([g[0], None], np.linalg.eigh(a, **options)), a)


def _thin(g: Any, count: int, name: str) -> Any:
    """The adjoint of the first `count` columns. The others are not unique."""
    if g is not None and g.shape[-1] > count and is_true(g[..., count:].any()):
        raise no_gradient(f"the extra vectors of a full {name} have no gradient")
    return None if g is None else g[..., :count]


def _by_singular_triples(g: Any, results: Any) -> Any:
    (by_u, by_s, by_vh), (u, s, vh) = g, results
    count, row, column = s.shape[-1], s[..., None, :], s[..., :, None]
    u, v = u[..., :count], _h(vh)[..., :count]
    by_u, by_v = (
        _thin(by_u, count, "svd"),
        _thin(by_vh if by_vh is None else _h(by_vh), count, "svd"),
    )
    total: Any = 0 if by_s is None else (u * by_s[..., None, :]) @ _h(v)
    if by_u is not None:
        total = total + _by_vectors(by_u, u, row, column) @ _h(v)
    if by_v is not None:
        total = total + u @ _h(_by_vectors(by_v, v, row, column))
    return total


def _by_vectors(g: Any, u: Any, row: Any, column: Any) -> Any:
    """Of one side's singular vectors. Each side takes half of the change in their common phase."""
    inner = _h(u) @ g
    skew = inner - _h(inner)
    turn = _over_gaps(skew, (row - column) * (row + column)) * row
    if u.dtype.kind == "c":
        turn = np.where(_is_diagonal(skew), skew / (4 * row), turn)
    return u @ turn + (g - u @ inner) / row if u.shape[-2] > u.shape[-1] else u @ turn


def _svd(step: Step, a: DistArray, full_matrices: bool, compute_uv: bool, hermitian: bool) -> None:
    def flow(g: Any, results: Any) -> Any:
        found = _by_singular_triples(g, results)
        return _on_triangle(found, False) if hermitian else found

    if compute_uv:
        step.flows(a, flow, RESULT)
    else:
        step.flows(a, lambda g, a: flow([None, g[0], None], np.linalg.svd(a, False)), a)


def _qr(step: Step, a: DistArray, mode: str) -> None:
    def flow(g: Any, results: Any) -> Any:
        (q, r), (by_q, by_r) = results, g
        by_q, by_r = (np.zeros_like(x) if y is None else y for x, y in ((q, by_q), (r, by_r)))
        inner = np.triu(np.triu(by_r) @ _h(r) - _h(q) @ by_q)
        inner = np.where(_is_diagonal(inner), inner.real, inner + _h(inner))
        return _over(by_q + q @ inner, _h(r))

    if a.shape[-2] >= a.shape[-1] and mode == "reduced":
        step.flows(a, flow, RESULT)
    elif a.shape[-2] >= a.shape[-1] and mode == "r":
        step.flows(a, lambda g, a: flow([None, g[0]], np.linalg.qr(a)), a)


RULES: dict[Any, Any] = {
    factorisations.cholesky: _cholesky,
    factorisations.eigen: _eigen,
    factorisations.qr: _qr,
    factorisations.svd: _svd,
    solving.inv: _inv,
    solving.slogdet: _slogdet,
    solving.solve: _solve,
}
