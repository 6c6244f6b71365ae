"""Tall-skinny QR: each rank factorises its rows, and the triangles meet in a tree."""

import numpy as np

from ...array.share import Share, TiledShare
from ...devices.lapack import Lapack
from ...primitives.transfer import join, transfer, transferred
from ...rules import matrices
from ..slicing import sliced
from .stacks import working_dtype


class QRTree:
    """The factorisation of matrices with more rows than columns, in double precision.

    The first rows, as many as there are columns, bypass the tree and join at its root. The signs
    that Householder's method picks depend on those rows and on the inner products of the others'
    columns, which the tree preserves. So Q and R are LAPACK's, at any rank count.
    """

    def __init__(self, a: TiledShare, keeps_q: bool) -> None:
        self._leaves, self._side = matrices.tall_tiling(a.tiling), a.tiling.shape[-1]
        self._keeps_q = keeps_q
        self._factors: list[TiledShare] = []
        """Each level's Q, from the leaves up. A short block uses only its first columns."""
        self.root = matrices.root_tiling(self._leaves)

        head, rest = self._cut(transferred(a, self._leaves))
        triangles = self._factorised(rest)
        while triangles.tiling.splits[-2].occupancy > matrices.FAN_IN:
            merged = matrices.merged_tiling(triangles.tiling, matrices.FAN_IN)
            triangles = self._factorised(transferred(triangles, merged))
        self.r = self._factorised(self._joined(head, triangles))
        """On the ranks that the tiling `root` names."""

    def _cut(self, share: TiledShare) -> tuple[TiledShare, TiledShare]:
        return sliced(share, -2, 0, self._side), sliced(share, -2, self._side)

    def _joined(self, head: TiledShare, triangles: TiledShare) -> TiledShare:
        shape = (*self.root.shape, self._side + triangles.tiling.shape[-2], self._side)
        top = Share.empty(matrices.over_batch(self.root, shape), triangles.dtype, head.device)
        head, corner = head.copied(top.dtype), (0,) * self.root.ndim
        join([(head, (*corner, 0, 0)), (triangles, (*corner, self._side, 0))], top)
        return top

    def _factorised(self, tall: TiledShare) -> TiledShare:
        """The triangle of each block."""
        device, dtype = tall.device, working_dtype(tall.dtype)
        triangles = Share.empty(matrices.triangles_tiling(tall.tiling), dtype, device)
        q = None
        if tall.block.size:
            q, r = Lapack(device).tall_qr(tall.block.astype(dtype, copy=False), self._keeps_q)
            device.copy(triangles.block, r)
        if self._keeps_q:
            self._factors.append(Share.empty(tall.tiling, dtype, device))
        if q is not None:
            device.copy(self._factors[-1].block[..., : q.shape[-1]], q)
        return triangles

    def q(self, times: TiledShare | None = None) -> TiledShare:
        """Q, or its product with square matrices that `root` holds. Only one call is allowed."""
        top = self._factors.pop()
        head, rest = self._cut(top if times is None else _multiplied(top, times))
        while len(self._factors) > 1:
            rest = _multiplied(self._factors.pop(), rest)
        result = Share.empty(self._leaves, top.dtype, top.device)
        first, others = self._cut(result)
        transfer(head, first)
        _multiplied(self._factors.pop(), rest, others)
        return result


@np.errstate(all="ignore")
def _multiplied(q: TiledShare, factors: TiledShare, out: TiledShare | None = None) -> TiledShare:
    """Each block of `q` times the rows of `factors` that stand where its triangle stood."""
    block = transferred(factors, matrices.triangles_tiling(q.tiling)).block
    out = q if out is None else out
    if q.block.size:
        Lapack(q.device).multiply(out.block, q.block[..., : block.shape[-2]], block)
    return out
