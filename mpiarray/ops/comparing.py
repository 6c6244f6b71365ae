"""Comparing whole arrays."""

from typing import Any

import numpy as np

from ..core.array import DistArray
from ..core.table import takes_boxes
from ..devices import Block
from ..layout.layout import Layout
from .aligning import Elementwise
from .dispatch import implements
from .operands import Home


@implements(np.isclose)
@takes_boxes
def isclose(
    a: Any,
    b: Any,
    rtol: Any = 1e-05,
    atol: Any = 1e-08,
    equal_nan: bool = False,
    *,
    layout: Layout | None = None,
) -> Any:
    """Whether `a` is within the tolerances of `b`, element by element. Collective."""
    home = Home.of((a, b, rtol, atol), layout)
    samples = [home.sample(value) for value in (a, b)]
    np.isclose(*samples)
    # As in NumPy, a Python number takes the precision of the arrays.
    dtype = np.result_type(*samples, 1.0)
    values = [np.array(v, dtype) if type(v) in (int, float) else v for v in (a, b, rtol, atol)]

    def close(a: Block, b: Block, rtol: Block, atol: Block) -> Block:
        xp, b = home.device.xp, b.astype(np.result_type(b.dtype, 1.0), copy=False)
        with np.errstate(invalid="ignore"):
            near = (xp.absolute(a - b) <= atol + rtol * xp.absolute(b)) & xp.isfinite(b) | (a == b)
        return near | (xp.isnan(a) & xp.isnan(b)) if equal_nan else near

    return Elementwise(home, values).mapped(close, np.dtype(bool), layout)


@implements(np.allclose)
@takes_boxes
def allclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False) -> bool:
    """Whether `isclose` holds everywhere, on every rank. Collective."""
    return _all(isclose(a, b, rtol, atol, equal_nan))


@implements(np.array_equal)
@takes_boxes
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    """Whether shapes and elements are equal, on every rank. Collective."""
    first, second = (a1, a2) if isinstance(a1, DistArray) else (a2, a1)
    try:
        if first.shape != np.shape(second):
            return False
    except ValueError:  # a ragged list
        return False
    same = first == second
    if equal_nan and first.dtype.kind in "fcmM":
        same |= np.isnan(first) & np.isnan(second)
    return _all(same)


def _all(flags: Any) -> Any:
    """A dry run gets a stand-in, which raises if it is used as a truth value."""
    verdict = flags.all()
    return bool(verdict) if verdict._share.device.has_values else verdict
