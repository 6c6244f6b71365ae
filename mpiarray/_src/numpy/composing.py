"""For operations that are written in terms of others."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Protocol, TypeVar, overload

import numpy as np

from ..array.distarray import DistArray
from ..dispatch.arguments import mesh_axes_splitting
from ..dispatch.operation import Parameters, Result
from ..dispatch.placing import fresh_tiling
from ..layout.layout import Layout, layout_of
from ..layout.placements import Replicate, Shard
from ..layout.region import Shape
from ..layout.tiling import replicated
from ..ops.arrays import as_array, move_result
from .creation.ranges import arange
from .declaring import implements

SMALL_RESULT = 2**16
"""Up to so many counts or bins are replicated, so that any rank can print or plot them."""

_LAYOUT = inspect.Parameter(
    "layout", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Layout | None
)
_Returned = TypeVar("_Returned", covariant=True)


class WithLayout(Protocol[Parameters, _Returned]):
    """A function that also takes ``layout=``. Python's types cannot add a keyword to others."""

    @overload
    def __call__(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> _Returned: ...
    @overload
    def __call__(self, *args: Any, layout: Layout | None, **kwargs: Any) -> _Returned: ...


def composed(
    *namesakes: Any, arrays: int = 1
) -> Callable[[Callable[Parameters, Result]], WithLayout[Parameters, Result]]:
    """`implements`, with a keyword `layout` to which the result is moved.

    The first `arrays` arguments arrive as `DistArray`s on one device, and not `Partial`.
    """

    def declare(function: Callable[..., Any]) -> Any:
        signature = inspect.signature(function)
        names = list(signature.parameters)[:arrays]

        @functools.wraps(function)
        def run(*args: Any, layout: Layout | None = None, **kwargs: Any) -> Any:
            given = [*args, *kwargs.values()]
            args = (*(as_array(a, *given, layout=layout) for a in args[:arrays]), *args[arrays:])
            kwargs |= {n: as_array(kwargs[n], *given, layout=layout) for n in names if n in kwargs}
            return move_result(function(*args, **kwargs), None, layout)

        parameters = sorted([*signature.parameters.values(), _LAYOUT], key=lambda p: p.kind)
        run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return implements(*namesakes)(run)

    return declare


def positions_along(array: Any, axis: int, *bounds: Any) -> Any:
    """``arange(*bounds)``, split over the mesh axes that split this axis of `array`."""
    mesh, splitting = array.mesh, mesh_axes_splitting(array, axis)
    roles = [Shard(0) if mesh_axis in splitting else Replicate() for mesh_axis in range(mesh.ndim)]
    return arange(*bounds, layout=Layout(mesh, roles), device=array.device)


def on_axis(vector: Any, axis: int, ndim: int) -> Any:
    """A view of `vector` that broadcasts along `axis` of an array of `ndim` axes."""
    return vector[tuple(slice(None) if other == axis % ndim else None for other in range(ndim))]


def layout_for_counts(array: DistArray, shape: Shape) -> Layout:
    is_small = np.prod(shape) <= SMALL_RESULT
    return layout_of((replicated if is_small else fresh_tiling)(array.mesh, shape))
