"""The vectors that a solver works on."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..algorithms.sparse.rows import vector_tiling
from ..array.distarray import DistArray
from ..automatic.results import automatic, explicit, settled
from ..comm.mesh import default_mesh
from ..dispatch.arguments import any_array
from ..layout.layout import layout_of
from ..layout.split import Split
from ..layout.tiling import Tiling, replicated
from ..numpy.creation.conversion import asarray
from ..numpy.creation.filled import zeros
from .array import csr_array
from .operators import LinearOperator


class Space:
    """Explicit vectors of one length, dtype, layout and device.

    They follow the sparse matrix, or else the first array among `given`. The program's own
    functions get automatic vectors if it has passed any.
    """

    def __init__(self, A: LinearOperator, *given: Any) -> None:
        self.length = A.shape[1]
        given = tuple(any_array(x) for x in given if x is not None)
        self.dtype = np.result_type(A.dtype, *(x.dtype for x in given))
        self.dtype = np.result_type(self.dtype, np.float32 if self.dtype.kind in "fc" else float)
        self.epsilon = float(np.finfo(self.dtype).eps)
        arrays = [x for x in (*given, A._matrix) if isinstance(x, DistArray | csr_array)]
        self.is_automatic = any(getattr(x, "_automatic", False) for x in arrays)
        self.device = arrays[-1].device if arrays else None
        self.tiling = self._tiling_of(arrays)
        self._layout = layout_of(self.tiling)

    def _tiling_of(self, arrays: list[Any]) -> Tiling:
        for x in arrays[::-1]:
            tiling = x._share.columns if isinstance(x, csr_array) else x._share.tiling
            is_plain = type(tiling) is Tiling and not (tiling.replica_axes or tiling.partial_op)
            if is_plain and tiling.shape == (self.length,):
                return tiling
        return vector_tiling(arrays[-1].mesh if arrays else default_mesh(), self.length)

    def vector(self, x: Any, name: str) -> Any:
        """One that the program has given, perhaps as a column. It is for reading."""
        x = any_array(x)
        if x.shape not in ((self.length,), (self.length, 1)):
            raise ValueError(f"{name} must have the shape {(self.length,)}, not {x.shape}")
        return self._placed(x[:, 0] if x.ndim > 1 else x)

    def _placed(self, x: Any) -> Any:
        if isinstance(x, DistArray):
            x = explicit(x) if x._automatic else x
            if x._share.tiling is self.tiling and x.dtype == self.dtype:
                return x
        if x.dtype.kind == "c" and self.dtype.kind != "c":
            raise TypeError(f"an operator of dtype {self.dtype} has given {x.dtype}; set its dtype")
        return asarray(x, self.dtype, layout=self._layout, device=self.device)

    def applying(self, operator: LinearOperator) -> Callable[[Any], Any]:
        """Its product with a vector, for reading."""
        return lambda x: self._placed(operator.matvec(self.shown(x)))

    def zeros(self, *count: int) -> Any:
        """A vector, or so many as the rows of a matrix."""
        layout = layout_of(self.tiling.with_splits((*map(Split.whole, count), *self.tiling.splits)))
        return zeros((*count, self.length), self.dtype, layout=layout, device=self.device)

    def random(self, rng: Any) -> Any:
        draws = rng.uniform(-1, 1, self.length, layout=self._layout, device=self.device)
        return self._placed(draws)

    def small(self, values: Any, device: str | None = None) -> Any:
        """A NumPy array that every rank has, as a replicated one."""
        layout = layout_of(replicated(self.tiling.grid, values.shape))
        return asarray(values, layout=layout, device=device or self.device)

    def taken(self, x: Any) -> Any:
        """What a function of the program has returned, as an explicit array."""
        return explicit(x) if isinstance(x, DistArray) else self.small(x)

    def shown(self, x: DistArray) -> Any:
        """For a function of the program."""
        return automatic(explicit(x)) if self.is_automatic else x

    def result(self, x: Any) -> Any:
        return automatic(settled(x)) if self.is_automatic else x


def inner(x: Any, y: Any) -> Any:
    """As one of Python's numbers, which is the same on every rank."""
    return np.vdot(x, y).item()


def norm(x: Any, weigh: Callable[[Any], Any] | None = None) -> float:
    """In the inner product that has the matrix `weigh`. Squares that leave the range are scaled."""
    with np.errstate(all="ignore"):
        squares, limits = inner(x, weigh(x) if weigh else x).real, np.finfo(x.dtype)
        if float(limits.tiny / limits.eps**2) < squares < math.inf or not x.size:
            return squares**0.5
        if not 0 < (largest := float(abs(x).max())) < math.inf:
            return largest
        x = x / largest
        return largest * max(inner(x, weigh(x) if weigh else x).real, 0) ** 0.5


def orthogonalised(
    w: Any, basis: Any, weigh: Callable[[Any], Any] | None = None
) -> tuple[Any, Any, float]:
    """`w` less its parts along the orthonormal rows of `basis`, and those parts' sizes.

    Classical Gram-Schmidt takes one reduction for all rows. Done twice, it is exact to rounding,
    unless what is left is smaller than the second correction, which is returned too.
    """
    total = 0
    for _ in range(2):
        weighed = weigh(w) if weigh else w
        parts = (basis @ weighed.conj()).conj() if w.dtype.kind == "c" else basis @ weighed
        w, again = w - parts @ basis, parts.to_numpy()
        total = total + again
    return w, total, float(abs(again).max())
