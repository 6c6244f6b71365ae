"""Comparing whole arrays."""

from typing import Any

import numpy as np

from ...array.distarray import DistArray
from ...devices import Block, Device
from ...dispatch.arguments import dtype_sample, stacked, unwrap_scalars
from ...layout.layout import Layout
from ...ops.elementwise.mapping import map_elements
from ...ops.elementwise.recipe import as_input
from ..declaring import implements


@implements(np.isclose)
def isclose(
    a: Any,
    b: Any,
    rtol: Any = 1e-05,
    atol: Any = 1e-08,
    equal_nan: bool = False,
    *,
    layout: Layout | None = None,
) -> DistArray:
    """Whether `a` is within the tolerances of `b`, element by element. Collective."""
    values = list(map(as_input, (a, b, rtol, atol)))
    samples = [dtype_sample(v) for v in (*values[:2], *unwrap_scalars(values[2:]))]
    np.isclose(*samples)
    if np.result_type(*samples[:2]).kind != "m":
        # As in NumPy, a Python number takes the precision of the arrays.
        dtype = np.result_type(*samples[:2], 1.0)
        values = [np.array(v, dtype) if type(v) in (int, float) else v for v in values]

    def close(device: Device, a: Block, b: Block, rtol: Block, atol: Block) -> Block:
        if "m" not in (a.dtype.kind, b.dtype.kind):
            b = b.astype(np.result_type(b.dtype, 1.0), copy=False)
        return are_close(device.xp, a, b, rtol, atol, equal_nan)

    return map_elements(close, np.dtype(bool), *values, layout=layout)


def are_close(xp: Any, a: Any, b: Any, rtol: Any, atol: Any, equal_nan: bool) -> Any:
    """The formula of `isclose`, in the array namespace `xp`."""
    with np.errstate(invalid="ignore"):
        near = (xp.absolute(a - b) <= atol + rtol * xp.absolute(b)) & xp.isfinite(b) | (a == b)
    return near | (xp.isnan(a) & xp.isnan(b)) if equal_nan else near


@implements(np.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False) -> bool:
    """Whether `isclose` holds everywhere, on every rank. Collective."""
    return _all(isclose(a, b, rtol, atol, equal_nan))


@implements(np.array_equal)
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
    return bool(verdict) if verdict.has_values else verdict
