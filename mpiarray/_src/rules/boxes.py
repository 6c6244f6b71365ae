"""Whether an elementwise operation runs in a box layout."""

from typing import Any

from ..layout.boxes.tiling import BoxTiling
from ..layout.caching import cached
from ..layout.region import Shape
from ..layout.tiling import without_partials


@cached
def leading_boxes(operands: tuple[tuple[Any, int], ...], shape: Shape) -> BoxTiling | None:
    """The box tiling that an elementwise result takes, or None if it takes a tiling.

    Of the divided operands with the result's shape, the layout with the most bytes wins.
    """
    weights: dict[Any, int] = {}
    for geometry, itemsize in operands:
        if geometry.shape == shape and (isinstance(geometry, BoxTiling) or geometry.shard_axes):
            weights[without_partials(geometry)] = (
                weights.get(without_partials(geometry), 0) + itemsize
            )
    leader = max(weights, key=weights.__getitem__, default=None)
    return leader if isinstance(leader, BoxTiling) else None
