"""Dense factorisations of blocks, with NumPy's results and errors on every device."""

import importlib
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from .base import Block, Device

NEVER_FAIL = ("qr", "slogdet")
"""The functions that raise no `LinAlgError`, whatever the values."""
_CACHED_ELEMENTS = 2**13
_PRODUCT_ELEMENTS = 2**20
"""The size of a temporary product on the host: enough for BLAS to reach its full speed."""


def adjoint(block: Block) -> Block:
    return (block.conj() if block.dtype.kind == "c" else block).swapaxes(-1, -2)


class Lapack:
    """The factorisations on one device. Blocks are in double precision."""

    def __init__(self, device: Device) -> None:
        self.device, self.xp = device, device.xp

    @property
    def _scipy(self) -> Any:
        """Imported late: it takes longer than all of mpiarray."""
        return importlib.import_module(
            "cupyx.scipy.linalg" if self.device.is_gpu else "scipy.linalg"
        )

    def call(self, name: str, *blocks: Block, **options: Any) -> Any:
        """The function `name` of `numpy.linalg`, on matrices or stacks of them."""
        if not self.device.is_gpu or name in NEVER_FAIL:
            return getattr(self.xp.linalg, name)(*blocks, **options)
        # Unless asked, CuPy ignores cuSOLVER's status and returns garbage.
        with importlib.import_module("cupyx").errstate(linalg="raise"):
            return self._call_cupy(name, *blocks, **options)

    def _call_cupy(self, name: str, a: Block, *others: Block, **options: Any) -> Any:
        """Supply the options, the broadcasting and the checks that CuPy lacks."""
        xp = self.xp
        if options.pop("upper", False):
            return xp.linalg.cholesky(a.swapaxes(-1, -2)).swapaxes(-1, -2)
        if options.pop("hermitian", False):
            return self._hermitian_svd(a)
        if name == "solve":
            batch = np.broadcast_shapes(a.shape[:-2], others[0].shape[:-2])
            a, b = (xp.broadcast_to(x, batch + x.shape[-2:]) for x in (a, *others))
            return xp.linalg.solve(a, b)
        if name == "svd" and not (a == a).all():
            raise LinAlgError("SVD did not converge")
        if name in ("eig", "eigvals") and not xp.isfinite(a).all():
            raise LinAlgError("Array must not contain infs or NaNs")
        return getattr(xp.linalg, name)(a, **options)

    def _hermitian_svd(self, a: Block) -> tuple[Block, Block, Block]:
        xp, (values, vectors) = self.xp, self.xp.linalg.eigh(a)
        order = xp.argsort(abs(values))[..., ::-1]
        values = xp.take_along_axis(values, order, -1)
        vectors = xp.take_along_axis(vectors, order[..., None, :], -1)
        return vectors, abs(values), adjoint(vectors * xp.copysign(1.0, values)[..., None, :])

    def tall_qr(self, a: Block, with_q: bool) -> tuple[Block | None, Block]:
        """Q and R, by recursion where that pays: NumPy sweeps `a` once for each column."""
        if self.device.is_gpu or a.ndim > 2 or a.size < _CACHED_ELEMENTS or len(a) < 2 * a.shape[1]:
            return self.call("qr", a) if with_q else (None, self.call("qr", a, mode="r"))
        side = a.shape[1]
        reflectors, t, _ = self._scipy.get_lapack_funcs("geqrt", (a,))(side, a)
        top, unit = reflectors[:side], np.eye(side)
        r = np.triu(top)
        if not with_q:
            return None, r
        top[...] = np.tril(top, -1) + unit
        with np.errstate(all="ignore"):  # the first columns of I - V T V*
            self.multiply(reflectors, reflectors, -np.triu(t) @ adjoint(top))
        top += unit
        return reflectors, r

    def solve_triangular(self, a: Block, b: Block, lower: bool, unit: bool = False) -> Block:
        return self._scipy.solve_triangular(
            a, b, lower=lower, unit_diagonal=unit, check_finite=False
        )

    def lu(self, panel: Block) -> tuple[Block, Block]:
        """The packed factors of a tall matrix, which may be singular, and its row exchanges.

        These are two rows of indices, the targets and their sources. The targets start with
        LAPACK's pivots, and one that is repeated has the same source each time.
        """
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of a zero on the diagonal, which the caller sees
            factors, pivots = self._scipy.lu_factor(panel, check_finite=False)
        targets = self.xp.concatenate((pivots, self.xp.arange(len(pivots))))
        sources = self._row_order(pivots, len(panel))[targets]
        return factors, self.xp.concatenate((targets[None], sources[None]))

    def _row_order(self, pivots: Block, length: int) -> Block:
        """The permutation that swapping each row in turn with its pivot amounts to."""
        xp, rows = self.xp, self.xp.arange(length)
        if not self.device.is_gpu:
            for row, pivot in enumerate(pivots.tolist()):
                rows[row], rows[pivot] = rows[pivot], rows[row]
            return rows
        # A kernel for each swap would be slow, so the swaps are composed pairwise, all at once.
        steps, pivots = xp.arange(len(pivots))[:, None], pivots[:, None]
        orders = xp.where(rows == steps, pivots, xp.where(rows == pivots, steps, rows))
        while len(orders) > 1:
            if len(orders) % 2:
                orders = xp.concatenate((orders, rows[None]))
            orders = xp.take_along_axis(orders[::2], orders[1::2], 1)
        return orders[0]

    def diagonal(self, block: Block) -> Block:
        steps = self.xp.arange(min(block.shape))
        return block[steps, steps]

    def multiply(self, target: Block, left: Block, right: Block) -> None:
        """``target[...] = left @ right``, where `left` may be `target`."""
        for rows in self._strips(target):
            self.device.copy(target[rows], left[rows] @ right)

    def subtract_product(self, target: Block, left: Block, right: Block) -> None:
        for rows in self._strips(target):
            self.device.apply(np.subtract, (target[rows], left[rows] @ right), (target[rows],), {})

    def _strips(self, target: Block) -> Iterator[Any]:
        """Keys of a few rows each, which bound the temporary that a product needs."""
        if target.size:
            height, elements = target.shape[-2], max(self.device.chunk_size, _PRODUCT_ELEMENTS)
            step = max(elements * height // target.size, 1)
            for start in range(0, height, step):
                yield ..., slice(start, start + step), slice(None)
