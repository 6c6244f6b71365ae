"""`numpy.testing`, with automatic arrays. An assertion fails on every rank or on none."""

import typing as _typing

import numpy.testing as _testing

from .. import testing as _distributed
from .._src.automatic.calls import Routes as _Routes
from .._src.dropin.namespace import Function as _Function

if _typing.TYPE_CHECKING:
    from numpy.testing import *
else:
    __all__ = list(_testing.__all__)
    globals().update({name: getattr(_testing, name) for name in __all__})
    for _name in (
        name for name in _distributed.__all__ if name in __all__ and "raises" not in name
    ):
        _routes = _Routes.of(globals()[_name], getattr(_distributed, _name))
        globals()[_name] = _Function(_routes.serial, __name__, _routes)
