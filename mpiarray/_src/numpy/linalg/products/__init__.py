"""Products of arrays."""

from . import gufuncs  # noqa: F401  (reached through the table of operations)
from .dots import dot, inner, kron, outer, tensordot
from .summation import einsum
from .vdot import vdot

__all__ = ["dot", "einsum", "inner", "kron", "outer", "tensordot", "vdot"]
