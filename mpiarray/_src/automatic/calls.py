"""The three routes of a call that involves automatic arrays."""

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from .. import settings
from ..array.distarray import Access, DistArray, replica
from ..comm.mesh import is_connected
from ..diagnostics.recording import dry_runs, is_tracing
from ..dispatch.arguments import check_writable, unstretched
from ..dispatch.mirrors import is_following
from ..dispatch.operands import tiled
from ..dispatch.operation import VIEWS
from ..dispatch.placing import is_small, largest_operand
from ..layout.grid import Grid, includes
from ..layout.tiling import replicated
from ..ops.arrays import as_view
from ..refusals import is_refusal
from .gathering import check_gatherable, gathered
from .growth import MAY_GROW, result_size
from .operands import Arguments, Operands, mapped
from .results import automatic, explicit, placed, settled

CHEAP = 2**17
"""So many elements are made whole on every rank sooner than an operation would divide the work."""

_CONVERTERS = frozenset({
    "array", "asarray", "asanyarray", "asarray_chkfinite", "ascontiguousarray", "asfortranarray",
    "require",
})  # fmt: skip
"""They give an automatic array even where NumPy's would give back its argument."""
_MAY_VIEW = VIEWS | _CONVERTERS | {"meshgrid", "apply_along_axis"}
_OWN_LAYOUT = frozenset({"rebalance", "redistribute", "to_device"})
_WRITERS = frozenset({
    np.copyto, np.fill_diagonal, np.place, np.put, np.put_along_axis, np.putmask, operator.setitem,
    *(getattr(np.ndarray, name) for name in ("fill", "partition", "put", "setfield", "sort")),
    *(getattr(operator, f"i{name}") for name in (
        "add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "lshift", "rshift",
        "and", "or", "xor",
    )),
})  # fmt: skip
"""They change their first argument."""
FREE_KEYWORDS = frozenset(
    {"apply_along_axis", "piecewise", "savez", "savez_compressed", "vectorize"}
)
"""The user names their keywords, so ``layout``, ``device``, ``like`` and ``out`` mean nothing."""


class Routes(NamedTuple):
    """One function of NumPy's, and ours."""

    name: str
    serial: Callable[..., Any]
    distributed: Callable[..., Any] | None
    is_elementwise: bool = False
    writes: bool = False

    @staticmethod
    def of(namesake: Any, distributed: Any, is_elementwise: bool = False) -> "Routes":
        writes = namesake in _WRITERS or namesake.__name__ == "at"
        return Routes(namesake.__name__, namesake, distributed, is_elementwise, writes)


