"""Warnings that name the user's line, however deep they arise."""

import sys
import warnings

from ..diagnostics.source import is_users


def warn(message: str, category: type[Warning] = RuntimeWarning) -> None:
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and not is_users(frame):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
