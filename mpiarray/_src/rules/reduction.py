"""Where reductions and scans leave their results, and where the ranks' terms meet."""

from ..layout.caching import cached
from ..layout.grid import group_size
from ..layout.placements import Partial
from ..layout.split import Split
from ..layout.tiling import Tiling, replicated, without_partials
from .default import spread_over_widest

_LATENCY_BOUND_BYTES = 64 * 1024
"""Below this, a second round of messages costs more than the bytes that it saves."""


@cached
def terms_tiling(tiling: Tiling, axes: tuple[int, ...], keepdims: bool, op: str) -> Tiling:
    """Where the terms are once each rank has reduced its own block along `axes`."""
    splits = [
        Split.whole(1) if axis in axes else split
        for axis, split in enumerate(tiling.splits)
        if keepdims or axis not in axes
    ]
    return tiling.with_splits(splits, dict.fromkeys(tiling.mesh_axes_of(axes), Partial(op)))


@cached
def reduced_tiling(terms: Tiling) -> Tiling:
    """Where the result goes unless the caller says otherwise. A scalar goes to every rank."""
    return without_partials(terms) if terms.ndim else replicated(terms.grid, ())


@cached
def meeting_tiling(terms: Tiling, target: Tiling, itemsize: int) -> Tiling:
    """Where to combine `terms` on the way to `target`.

    A rank receives every term of the elements that it combines. Unless `target` spreads those
    about evenly, the ranks first combine an even part each, which bounds their memory.
    """
    count = group_size(terms.grid, terms.partial_axes)
    if not terms.ndim or count * target.largest * itemsize <= _LATENCY_BOUND_BYTES:
        return target
    spread = spread_over_widest(terms, terms.partial_axes, range(terms.ndim))
    return target if target.largest <= 2 * spread.largest else spread
