"""Products of arrays."""

from . import gufuncs  # noqa: F401  (reached through the table of operations)

__all__: list[str] = []
