"""What follows from the singular value decomposition."""

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from ...array.distarray import DistArray
from ...dispatch.arguments import scalar_values, without_boxes
from ...layout.layout import Layout
from ...ops.arrays import as_scalar, move_result
from ...ops.linalg.matrices import as_matrices, augmented_layout, matrix_sample, result_layout
from ..composing import composed
from ..creation.conversion import asarray
from ..creation.filled import empty
from ..declaring import implements
from .factorisations import qr, svd
from .norms import matrix_norm
from .solving import identity_like, inv, slogdet

_UNSET: Any = vars(np)["_NoValue"]


@implements(np.linalg.lstsq)
def lstsq(
    a: Any, b: Any, rcond: float | None = None
) -> tuple[DistArray, DistArray, DistArray, DistArray]:
    """The least-squares solution, the squared residuals, the rank and the singular values.

    Collective. A tall sharded `a` goes up the tree of `qr`, with `b` as further columns.
    """
    a, b, rcond = as_matrices(a, b), as_matrices(b, a), scalar_values(rcond)
    ones: Any = (np.ones((1,) * x.ndim, x.dtype) for x in (a, b))
    solution, _, rank, values = np.linalg.lstsq(*ones, rcond=rcond)  # type: ignore[call-overload]
    if len(a) != len(b):
        raise LinAlgError("Incompatible dimensions")
    dtype, (rows, columns) = np.promote_types(solution.dtype, float), a.shape
    sides = b[:, None] if b.ndim == 1 else b
    # A reflector made from a column with a NaN would spoil the columns after it.
    is_finite = np.isfinite(sides).all(0)
    a, sides = _shortened(a.astype(dtype, copy=False), np.where(is_finite, sides, dtype.type(0)))
    sides = np.where(is_finite, sides, np.nan)
    u, s, vh = svd(a, full_matrices=False)
    divisors, is_kept = _divisors(s, _cutoff(rcond, max(rows, columns)))
    projected = _adjoint(u) @ sides
    x = _adjoint(vh) @ (projected * is_kept[:, None] / divisors[:, None])
    found = is_kept.sum(dtype=rank.dtype)
    if rows > columns and found == columns:
        residuals = (abs(sides - u @ projected) ** 2).sum(0)
    else:
        residuals = s[:0]
    x = (x[:, 0] if b.ndim == 1 else x).astype(solution.dtype)
    return x, residuals.astype(values.dtype), found, s.astype(values.dtype)


def _adjoint(a: DistArray) -> DistArray:
    return a.conj().mT


def _cutoff(rcond: float | None, side: int) -> float:
    """LAPACK takes the unit round-off for a value outside (0, 1)."""
    epsilon = float(np.finfo(float).eps)
    return epsilon * side if rcond is None else rcond if 0 < rcond < 1 else epsilon / 2


def _shortened(a: DistArray, b: Any) -> tuple[DistArray, Any]:
    """An equivalent problem with fewer rows: the two parts of R, where QR is `a` beside `b`."""
    rows, columns = a.shape
    width = columns + b.shape[1]
    if (layout := augmented_layout(a, width)) is None:
        return a, b
    both = empty((rows, width), a.dtype, layout=layout, device=a.device)
    both[:, :columns], both[:, columns:] = a, b
    r = asarray(qr(both, "r"), layout=result_layout(a, (width, width)))
    return r[:, :columns], r[:, columns:]


def _divisors(s: Any, rtol: Any) -> tuple[Any, Any]:
    """The singular values with ones in place of those below the cutoff, and which are kept."""
    is_kept = s > rtol * s.max(-1, keepdims=True, initial=0)
    return np.where(is_kept, s, 1), is_kept


def _for_each_matrix(tolerance: Any) -> Any:
    return (tolerance if hasattr(tolerance, "shape") else np.asarray(tolerance))[..., None]


@implements(np.linalg.pinv)
def pinv(
    a: Any,
    rcond: Any = None,
    hermitian: bool = False,
    *,
    rtol: Any = _UNSET,
    layout: Layout | None = None,
) -> DistArray:
    """The pseudo-inverse, in the layout of the transpose of `a`. Collective; see `svd`."""
    a = as_matrices(a, rcond, rtol, layout=layout)
    if rcond is not None and rtol is not _UNSET:
        raise ValueError("`rtol` and `rcond` can't be both set.")
    dtype = np.linalg.pinv(matrix_sample(a.shape, a.dtype), hermitian=hermitian).dtype
    if rcond is None and rtol is None:
        rcond = max(a.shape[-2:]) * np.finfo(a.dtype).eps
    elif rcond is None:
        rcond = 1e-15 if rtol is _UNSET else rtol
    if not a.size:
        return move_result(a.mT.astype(dtype, "C"), None, layout)
    u, s, vh = svd(a, full_matrices=False, hermitian=hermitian)
    divisors, is_kept = _divisors(s, _for_each_matrix(rcond))
    scales = is_kept / divisors
    result = (_adjoint(vh) * scales[..., None, :]) @ _adjoint(u)
    return asarray(result, layout=layout or result_layout(a.mT, result.shape[-2:]))


@composed(np.linalg.matrix_rank)
def matrix_rank(A: Any, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> DistArray:
    """How many singular values exceed the tolerance. Collective; see `svd`."""
    if tol is not None and rtol is not None:
        raise ValueError("`tol` and `rtol` can't be both set.")
    if A.ndim < 2:
        return (A != 0).any().sum()
    s = svd(A, compute_uv=False, hermitian=hermitian)
    if tol is None:
        rtol = max(A.shape[-2:]) * np.finfo(s.dtype).eps if rtol is None else rtol
        tol = s.max(-1, keepdims=True, initial=0) * _for_each_matrix(rtol)
    else:
        tol = _for_each_matrix(tol)
    return (s > tol).sum(-1)


@composed(np.linalg.cond)
def cond(x: Any, p: Any = None) -> DistArray:
    """The condition number. Collective; by `svd` if `p` is None, 2 or -2, else by `inv`."""
    dtype = np.linalg.cond(matrix_sample(x.shape, x.dtype), p).dtype
    x = without_boxes(x)
    with np.errstate(all="ignore"):
        if p in (None, 2, -2):
            s = svd(x, compute_uv=False)
            ratio = s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
        else:
            ratio = matrix_norm(x, ord=p) * _norm_of_inverse(x, p)
    is_singular = np.isnan(ratio) & ~np.isnan(x).any((-2, -1))
    result: Any = np.where(is_singular, np.inf, ratio)
    return as_scalar(result.astype(dtype))


def _norm_of_inverse(x: DistArray, order: Any) -> Any:
    """NaN for each singular matrix."""
    x = x.astype(np.promote_types(x.dtype, float), copy=False)
    try:
        return matrix_norm(inv(x), ord=order)
    except LinAlgError:
        is_singular = slogdet(x).sign == 0
    inverses = inv(np.where(is_singular[..., None, None], identity_like(x), x))
    return np.where(is_singular, np.nan, matrix_norm(inverses, ord=order))
