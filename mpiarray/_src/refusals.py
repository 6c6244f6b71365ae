"""Errors about calls that NumPy could make on whole arrays, but that have no distributed form.

For automatic arrays they are no failure: the operands are gathered, and NumPy makes the call. So
a refusal must be raised on every rank, and before anything is written.
"""

from typing import TypeVar

Error = TypeVar("Error", bound=Exception)
_MARK = "_is_refusal"


def refusal(error: Error) -> Error:
    """A mark, not a subclass, so that users see the plain `TypeError` or `ValueError`."""
    setattr(error, _MARK, True)
    return error


def is_refusal(error: Exception) -> bool:
    return hasattr(error, _MARK)
