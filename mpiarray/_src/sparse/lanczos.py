"""A few eigenpairs of a Hermitian operator, by Wu and Simon's thick-restart Lanczos method."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from .operators import Product
from .vectors import Space, norm, orthogonalised

ORDERS: dict[str, Callable[[Any], Any]] = {
    "LA": np.negative,
    "SA": np.positive,
    "LM": lambda values: -abs(values),
    "SM": abs,
    "BE": lambda v: np.minimum(2 * np.arange(len(v)) + 1, 2 * np.arange(len(v))[::-1]),
}
"""For ascending values, a key that is least for those that are wanted most."""
_CLEARLY_APART = 0.01
_DOMINANT = 100


class Ritz(NamedTuple):
    """Approximate eigenpairs, the most wanted first."""

    values: Any
    weights: Any
    """A column for each vector, in terms of the basis."""
    errors: Any
    is_locked: Any
    rounding: float
    """Of the values that are not locked."""


def _untangle(values: Any, weights: Any, free: Any, rounding: float) -> None:
    """Vectors of equal values are arbitrary mixtures. Turn their errors into the least wanted."""
    for number, first in enumerate(free):
        later = free[number + 1 :]
        for second in later[abs(values[later] - values[first]) <= 8 * rounding][:1]:
            a, b = weights[:, first].copy(), weights[:, second].copy()
            if length := math.hypot(a[-1], b[-1]):
                cos, sin = b[-1] / length, a[-1] / length
                weights[:, first], weights[:, second] = cos * a - sin * b, sin * a + cos * b


class Lanczos:
    """An orthonormal basis, and the operator within it. `weigh` is the inner product's matrix.

    The first vectors are *locked*: they have converged, and their values are so large that their
    rounding would drown the others.
    """

    def __init__(
        self, space: Space, apply: Product, weigh: Product | None, size: int, start: Any, rng: Any
    ) -> None:
        self._space, self._apply, self._weigh, self._rng = space, apply, weigh, rng
        self._size, self._locked, self._count = size, 0, 0
        self._basis, self._matrix = space.zeros(size), np.zeros((size, size))
        self._next = space.random(rng) if start is None else start
        self._length = norm(self._next, weigh)
        if not 0 < self._length < math.inf:
            raise ValueError("v0 must be finite and not zero, and M positive definite")
        self._least_weight = 10 * space.epsilon**0.5 * self._length / norm(self._next)

    def _fill(self) -> float:
        """Returns the operator's noise: the largest of the parts that should have been zero."""
        space, basis, noise = self._space, self._basis, 0.0
        for last in range(self._count, len(basis)):
            if not self._length:  # the basis so far is invariant, so go on elsewhere
                self._next = orthogonalised(space.random(self._rng), basis[:last], self._weigh)[0]
                self._length = norm(self._next, self._weigh)
            if self._weigh and self._length <= self._least_weight * norm(self._next):
                raise LinAlgError(
                    "M is singular or indefinite; with sigma, try an ncv below its rank"
                )
            basis[last] = self._next / self._length
            w = self._apply(basis[last])
            self._next, parts, least = orthogonalised(w, basis[: last + 1], self._weigh)
            self._matrix[last, : last + 1], length = parts.real, norm(self._next, self._weigh)
            if not math.isfinite(length):
                raise LinAlgError("the operator has given a NaN or an inf")
            parts = abs(parts[self._locked :])
            self._length = length if length > max(least, 4 * space.epsilon * parts.max()) else 0.0
            noise = max(noise, parts[:-2].max(initial=0)) if last > self._count else noise
        return float(noise)

    def _ritz(self, which: str) -> Ritz:
        """One rank solves the small problem, so that all decide alike."""
        free = slice(self._locked, None)
        values, weights = self._matrix.diagonal().copy(), np.eye(len(self._matrix))
        found = np.linalg.eigh(self._space.small(self._matrix[free, free], "cpu"))
        values[free], weights[free, free] = (x.to_numpy() for x in found)
        order = np.argsort(values)
        order = order[np.argsort(ORDERS[which](values[order]), kind="stable")]
        values, weights, is_locked = values[order], weights[:, order], order < self._locked
        rounding = self._space.epsilon * abs(values[~is_locked]).max()
        _untangle(values, weights, np.flatnonzero(~is_locked), rounding)
        return Ritz(values, weights, abs(self._length * weights[-1]), is_locked, rounding)

    def _restart(self, ritz: Ritz, is_kept: Any) -> None:
        """With the locked vectors, and then these. The basis grows by the locked ones."""
        kept = [*np.flatnonzero(ritz.is_locked), *np.flatnonzero(is_kept & ~ritz.is_locked)]
        vectors, self._count = self.vectors(ritz.weights[:, kept]), len(kept)
        self._locked = int(ritz.is_locked.sum())
        size = min(self._size + self._locked, self._space.length)
        if size > len(self._basis):
            self._basis = self._space.zeros(size)
        self._basis[: self._count] = vectors
        self._matrix = np.diag(np.pad(ritz.values[kept], (0, size - self._count)))

    def _dominant(self, ritz: Ritz, is_done: Any) -> Any:
        """Which pairs to lock: the largest ones down to a wide gap, if they have converged."""
        free = np.flatnonzero(~ritz.is_locked)
        free = free[np.argsort(-abs(ritz.values[free]))]
        sizes, found = abs(ritz.values[free]), np.zeros_like(is_done)
        is_gap = (sizes[:-1] > _DOMINANT * sizes[1:]) & np.minimum.accumulate(is_done[free[:-1]])
        if is_gap.any() and self._locked < self._size:
            found[free[: is_gap.argmax() + 1]] = True
        return found

    def vectors(self, weights: Any) -> Any:
        """As rows."""
        return weights.T.astype(self._space.dtype) @ self._basis

    def solve(self, k: int, which: str, tol: float, maxiter: int) -> tuple[Any, Any]:
        """Of the `k` values, those that have converged; and their vectors.

        One start finds one vector of a repeated eigenvalue. So once `k` have converged, the search
        starts again at right angles to them, until it finds nothing better.
        """
        found, restarts = None, 0
        while True:
            noise = self._fill()
            ritz = values, _, errors, is_locked, rounding = self._ritz(which)
            is_whole, places = len(values) == self._space.length, np.arange(len(values))
            is_done = is_whole | (errors <= np.maximum(tol * abs(values), max(rounding, noise)))
            dominant = self._dominant(ritz, is_whole | (errors <= rounding))
            if dominant.any() and (abs(values[:k]) < abs(values[dominant]).min()).any():
                self._restart(ritz._replace(is_locked=is_locked | dominant), dominant)
                found, self._length = None, 0.0
                continue
            best, restarts = np.sort(values[:k]), restarts + 1
            is_same = found is not None and np.allclose(
                best, found, 2 * tol, 100 * max(rounding, noise)
            )
            is_apart = is_done[k] or errors[k] < _CLEARLY_APART * abs(values[k] - best).min()
            if is_whole or restarts == maxiter or (is_done[:k].all() and is_same and is_apart):
                chosen = np.flatnonzero(is_done[:k])
                return values[chosen], self.vectors(ritz.weights[:, chosen])
            if is_done[:k].all() and not is_same:
                self._restart(ritz, places < k)
                found, self._length = best, 0.0
            else:
                self._restart(ritz, (~is_locked).cumsum() <= (k + self._size) // 2)
