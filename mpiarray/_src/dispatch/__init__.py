"""How a call finds its operation, and how its operands and results are converted."""

from ..comm.guards.guard import callers
from ..diagnostics.recording import guards
from ..settings import CHECK
from . import identity

callers.append(identity)

if CHECK:
    from .checking import checked

    guards.append(checked)
