"""Comparing whole arrays."""

from typing import Any

import numpy as np

from ...array.distarray import DistArray
from ...devices import Block
from ...dispatch.arguments import stacked, unwrap_scalars
from ...dispatch.operands import Context
from ...dispatch.regularising import takes_boxes
from ...layout.layout import Layout
from ...ops.elementwise.aligning import Elementwise
from ..declaring import implements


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
    context = Context.of((a, b, rtol, atol), layout)
    samples = [context.sample(value) for value in (a, b)]
    np.isclose(
        *samples,
        *(t if np.isscalar(t) else context.sample(t) for t in unwrap_scalars((rtol, atol))),
    )
    values = [a, b, rtol, atol]
    is_time = np.result_type(*samples).kind == "m"
    if not is_time:  # as in NumPy, a Python number takes the precision of the arrays
        dtype = np.result_type(*samples, 1.0)
        values = [np.array(v, dtype) if type(v) in (int, float) else v for v in values]

    def close(a: Block, b: Block, rtol: Block, atol: Block) -> Block:
        xp, b = (
            context.device.xp,
            b if is_time else b.astype(np.result_type(b.dtype, 1.0), copy=False),
        )
        with np.errstate(invalid="ignore"):
            near = (xp.absolute(a - b) <= atol + rtol * xp.absolute(b)) & xp.isfinite(b) | (a == b)
        return near | (xp.isnan(a) & xp.isnan(b)) if equal_nan else near

    return Elementwise(context, values).mapped(close, np.dtype(bool), layout)


@implements(np.allclose)
@takes_boxes
def allclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False) -> bool:
    """Whether `isclose` holds everywhere, on every rank. Collective."""
    return _all(isclose(a, b, rtol, atol, equal_nan))


@implements(np.array_equal)
@takes_boxes
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    """Whether shapes and elements are equal, on every rank. Collective."""
    first, second = (a1, stacked(a2)) if isinstance(a1, DistArray) else (stacked(a2), a1)
    try:
        if first.shape != np.shape(second):
            return False
    except ValueError:  # a ragged list
        return False
    same = first == second
    if equal_nan and first.dtype.kind in "fcmM":
        same |= np.isnan(first) & np.isnan(second)
    return _all(same)


@implements(np.array_equiv)
@takes_boxes
def array_equiv(a1: Any, a2: Any) -> bool:
    """Whether the two broadcast to equal arrays, on every rank. Collective."""
    a2 = stacked(a2)
    try:
        np.broadcast_shapes(np.shape(a1), np.shape(a2))
    except ValueError:
        return False
    return _all(a1 == a2)


def _all(flags: Any) -> Any:
    """A dry run gets a stand-in, which raises if it is used as a truth value."""
    verdict = flags.all()
    return bool(verdict) if verdict._share.device.has_values else verdict
