"""Finding, choosing and copying elements by a condition."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..core.array import DistArray
from ..core.masks import flat_positions
from ..core.share import Share
from ..layout.layout import Layout
from ..layout.tiling import replicated
from .advanced import copy_where, nonzero_of
from .aligning import Elementwise
from .assignment import broadcastable
from .dispatch import implements, plain
from .operands import SCALARS, Home, as_mask, plain_array, unstretched
from .reshaping import ravel
from .results import assign, destination, relocated
from .slicing import along


@implements(np.flatnonzero)
def flatnonzero(a: DistArray) -> DistArray:
    """The flat indices of the nonzero elements. Collective.

    They stay where they are found. An array sharded past its first axis is flattened first.
    """
    return DistArray(flat_positions(_truth(a)))


@implements(np.nonzero)
def nonzero(a: DistArray) -> tuple[DistArray, ...]:
    """`flatnonzero`, as one array of indices for each axis."""
    if not a.ndim:
        raise ValueError("Calling nonzero on 0d arrays is not allowed.")
    return tuple(map(DistArray, nonzero_of(_truth(a))))


def _truth(a: DistArray) -> Share:
    return Home.of((a,)).values(a.astype(bool, copy=False))


@implements(np.where)
def where(condition: Any, x: Any = ..., y: Any = ..., /, *, layout: Layout | None = None) -> Any:
    """Elements of `x` where `condition` holds, else of `y`; alone, `nonzero`. Collective."""
    home = Home.of((condition, x, y), layout)
    if x is ... and y is ...:
        return nonzero(home.view(condition))
    if x is ... or y is ...:
        raise ValueError("either both or neither of x and y should be given")
    x, y = plain(x), plain(y)
    dtype = np.where([], *(home.sample(value) for value in (x, y))).dtype
    x, y = (np.where(True, v, np.zeros((), dtype)) if isinstance(v, SCALARS) else v for v in (x, y))
    result = Elementwise(home, (condition, x, y)).mapped(home.device.xp.where, dtype, layout)
    return result[...]


@implements(np.compress)
def compress(
    condition: Any,
    a: Any,
    axis: int | None = None,
    out: Any = None,
    *,
    layout: Layout | None = None,
) -> Any:
    """The slices along `axis` for which `condition` holds. Collective; they stay where they are."""
    home = Home.of((condition, a, out), layout)
    a, mask = (
        home.view(a),
        condition if isinstance(condition, DistArray) else plain_array(condition),
    )
    if mask.ndim != 1:
        raise ValueError("condition must be a 1-d array")
    a, axis = (ravel(a), 0) if axis is None else (a, normalize_axis_index(axis, a.ndim))
    mask, length = mask.astype(bool, copy=False), a.shape[axis]
    if mask.size > length and mask[length:].any():
        raise IndexError(f"condition is true past the end of axis {axis} with size {length}")
    return relocated(a[along(axis, slice(mask.size))][along(axis, mask[:length])], out, layout)


@implements(np.copyto)
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    """Assign with broadcasting. Collective; between equal layouts, `Partial` too, it is local."""
    home = Home.of((dst, src, where))
    source = home.operand(src)
    natural = source.tiling if type(source) is Share else replicated(home.mesh, ())
    if not hasattr(dst, "dtype"):
        raise TypeError(f"copyto() argument 1 must be an array, not {type(dst).__name__}")
    target = destination(natural, dst.dtype, home.device, dst, None).share
    mask = as_mask(where)
    np.copyto(np.empty(0, dst.dtype), home.sample(src), casting, np.empty(0, mask.dtype))
    if type(source) is not Share:
        np.copyto(src := np.empty((), dst.dtype), source, casting)
    src = broadcastable(src if hasattr(src, "dtype") else np.asarray(src), dst.shape)
    if where is True:
        assign(target, home.share(unstretched(src)))
    else:
        copy_where(target, src, mask, home)
