"""How a call finds its operation, and how its operands and results are converted."""

from ..diagnostics.recording import guards
from ..settings import CHECK

if CHECK:
    from .checking import checked

    guards.append(checked)
