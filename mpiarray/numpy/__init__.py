"""NumPy, with automatic arrays: small ones are replicated, and large ones sharded.

It has all of NumPy's names. A function without a distributed form gathers its operands, up to
`MPIARRAY_GATHER_MIB`. Creators, and most functions that make an array, also take ``layout=``.
"""

import importlib as _importlib
import typing as _typing

import numpy as _numpy

from .._src.dropin import aliases as _aliases
from .._src.dropin import namespace as _namespace
from .._src.dropin import special_names as _special_names
from .._src.io import automatic as _files
from .._src.publishing import publish as _publish

if _typing.TYPE_CHECKING:
    from numpy import *
else:
    __all__ = list(_numpy.__all__)
    _aliases.install(__name__)
    globals().update(
        _namespace.functions_of(_numpy, __name__) | _special_names.top_level_names(__name__),
        **{
            n: _importlib.import_module(f".{n}", __name__)
            for n in ("fft", "lib", "linalg", "random")
        },
        load=_namespace.Wrapper(_numpy.load, __name__, _files.automatic_load),
        fromfile=_namespace.Wrapper(_numpy.fromfile, __name__, _files.automatic_fromfile),
    )
    _publish(__name__, "c_", "mgrid", "ogrid", "r_", "vectorize")

    def __getattr__(name: str) -> _typing.Any:
        if name == "testing":  # slow to import
            return _importlib.import_module(f"{__name__}.testing")
        if name == "special":  # where SciPy's Array API code looks
            return _importlib.import_module("mpiarray.special")
        return getattr(_numpy, name)

    def __dir__() -> list[str]:
        return dir(_numpy)
