"""Iterative solvers for linear systems."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..array.distarray import DistArray
from ..transforms.jit.function import jit
from .operators import operator_beside, square
from .vectors import Space, inner, norm, orthogonalised

BREAKDOWN = -1


class _System:
    """``A @ x == b`` with its preconditioner, its first guess and its tolerance."""

    def __init__(self, A: Any, b: Any, x0: Any, M: Any, rtol: float, atol: float) -> None:
        if atol is None or not (atol >= 0 and rtol >= 0):
            raise ValueError(f"rtol and atol must not be negative, but are {rtol} and {atol}")
        A, is_guessed = square(operator_beside(A, b, M)), isinstance(x0, str)
        if is_guessed and x0 != "Mb":
            raise ValueError(f"x0 must be a vector or 'Mb', not {x0!r}")
        self.space = space = Space(A, b, None if is_guessed else x0)
        self.A, self.b = space.applying(A), space.vector(b, "b")
        self.M: Callable[[Any], Any] = lambda x: x
        if M is not None:
            if (M := operator_beside(M, A, b)).shape != A.shape:
                raise ValueError(f"M has the shape {M.shape}, but A has {A.shape}")
            self.M = space.applying(M)
        self.b_norm = norm(self.b)
        self.tolerance = max(float(atol), float(rtol) * self.b_norm)
        self.x, self._is_zero = space.zeros(), x0 is None or self.b_norm == 0
        if not self._is_zero:
            self.x[...] = self.M(self.b) if is_guessed else space.vector(x0, "x0")

    def first_residual(self) -> Any:
        return self.b.copy() if self._is_zero else self.b - self.A(self.x)

    def outcome(self, info: int) -> tuple[DistArray, int]:
        return self.space.result(self.x), info


def _limit(maxiter: int | None, default: int, name: str = "maxiter") -> int:
    if maxiter is not None and maxiter < 1:
        raise ValueError(f"{name} must be positive, not {maxiter}")
    return default if maxiter is None else int(maxiter)


def cg(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callable[[Any], object] | None = None,
) -> tuple[DistArray, int]:
    """Conjugate gradients for ``A @ x == b``, where `A` and `M` are Hermitian positive definite.

    Returns `x`, and 0 once ``norm(b - A @ x) <= max(rtol * norm(b), atol)``; else `maxiter`, or -1
    after a breakdown or a NaN. `M` approximates the inverse of `A`. `callback` gets each iterate.

    Collective: an iteration is one product and two reductions, or three with `M`.
    """
    system = _System(A, b, x0, M, rtol, atol)
    maxiter, x, r = _limit(maxiter, 10 * system.space.length), system.x, system.first_residual()
    if not math.isfinite(size := norm(r)):
        return system.outcome(BREAKDOWN)
    scale = 2.0 ** (math.frexp(size)[1] - 1)  # so that the residual's squares stay in range
    r /= scale
    p, previous, squares = system.space.zeros(), math.inf, (size / scale) ** 2
    for _ in range(maxiter):
        if squares**0.5 * scale <= system.tolerance:
            return system.outcome(0)
        z = system.M(r)
        rho = squares if M is None else inner(r, z)
        if not 0 < abs(rho) < math.inf:
            return system.outcome(BREAKDOWN)
        _turn(p, z, rho / previous)
        curvature = inner(p, q := system.A(p))
        if not 0 < abs(curvature) < math.inf:
            return system.outcome(BREAKDOWN)
        squares, previous = (
            float(_advance(x, r, p, q, rho / curvature, rho / curvature * scale)),
            rho,
        )
        if callback:
            callback(system.space.shown(x))
    return system.outcome(0 if squares**0.5 * scale <= system.tolerance else maxiter)


@jit
def _turn(p: Any, z: Any, weight: Any) -> None:
    p[...] = z + weight * p


@jit
def _advance(x: Any, r: Any, p: Any, q: Any, step: Any, scaled: Any) -> Any:
    """One pass over memory, which also gives the residual's squared norm."""
    x += scaled * p
    r -= step * q
    return (r.real**2 + r.imag**2 if r.dtype.kind == "c" else r * r).sum()


