"""Deferral for the small arrays of the tests."""

import warnings

from mpiarray._src.array import deferred
from mpiarray._src.ops.elementwise import recipe, ufuncs

USUAL_ACTION = deferred._action_on_warnings


def for_any_size(monkeypatch):
    """Also though the tests make warnings errors; but not where one expects a warning."""

    def action():
        return "default" if warnings.filters[0][0] == "error" else USUAL_ACTION()

    monkeypatch.setattr(deferred, "FEWEST", 1)
    monkeypatch.setattr(deferred, "_action_on_warnings", action)
    forget_recipes()


def forget_recipes():
    """They know whether their results may wait."""
    recipe._recipes.clear()
    for call in ufuncs.CALLS.values():
        call.__self__._recipes.clear()
