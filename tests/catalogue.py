"""A call of each kind of operation, for what must hold of all: in box layouts, on a part of the
ranks, and without values. Each takes two float arrays of `SHAPE`, and may change the first."""

import numpy as np

import mpiarray as mpa

SHAPE = (6, 8)
ROWS = np.array([5, 0, 2, 2])
ODD = np.arange(6) % 2 == 1


def _assigning(key):
    def assign(a, b):
        a[key] = b[::-1][key] * 2

    return assign


def _mask_fill(a, b):
    a[b > 0] = 7


def _at_extreme(a, b):
    a[0, b[1].argmax()] = 3
    return a[2, b[0].argmin()]


def _overlapping(a, b):
    a[1:] += a[:-1]
    a[:, :6] = a[:, :6].T


def _order(a):
    """Indices that are spread like `a`."""
    return abs(a * 4).astype(int) % 6


def _gram(a, b):
    if isinstance(a, np.ndarray):
        return a.T @ b
    return mpa.blockwise(lambda p, q: p.T @ q, "ij,ik->jk", a, b, reduce="sum")


STATIC = {
    "arithmetic": lambda a, b: a * b - 2 / (1 + b * b),
    "broadcast": lambda a, b: a + b[2] * b[:, :1] + np.arange(8) + a.sum(),
    "masked ufunc": lambda a, b: np.add(a, 1, out=a, where=b > 0),
    "two outputs": lambda a, b: np.modf(a),
    "stencil": lambda a, b: a[2:, 1:-1] + a[:-2, 1:-1] + b[1:-1, 2:] + b[1:-1, :-2],
    "overlap": _overlapping,
    "views": lambda a, b: np.flip(a.T[None, ::3, 1:], 2).squeeze(0),
    "element": lambda a, b: a[4, 3] + b[0, -1],
    "element at an extreme": _at_extreme,
    "stretched": lambda a, b: np.broadcast_to(a[:, 3:4], (2, 6, 8)) * b,
    "slice assignment": _assigning(np.s_[1::2, 5:1:-1]),
    "row assignment": _assigning(np.s_[[4, 1]]),
    "mask fill": _mask_fill,
    "cast": lambda a, b: (a.astype(complex) * 1j).imag.astype(np.int16),
    "where": lambda a, b: np.where(a > b, a, b.max()),
    "isclose": lambda a, b: np.isclose(a, b, atol=1),
    "copyto": lambda a, b: np.copyto(a, b[0], where=b < 1),
    "like": lambda a, b: np.full_like(a, 3) + np.zeros_like(b),
    "totals": lambda a, b: (a.sum(), a.max(), (a > 0).any(), a.mean(), b.std(), np.vdot(a, b)),
    "reductions": lambda a, b: (a.sum(0), b.min(1, keepdims=True), a.var(1), a.mean(where=b > 0)),
    "reduction to out": lambda a, b: np.sum(b, axis=0, out=a[3]),
    "extremes": lambda a, b: (a.argmax(), a.argmin(0)),
    "cumsum": lambda a, b: (a.cumsum(0), b.cumsum()),
    "norms": lambda a, b: (np.linalg.norm(a), np.linalg.norm(a, 2), np.linalg.norm(b, 1, axis=1)),
    "reshape": lambda a, b: (a.reshape(4, 12), b.T.ravel(), a.reshape(6, 1, 8)),
    "join": lambda a, b: (np.concatenate([a, b[1:]]), np.stack([a, b], 1), np.roll(a, 3, 1)),
    "pad": lambda a, b: (np.pad(a, 2), np.pad(a, 1, "wrap"), np.pad(b, 1, "maximum")),
    "repeat": lambda a, b: (np.tile(a, (2, 1)), np.repeat(a, 2, 0)),
    "rows": lambda a, b: (a[ROWS], np.take(b, ROWS, 1)),
    "plain masks": lambda a, b: (a[ODD], b.T[:, ODD], a[ODD, 1], a[ODD[:, None] & ODD[[0, 1] * 4]]),
    "plain counts": lambda a, b: np.repeat(a, np.arange(6) % 3, 0),
    "spread index": lambda a, b: np.take_along_axis(a, _order(b), 0),
    "add.at": lambda a, b: np.add.at(a, (_order(b), 1), b),
    "put": lambda a, b: np.put(a, [3, 40], b[0, :2]),
    "tables": lambda a, b: (np.searchsorted([-1, 0, 2], a), np.digitize(a, np.array([0, 1]))),
    "blockwise": _gram,
}
"""Their results' shapes do not depend on values."""

DYNAMIC = {
    "mask": lambda a, b: a[b > 0],
    "nonzero": lambda a, b: np.nonzero(a > b),
    "uneven repeat": lambda a, b: np.repeat(a, _order(b[:, 0]), 0),
    "branch": lambda a, b: a if a.sum() > b.sum() else b,
}


def arrays_in(result):
    return [] if result is None else list(result) if isinstance(result, tuple) else [result]
