"""NumPy's functions, composed from the primitives. Importing a module enters it in the table."""

from . import (
    assembly,
    conversion,
    creation,
    dispatch,
    elementwise,
    indexing,
    linear_algebra,
    manipulation,
    operators,
    ranges,
    reductions,
    searching,
    statistics,
)

__all__ = [
    "assembly",
    "conversion",
    "creation",
    "dispatch",
    "elementwise",
    "indexing",
    "linear_algebra",
    "manipulation",
    "operators",
    "ranges",
    "reductions",
    "searching",
    "statistics",
]
