"""Whether an elementwise operation runs in a box layout."""

from typing import Any

from ..layout.boxes.mosaic import Mosaic
from ..layout.caching import cached
from ..layout.region import Shape
from ..layout.tiling import settled


@cached
def leading_boxes(operands: tuple[tuple[Any, int], ...], shape: Shape) -> Mosaic | None:
    """Of the divided operands with the result's shape, the layout that has the most bytes, or
    the first such, if that is a box layout."""
    weights: dict[Any, int] = {}
    for geometry, itemsize in operands:
        if geometry.shape == shape and (isinstance(geometry, Mosaic) or geometry.shard_axes):
            weights[settled(geometry)] = weights.get(settled(geometry), 0) + itemsize
    leader = max(weights, key=weights.__getitem__, default=None)
    return leader if isinstance(leader, Mosaic) else None
