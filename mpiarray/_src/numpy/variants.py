"""Families of public functions that share a signature and a body, such as `min` and `max`."""

import functools
from collections.abc import Callable
from typing import Any, Concatenate

import numpy as np

from ..dispatch.operation import Parameters, Result
from .composing import composed


def variant(
    template: Callable[Concatenate[str, Parameters], Result],
    name: str,
    subject: str = "",
    declare: Callable[[Any], Any] | None = None,
) -> Callable[Parameters, Result]:
    """NumPy's function `name`: `template` with that name as its first argument.

    It is `composed` unless `declare` is given. `subject`, or else the name, fills the ``{}`` in
    the template's docstring.
    """
    function = functools.partial(template, name)
    doc = (template.__doc__ or "").format(subject or name)
    vars(function).update(
        __name__=name, __qualname__=name, __module__=template.__module__, __doc__=doc
    )
    return (declare or composed(getattr(np, name, None)))(function)  # older NumPys lack some