class _LeastSquares:
    """The small problem of GMRES. Givens rotations keep its Hessenberg matrix triangular."""

    def __init__(self, start: float, epsilon: float) -> None:
        self._epsilon, self._largest = epsilon, 0.0
        self._columns: list[list[Any]] = []
        self._rotations: list[tuple[Any, Any]] = []
        self._sides: list[Any] = [start]

    def add(self, column: list[Any], below: float) -> float:
        """Takes the next column, and gives the norm of the residual."""
        for row, (cos, sin) in enumerate(self._rotations):
            column[row : row + 2] = _rotated(cos, sin, *column[row : row + 2])
        length, self._largest = (
            math.hypot(abs(column[-1]), below),
            max(self._largest, *map(abs, column)),
        )
        if length <= 4 * self._epsilon * self._largest:  # A is singular, and this step is no use
            length = 0.0
        cos, sin = (column[-1] / length, below / length) if length else (0.0, 1.0)
        self._rotations.append((cos, sin))
        self._columns.append([*column[:-1], length])
        self._sides[-1:] = _rotated(cos, sin, self._sides[-1], 0.0)
        return abs(self._sides[-1])

    def solution(self) -> list[Any]:
        """In Python's own arithmetic, which is the same on every rank."""
        y = self._sides[:-1]
        for number, column in reversed(list(enumerate(self._columns))):
            y[number] = y[number] / column[-1] if column[-1] else 0.0
            y[:number] = [rest - y[number] * h for rest, h in zip(y, column[:-1], strict=False)]
        return y


def _rotated(cos: Any, sin: float, upper: Any, lower: Any) -> tuple[Any, Any]:
    return cos.conjugate() * upper + sin * lower, cos * lower - sin * upper


def _cycle(
    system: _System, basis: Any, z: Any, goal: float, report: Callable[[float], bool]
) -> bool:
    """Improve `x` until the preconditioned residual, now `z`, has the norm `goal`, or the basis is
    full, or `report` returns false. Returns whether further cycles can help."""
    length, space = norm(z), system.space
    if not 0 < length < math.inf:
        return False
    problem, w, is_open = _LeastSquares(length, space.epsilon), z, True
    for count in range(1, len(basis) + 1):
        basis[count - 1] = w / length
        w, parts, _ = orthogonalised(system.M(system.A(basis[count - 1])), basis[:count])
        length = norm(w)
        is_open = length > space.epsilon * float(np.abs(parts).max())
        residual = problem.add(parts.tolist(), length if is_open else 0.0)
        if not report(residual) or not is_open or residual <= goal:
            break
    system.x += np.array(problem.solution(), space.dtype) @ basis[:count]
    return math.isfinite(residual)


def gmres(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    restart: int | None = None,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callable[[Any], object] | None = None,
    callback_type: str | None = None,
) -> tuple[DistArray, int]:
    """Restarted GMRES for ``A @ x == b``, preconditioned on the left. It returns what `cg` does.

    `maxiter` counts cycles of `restart` (20) iterations. `callback` gets `x` after each cycle if
    `callback_type` is "x", and else the relative preconditioned residual after each iteration.
    With a callback and the type "legacy" or None, `maxiter` counts iterations, as in SciPy.

    Collective: an iteration is one product and three reductions.
    """
    if callback_type not in (None, "x", "pr_norm", "legacy"):
        raise ValueError(f"Unknown callback_type: {callback_type!r}")
    system = _System(A, b, x0, M, rtol, atol)
    space, kind, steps = system.space, callback and (callback_type or "legacy"), 0
    basis = space.zeros(min(_limit(restart, 20, "restart"), space.length))
    limit, r = _limit(maxiter, 10 * space.length), system.first_residual()

    def report(residual: float) -> bool:
        nonlocal steps
        steps += 1
        if callback and kind != "x":
            callback(residual / system.b_norm)
        return kind != "legacy" or steps < limit

    size, stalls = norm(r), 0
    for _ in range(limit):
        if not math.isfinite(size):
            return system.outcome(BREAKDOWN)
        if size <= system.tolerance or (kind == "legacy" and steps >= limit):
            break
        # The true residual is taken to shrink as the preconditioned one does.
        z = system.M(r)
        goal = (size if M is None else norm(z)) * (system.tolerance / size)
        if not _cycle(system, basis, z, goal, report):
            return system.outcome(BREAKDOWN)
        r = system.b - system.A(system.x)
        previous, size = size, norm(r)
        if callback and kind == "x":
            callback(space.shown(system.x))
        if (stalls := stalls + 1 if size == previous else 0) > 1:  # all later cycles would be alike
            break
    return system.outcome(0 if size <= system.tolerance else limit)
