"""`DistArray`, and the primitives that every operation is composed of."""

from ..comm.recording import guards
from ..comm.settings import CHECK

if CHECK:
    from .checking import checked

    guards.append(checked)
