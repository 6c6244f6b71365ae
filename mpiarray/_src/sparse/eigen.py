"""A few eigenvalues or singular values."""

import functools
import math
from operator import index as operator_index
from typing import Any

import numpy as np
from scipy.sparse.linalg import ArpackNoConvergence

from ..numpy.random.generator import Generator, default_rng
from .lanczos import ORDERS, Lanczos
from .operators import LinearOperator, Product, operator_beside, square
from .solvers import cg, gmres
from .vectors import Space, norm


def eigsh(
    A: Any,
    k: int = 6,
    M: Any = None,
    sigma: float | None = None,
    which: str = "LM",
    v0: Any = None,
    ncv: int | None = None,
    maxiter: int | None = None,
    tol: float = 0,
    return_eigenvectors: bool = True,
    Minv: Any = None,
    OPinv: Any = None,
    mode: str = "normal",
    rng: Any = None,
) -> Any:
    """`k` ascending eigenvalues of a Hermitian matrix, and their vectors as columns.

    `which` is "LM" or "SM" for the largest or smallest magnitudes, "LA" or "SA" for the largest or
    smallest values, or "BE" for both ends. With `sigma` it is about ``1 / (value - sigma)``. With a
    positive definite `M`, the problem is ``A @ x == value * M @ x``. `Minv` applies the inverse
    of `M`, and `OPinv` that of ``A - sigma * M``; by default that takes a `cg` or a `gmres`.

    It keeps `ncv` vectors, and raises `ArpackNoConvergence` after `maxiter` restarts. Without `v0`
    or `rng`, the start is the same in every run. Collective.
    """
    A = square(operator_beside(A, M, v0))
    M, Minv, OPinv = (x if x is None else square(operator_beside(x, A)) for x in (M, Minv, OPinv))
    if mode != "normal":
        raise ValueError(f"only the mode 'normal' is supported, not {mode!r}")
    if (OPinv is not None and sigma is None) or (
        Minv is not None and (M is None or sigma is not None)
    ):
        raise ValueError("OPinv needs sigma; Minv needs M, and no sigma")
    space = Space(A if M is None else A + M, v0)
    if sigma is None:
        operator = A if M is None else _inverse(M, Minv, space) @ A
    else:
        shifted = A - float(sigma) * (M or LinearOperator(A.shape, lambda x: x, dtype=A.dtype))
        operator = (
            _inverse(shifted, OPinv, space) if M is None else _inverse(shifted, OPinv, space) @ M
        )
    values, vectors = _eigenpairs(
        space, operator, M and space.applying(M), k, which, v0, ncv, maxiter, _checked(tol), rng
    )
    values = values if sigma is None else sigma + 1 / values
    order = np.argsort(values)
    found = _values(space, values[order]), space.result(vectors[order].T.copy())
    if len(values) < k:
        raise ArpackNoConvergence(f"only {len(values)} of {k} eigenvalues have converged", *found)
    return found if return_eigenvectors else found[0]


def _values(space: Space, values: Any) -> Any:
    return space.result(space.small(values.astype(np.finfo(space.dtype).dtype)))


def _eigenpairs(
    space: Space,
    operator: LinearOperator,
    weigh: Product | None,
    k: int,
    which: str,
    v0: Any,
    ncv: int | None,
    maxiter: int | None,
    tol: float,
    rng: Any,
) -> tuple[Any, Any]:
    """Those that have converged, with the vectors as rows."""
    n = space.length
    if not isinstance(k, int | np.integer) or not 0 < k < n:
        raise ValueError(f"k must be an integer between 1 and {n - 1}, not {k!r}")
    if which not in ORDERS:
        raise ValueError(f"which must be one of {', '.join(ORDERS)}, not {which!r}")
    if ncv is not None and operator_index(ncv) <= k:
        raise ValueError(f"ncv must exceed k, which is {k}, but is {ncv}")
    if maxiter is not None and operator_index(maxiter) < 1:
        raise ValueError(f"maxiter must be positive, not {maxiter}")
    size = min(max(2 * k + 1, 20) if ncv is None else max(ncv, k + 3), n)
    start = None if v0 is None else space.vector(v0, "v0")
    lanczos = Lanczos(space, space.applying(operator), weigh, size, start, _generator(rng))
    return lanczos.solve(k, which, tol, maxiter or 10 * n)