def call(routes: Routes, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if kwargs and routes.name in FREE_KEYWORDS:
        return _by_position(routes, args, kwargs)
    operands = Operands(args, kwargs)
    if operands.has_ducks:
        return routes.serial(*args, **kwargs)
    if routes.distributed is None or operands.needs_numpy:
        return by_numpy(routes, operands)
    if (
        operands.are_whole
        and "layout" not in kwargs
        and not (dry_runs and _is_explained(routes, operands))
    ):
        whole = operands.replaced(_whole)
        if _stays_small(routes.name, operands, whole):
            return _adopted(routes, operands, whole, {})
    try:
        return by_operation(routes, operands)
    except (TypeError, ValueError) as error:
        if not is_refusal(error):
            raise
    return by_numpy(routes, operands)


def _by_position(routes: Routes, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    def named(function: Any) -> Callable[..., Any]:
        count = len(args)
        return lambda *all: function(*all[:count], **dict(zip(kwargs, all[count:], strict=True)))

    routes = routes._replace(serial=named(routes.serial), distributed=named(routes.distributed))
    return call(routes, (*args, *kwargs.values()), {})


def _whole(array: DistArray) -> Any:
    return array._value()[()] if array._whole is None else array._whole


def _written(routes: Routes, operands: Operands) -> list[DistArray]:
    targets = [*operands.args[: routes.writes]]
    if "out" in operands.kwargs:
        targets.append(operands.kwargs["out"])
    if type(routes.serial) is np.ufunc:
        targets += operands.args[routes.serial.nin :]
    return targets and Operands(targets, {}).arrays


def _is_explained(routes: Routes, operands: Operands) -> bool:
    """Whether a dry run would change real data. The operation then refuses."""
    return not is_tracing() and any(is_connected(x.mesh) for x in _written(routes, operands))


def _stays_small(name: str, operands: Operands, whole: Arguments) -> bool:
    if name not in MAY_GROW and (len(operands.arrays) + len(operands.plain) < 2 or name in VIEWS):
        return True
    size = result_size(name, *whole, (array.shape for array in operands.arrays + operands.plain))
    if size <= CHEAP or 8 * size <= settings.SMALL_BYTES:
        return True
    return any(size <= array.size for array in operands.plain)  # every rank has as much already


def by_numpy(routes: Routes, operands: Operands) -> Any:
    """NumPy's result on whole arrays, which are gathered if need be. What it writes goes back."""
    written, copies = _written(routes, operands), dict[int, Any]()
    for array in operands.arrays:
        check_gatherable(array)
    for array in written:
        check_writable(array, "the output array")

    def convert(array: DistArray) -> Any:
        if array._whole is not None or array._access is Access.SCALAR:
            return _whole(array)
        if id(array) not in copies:
            is_written = array._automatic and any(array is other for other in written)
            copies[id(array)] = gathered(array) if is_written else np.asarray(array)
        return copies[id(array)]

    result = _adopted(routes, operands, operands.replaced(convert), copies)
    for array in written:
        if array._whole is None:
            array[...] = copies[id(array)]
    layout = operands.kwargs.get("layout")
    return result if layout is None else mapped(lambda array: array.redistribute(layout), result)


def _adopted(routes: Routes, operands: Operands, whole: Arguments, copies: dict[int, Any]) -> Any:
    """Call NumPy, and make automatic arrays of those that it gives."""
    args, kwargs = whole
    if "device" in kwargs or "layout" in kwargs:
        kwargs = {name: v for name, v in kwargs.items() if name not in ("device", "layout")}
    result = routes.serial(*args, **kwargs)
    if type(result) is np.ndarray:
        return _from_numpy(routes.name, operands, copies, result)
    if isinstance(result, list | tuple):
        return mapped(
            functools.partial(_from_numpy, routes.name, operands, copies), result, np.ndarray
        )
    return result


def _from_numpy(name: str, operands: Operands, copies: dict[int, Any], result: Any) -> Any:
    arrays, mesh = operands.arrays, operands.mesh()
    device = operands.kwargs.get("device") or (arrays[0]._share.device.name if arrays else None)
    for array in arrays:
        if result is copies.get(id(array), array._whole) and device == array.device:
            return array
    for given in operands.plain:
        if result is given:
            return placed(result[...], mesh, device) if name in _CONVERTERS else result
    if result.base is not None:
        for array in arrays:
            if array._whole is not None and device == "cpu" and _is_view_of(result, array._whole):
                return replica(result, array.mesh, array)
        is_kept = not (is_small(result.shape, result.nbytes) or name in _CONVERTERS)
        if is_kept and any(_is_view_of(result, given) for given in operands.plain):
            return result
    return placed(result, mesh, device, bool(dry_runs) and dry_runs[-1].stands_in_for(name))


def _is_view_of(view: Any, array: Any) -> bool:
    return view.base is array or view.base is array.base or np.may_share_memory(view, array)


def by_operation(routes: Routes, operands: Operands) -> Any:
    """The operation's result on explicit views, as automatic arrays."""
    assert routes.distributed is not None
    mesh, written = operands.mesh(), _written(routes, operands)
    views, originals, largest = {}, {}, 0
    for array in operands.arrays:
        if id(array) not in views:
            is_parameter = array._whole is not None and not _is_data(
                array, routes, operands, written
            )
            view = views[id(array)] = array._whole if is_parameter else _view(array, mesh)
            originals[id(view)], largest = array, max(largest, _large_size(view))
    args, kwargs = operands.replaced(lambda array: views[id(array)])
    token = largest_operand.set(largest)
    try:
        if operands.are_whole:
            result = _grown(routes, mesh, args, kwargs)
        else:
            result = routes.distributed(*args, **kwargs)
        is_asked = kwargs.get("layout") is not None or routes.name in _OWN_LAYOUT
        result = mapped(lambda array: _result(routes.name, array, originals, is_asked), result)
    finally:
        largest_operand.reset(token)
    for array in written:  # in a planned job, a small array's values are no longer known
        if array._whole is not None and not views[id(array)]._share.device.has_values:
            array._share, array._whole = views[id(array)]._share, None
    return result


def _large_size(array: Any) -> int:
    """The elements of a large array, or 0. What a broadcast or a window repeats counts once."""
    if type(array) is DistArray and array._strides is None:
        return 0 if is_small(array.shape, array.nbytes) else array.size
    array = unstretched(array)
    reach = sum((n - 1) * abs(step) for n, step in zip(array.shape, array.strides, strict=True))
    nbytes = min(array.nbytes, reach + array.itemsize)
    return 0 if is_small(array.shape, nbytes) else nbytes // array.itemsize


def _is_data(
    array: DistArray, routes: Routes, operands: Operands, written: list[DistArray]
) -> bool:
    """Any other small array may be a parameter, such as a shift, whose values must be at hand."""
    return routes.is_elementwise or any(array is other for other in (*operands.args[:1], *written))


def _grown(routes: Routes, mesh: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """An operation on operands that every rank has. It needs one of ours, to tell it the mesh."""
    assert routes.distributed is not None
    with mesh or nullcontext():
        if mesh is None and args and type(args[0]) is np.ndarray and routes.name not in _CONVERTERS:
            args = [as_view(args[0], layout=kwargs.get("layout")), *args[1:]]
        return routes.distributed(*args, **kwargs)


def _view(array: DistArray, mesh: Grid | None) -> DistArray:
    if not array._automatic:
        return array
    view, grid = explicit(array), array._share.tiling.grid
    if mesh and grid is not mesh and array._whole is not None and includes(grid, mesh):
        view._share = tiled(view._share).retiled(replicated(mesh, array.shape))
    return view


def _result(name: str, array: DistArray, originals: dict[int, DistArray], is_asked: bool) -> Any:
    original = originals.get(id(array))
    if original is not None:
        is_converted = name in _CONVERTERS and not original._automatic
        return automatic(explicit(original)) if is_converted else original
    is_view = name in _MAY_VIEW and (array._strides is not None or is_following(array))
    return automatic(array if is_asked or is_view or array._automatic else settled(array))


def on_explicit_views(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    """A function of the explicit namespace. It takes the arrays as they are, and never gathers."""
    return by_operation(Routes(function.__name__, function, function, True), Operands(args, kwargs))
