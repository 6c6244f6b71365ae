"""The keyword ``reproducible=`` for plain arrays."""

import functools
from typing import Any, cast

from ...array.distarray import DistArray
from ...dispatch.arguments import is_distributed, unwrap_scalars
from ...dispatch.operation import Function
from ..declaring import distributed_form


def takes_reproducible(public: Function) -> Function:
    """Let a function of `implements` take ``reproducible=`` on plain arrays, as NumPy's cannot."""

    @functools.wraps(public)
    def run(*args: Any, **kwargs: Any) -> Any:
        if "reproducible" not in kwargs or kwargs.get("layout") is not None:
            return public(*args, **kwargs)
        given = [unwrap_scalars(value) if type(value) in (list, tuple) else value for value in args]
        if is_distributed([*given, *kwargs.values()]) or not kwargs.pop("reproducible"):
            return public(*given, **kwargs)
        result = distributed_form(public)(*given, **kwargs, reproducible=True)
        return result.to_numpy()[()] if isinstance(result, DistArray) else result

    return cast(Function, run)
