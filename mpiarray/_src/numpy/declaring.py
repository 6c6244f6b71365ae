"""How ``np.f(x)`` and ``mpa.f(x)`` find their way to an operation, or to NumPy."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, cast

import numpy as np

from ..array.distarray import Access, DistArray
from ..array.table import Function, hook, operation
from ..refusals import refusal
from ..dispatch.operands import placeholder_like, stacked

_IMPLEMENTATIONS: dict[Any, Callable[..., Any]] = {}
_CREATORS: dict[Any, Callable[..., Any]] = {}
_SEQUENCES = {"arrays", "condlist", "keys", "multi_index", "sample", "tup"}
"""The first parameters for which a list of arrays is not one array."""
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


class StandIn:
    """It takes an array's place in a fused function, and answers for the creators too."""

    __slots__ = ()

    __array_function__: Callable[..., Any]


def implements(*numpy_functions: Any) -> Callable[[Function], Function]:
    """Declare an operation that stands for these NumPy functions.

    Called without a `DistArray` or a layout, it returns NumPy's result.
    """

    def register(function: Function) -> Function:
        distributed = operation(function)
        takes_list = next(iter(inspect.signature(function).parameters)) in _SEQUENCES

        def stacking(*args: Any, **kwargs: Any) -> Any:
            return distributed(*map(stacked, args[:1]), *args[1:], **kwargs)

        dispatch_to(distributed if takes_list else stacking, *numpy_functions)

        @functools.wraps(function)
        def public(*args: Any, **kwargs: Any) -> Any:
            if args and type(args[0]) in (list, tuple):
                args = (
                    unwrap_scalars(args[0]) if takes_list else stacked(unwrap_scalars(args[0])),
                    *args[1:],
                )
            if _wants_distributed(args, kwargs):
                return distributed(*args, **kwargs)
            kwargs.pop("layout", None)
            return numpy_functions[0](*args, **kwargs)

        return cast(Function, public)

    return register


def dispatch_to(function: Callable[..., Any], *numpy_functions: Any) -> None:
    _IMPLEMENTATIONS.update(dict.fromkeys(numpy_functions, function))


def operation_for(namesake: Any) -> Callable[..., Any] | None:
    """The distributed form of a NumPy function, if it has one."""
    return _IMPLEMENTATIONS.get(namesake) or _CREATORS.get(namesake)


def extension(function: Function) -> Function:
    """Declare an operation that NumPy lacks. Without a `DistArray` it gives a NumPy array."""
    distributed = operation(function)

    @functools.wraps(function)
    def public(*args: Any, **kwargs: Any) -> Any:
        result = distributed(*args, **kwargs)
        if _wants_distributed(args, kwargs):
            return result
        return result.to_numpy()

    return cast(Function, public)


def creator(function: Function) -> Function:
    """Declare an operation that returns a `DistArray` whatever it is given."""
    created = operation(function)
    namesake = getattr(np, function.__name__)
    takes_arrays = function.__name__.endswith(("_like", "meshgrid"))  # the others have like=
    (_IMPLEMENTATIONS if takes_arrays else _CREATORS)[namesake] = created

    @functools.wraps(created)
    def public(*args: Any, **kwargs: Any) -> Any:
        if args and isinstance(args[0], StandIn):
            return args[0].__array_function__(namesake, (), args, kwargs)
        return created(*args, **kwargs)

    return cast(Function, public)


def _wants_distributed(args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    return is_distributed([*args, *kwargs.values()]) or kwargs.get("layout") is not None


def is_distributed(values: Sequence[Any]) -> bool:
    return any(
        isinstance(value, DistArray) or (type(value) in (list, tuple) and is_distributed(value))
        for value in values
    )


def unwrap_scalars(value: Any) -> Any:
    """`scalar_values`, except that a scalar without a value stays one of ours."""
    if isinstance(value, DistArray) and not value._share.device.has_values:
        return value
    return (
        type(value)(map(unwrap_scalars, value))
        if type(value) in (list, tuple)
        else scalar_values(value)
    )


def scalar_values(value: Any) -> Any:
    """NumPy's scalar for one of ours, also inside lists; anything else as it is."""
    if isinstance(value, DistArray) and value._access is Access.SCALAR:
        return value._value()[()]
    return type(value)(map(scalar_values, value)) if type(value) in (list, tuple) else value


def gather_parameter(parameter: Any) -> Any:
    """A parameter with a few numbers for each axis, such as widths, whole on every rank."""
    if type(parameter) in (list, tuple):
        return type(parameter)(map(gather_parameter, parameter))
    if not isinstance(parameter, DistArray):
        return parameter
    whole = parameter.to_numpy()
    return whole[()] if parameter._access is Access.SCALAR else whole


@hook
def array_function(
    array: DistArray,
    function: Any,
    types: Collection[type],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
) -> Any:
    if not all(issubclass(kind, DistArray | np.ndarray) for kind in types):
        return NotImplemented
    if function in _IMPLEMENTATIONS:
        return _IMPLEMENTATIONS[function](*args, **kwargs)
    if function in _CREATORS and not is_distributed([*args, *kwargs.values()]):  # like=array
        with array.mesh:
            return _CREATORS[function](*args, **{"device": array.device, **kwargs})
    if function in (np.linspace, np.logspace, np.geomspace) and is_distributed(
        unwrap_scalars(args[:2])
    ):
        return _CREATORS[function](*args, **kwargs)
    # NumPy can do the rest if it needs no values, or only those of scalars.
    convert = _outlined if function in METADATA_ONLY else scalar_values
    args, kwargs = [*map(convert, args)], {name: convert(v) for name, v in kwargs.items()}
    if is_distributed([convert(array), *args, *kwargs.values()]):
        if array._is_block_without_values():
            array._share.device.require_values()
        raise unsupported(f"{function.__module__}.{function.__name__}")
    return function(*args, **kwargs)


def unsupported(name: str) -> TypeError:
    advice = "apply it to .local, or gather with to_numpy()"
    return refusal(TypeError(f"{name} is not supported on a DistArray; {advice}"))


def _outlined(value: Any) -> Any:
    return placeholder_like(value) if isinstance(value, DistArray) else value