def _checked(tol: float) -> float:
    if not 0 <= tol < math.inf:
        raise ValueError(f"tol must be finite and not negative, not {tol}")
    return tol


def _generator(rng: Any) -> Generator:
    if isinstance(rng, Generator) or not hasattr(rng, "random"):
        return default_rng(0 if rng is None else rng)
    return default_rng(int(rng.random() * 2**53))


def _inverse(operator: LinearOperator, given: Any, space: Space) -> LinearOperator:
    """Each solution is refined until its true residual stops shrinking."""
    apply, rtol = space.applying(operator), space.epsilon**0.6
    solvers = cg, functools.partial(gmres, restart=100, maxiter=10)

    @np.errstate(all="ignore")
    def solve(b: Any) -> Any:
        x, r, start = space.zeros(), (b := space.vector(b, "b")), norm(b)
        size = start
        for solver in solvers:
            while size > 4 * space.epsilon * start:
                step, info = solver(operator, space.shown(r), rtol=rtol)
                better = x + space.vector(step, "x")
                rest = b - apply(better)
                if not (smaller := norm(rest)) < size / 2:
                    break
                x, r, size = better, rest, smaller
            if size <= space.epsilon**0.5 * start or not info:
                return x
        raise RuntimeError(
            "eigsh cannot invert M, or A - sigma * M. If sigma is an eigenvalue, move it a little; "
            "else give Minv or OPinv"
        )

    return given or LinearOperator(operator.shape, solve, dtype=space.dtype)


def svds(
    A: Any,
    k: int = 6,
    ncv: int | None = None,
    tol: float = 0,
    which: str = "LM",
    v0: Any = None,
    maxiter: int | None = None,
    return_singular_vectors: bool | str = True,
    solver: str = "arpack",
    rng: Any = None,
    options: None = None,
    *,
    random_state: Any = None,
) -> Any:
    """The `k` largest ("LM") or smallest ("SM") singular values, ascending, as ``u, s, vh``.

    `return_singular_vectors` may also be "u", "vh" or false. Whatever the `solver`, it is the
    method of `eigsh` on ``A.H @ A`` or ``A @ A.H``, which is never formed. Collective.
    """
    if which not in ("LM", "SM") or return_singular_vectors not in (True, False, "u", "vh"):
        raise ValueError(
            "which must be 'LM' or 'SM', and return_singular_vectors a flag, 'u' or 'vh'"
        )
    if solver not in ("arpack", "lobpcg", "propack"):
        raise ValueError(f"solver must be one of SciPy's, not {solver!r}")
    A = operator_beside(A, v0)
    is_wide = A.shape[0] < A.shape[1]
    tall = A.H if is_wide else A
    space, which = Space(tall, v0), "LA" if which == "LM" else "SA"
    scale = norm(space.taken(tall @ space.shown(space.random(default_rng(1))))) / space.length**0.5
    gram = tall.H @ (tall / (scale or 1))  # whose values would otherwise be squares
    rng = random_state if rng is None else rng
    values, rows = _eigenpairs(
        space, gram, None, k, which, v0, ncv, maxiter, _checked(tol) ** 2, rng
    )
    if len(values) < k:
        found = _values(space, abs(values) ** 0.5 * scale**0.5), space.result(rows.T.copy())
        raise ArpackNoConvergence(
            f"only {len(values)} of {k} singular values have converged", *found
        )
    left, s, turn = np.linalg.svd(
        space.taken(tall.matmat(space.shown(rows.T))), full_matrices=False
    )
    s = space.result(s[::-1].copy())
    if not return_singular_vectors:
        return s
    left, right = left[:, ::-1], turn[::-1] @ rows.conj()
    u, vh = (right.conj().T, left.conj().T) if is_wide else (left, right)
    return (
        None if return_singular_vectors == "vh" else space.result(u.copy()),
        s,
        None if return_singular_vectors == "u" else space.result(vh.copy()),
    )
