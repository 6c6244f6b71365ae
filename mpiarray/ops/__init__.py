"""NumPy's functions, composed from the primitives. Importing a module enters it in the table."""

# The modules that only DistArray's methods reach; the package's top level imports the others.
from . import flat, indexing, operators, regularising, ufunc_methods, window

__all__ = ["flat", "indexing", "operators", "regularising", "ufunc_methods", "window"]
