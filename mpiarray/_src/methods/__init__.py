"""The methods of `DistArray`. They lead to NumPy's functions, and so lie above them.

Importing this package binds them.
"""

from . import attributes, indexing, ndarray, operators, values

__all__ = ["attributes", "indexing", "ndarray", "operators", "values"]
