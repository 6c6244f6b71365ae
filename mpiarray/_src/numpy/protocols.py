"""How ``numpy.f(x)`` finds our version of `f`."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ..array.distarray import DistArray
from ..dispatch.arguments import (
    check_not_local_of_meta,
    is_distributed,
    placeholder_like,
    scalar_values,
    unsupported,
    unwrap_scalars,
)
from .declaring import CREATORS, IMPLEMENTATIONS

METADATA_ONLY = {
    np.diag_indices_from,
    np.tril_indices_from,
    np.triu_indices_from,
    np.shape,
    np.ndim,
    np.size,
    np.result_type,
    np.can_cast,
    np.iscomplexobj,
    np.isrealobj,
    np.common_type,
    np.einsum_path,
}


def array_function(
    array: DistArray,
    function: Any,
    types: Collection[type],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
) -> Any:
    if not all(issubclass(kind, DistArray | np.ndarray) for kind in types):
        return NotImplemented
    if function in IMPLEMENTATIONS:
        return IMPLEMENTATIONS[function](*args, **kwargs)
    if function in CREATORS and not is_distributed([*args, *kwargs.values()]):  # like=array
        with array.mesh:
            return CREATORS[function](*args, **{"device": array.device, **kwargs})
    if function in (np.linspace, np.logspace, np.geomspace) and is_distributed(
        unwrap_scalars(args[:2])
    ):
        return CREATORS[function](*args, **kwargs)
    # NumPy can do the rest if it needs no values, or only those of scalars.
    convert = _without_values if function in METADATA_ONLY else scalar_values
    args, kwargs = [*map(convert, args)], {name: convert(v) for name, v in kwargs.items()}
    if is_distributed([convert(array), *args, *kwargs.values()]):
        check_not_local_of_meta(array)
        raise unsupported(f"{function.__module__}.{function.__name__}")
    return function(*args, **kwargs)


def _without_values(value: Any) -> Any:
    return placeholder_like(value) if isinstance(value, DistArray) else value
