"""Families of public functions that share a signature and a body, such as `min` and `max`."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Concatenate, overload

import numpy as np

from ..dispatch.operation import Parameters, Result
from .composing import WithLayout, composed

Template = Callable[Concatenate[str, Parameters], Result]


@overload
def variant(
    template: Template[Parameters, Result], name: str, subject: str = ""
) -> WithLayout[Parameters, Result]: ...
@overload
def variant(
    template: Template[Parameters, Result], name: str, subject: str, declare: Callable[[Any], Any]
) -> Callable[Parameters, Result]: ...
def variant(template: Any, name: str, subject: str = "", declare: Any = None) -> Any:
    """NumPy's function `name`: `template` with that name as its first argument.

    It is `composed` unless `declare` is given. `subject`, or else the name, fills the ``{}`` in
    the template's docstring; a template without one gets just that.
    """
    function = functools.partial(template, name)
    vars(function).update(
        __name__=name,
        __qualname__=name,
        __module__=template.__module__,
        __doc__=(template.__doc__ or "{}").format(subject or name),
        __signature__=inspect.signature(function),
        __wrapped__=template,  # for inspect.getsource
    )
    return (declare or composed(getattr(np, name, None)))(function)  # older NumPys lack some
