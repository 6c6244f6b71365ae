"""A few eigenpairs of a Hermitian operator, by Wu and Simon's thick-restart Lanczos method."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from .operators import Product
from .vectors import Space, inner, orthogonalised

ORDERS: dict[str, Callable[[Any], Any]] = {
    "LA": np.negative,
    "SA": np.positive,
    "LM": lambda values: -abs(values),
    "SM": abs,
    "BE": lambda v: np.minimum(2 * np.arange(len(v)) + 1, 2 * np.arange(len(v))[::-1]),
}
"""For ascending values, a key that is least for those that are wanted most."""
_CLEARLY_APART = 0.01


class Ritz(NamedTuple):
    """Approximate eigenpairs, the most wanted first."""

    values: Any
    weights: Any
    """A column for each vector, in terms of the basis."""
    errors: Any


class Lanczos:
    """An orthonormal basis, and the operator within it. `weigh` is the inner product's matrix."""

    def __init__(
        self, space: Space, apply: Product, weigh: Product | None, size: int, start: Any, rng: Any
    ) -> None:
        self._space, self._apply, self._weigh, self._rng = space, apply, weigh, rng
        self._basis, self._matrix, self._count = space.zeros(size), np.zeros((size, size)), 0
        self._next = space.random(rng) if start is None else start
        self._length = self._norm(self._next)
        if not 0 < self._length < math.inf:
            raise ValueError("v0 must be finite and not zero, and M positive definite")

    def _norm(self, x: Any) -> float:
        return max(inner(x, self._weigh(x) if self._weigh else x).real, 0) ** 0.5

    def _fill(self) -> None:
        space, basis = self._space, self._basis
        for last in range(self._count, len(basis)):
            if not self._length:  # the basis so far is invariant, so go on elsewhere
                self._next, _ = orthogonalised(space.random(self._rng), basis[:last], self._weigh)
                self._length = self._norm(self._next)
            basis[last] = self._next / self._length
            w = self._apply(basis[last])
            self._next, parts = orthogonalised(w, basis[: last + 1], self._weigh)
            self._matrix[last, : last + 1], length = parts.real, self._norm(self._next)
            if not math.isfinite(length):
                raise LinAlgError("the operator has given a NaN or an inf")
            self._length = length if length > 4 * space.epsilon * abs(parts).max() else 0.0

    def _ritz(self, which: str) -> Ritz:
        """One rank solves the small problem, so that all decide alike."""
        values, weights = (
            x.to_numpy() for x in np.linalg.eigh(self._space.small(self._matrix, "cpu"))
        )
        order = np.argsort(ORDERS[which](values), kind="stable")
        return Ritz(values[order], weights[:, order], abs(self._length * weights[-1, order]))

    def _restart(self, ritz: Ritz, count: int) -> None:
        self._basis[:count] = self.vectors(ritz.weights[:, :count])
        self._matrix[...] = np.diag(ritz.values)
        self._count = count

    def vectors(self, weights: Any) -> Any:
        """As rows."""
        return weights.T.astype(self._space.dtype) @ self._basis

    def solve(self, k: int, which: str, tol: float, maxiter: int) -> tuple[Ritz, Any]:
        """The pairs, and which of the first `k` have converged.

        One start finds one vector of a repeated eigenvalue. So once `k` have converged, the search
        starts again at right angles to them, until it finds nothing better.
        """
        size, epsilon, found = len(self._basis), self._space.epsilon, None
        for _ in range(maxiter):
            self._fill()
            ritz = values, _, errors = self._ritz(which)
            noise = epsilon * abs(values).max()
            is_done = errors <= np.maximum(tol * abs(values), noise)
            if size == self._space.length:
                return ritz, np.ones(k, bool)
            is_same = found is not None and np.allclose(
                np.sort(values[:k]), found, 2 * tol, 100 * noise
            )
            is_apart = is_done[k] or errors[k] < _CLEARLY_APART * abs(values[k] - values[:k]).min()
            if is_done[:k].all() and is_same and is_apart:
                break
            if is_done[:k].all() and not is_same:
                found, self._length = np.sort(values[:k]), 0.0
                self._restart(ritz, k)
            else:
                self._restart(ritz, (k + size) // 2)
            ritz = ritz._replace(weights=np.eye(size))
        return ritz, is_done[:k]
