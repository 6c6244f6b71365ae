"""The arrays at either end of a save or a load."""

import functools
from collections.abc import Callable
from typing import Any, cast

from ..array.distarray import DistArray
from ..array.share import Share
from ..comm.local_errors import on_each_rank
from ..comm.mesh import is_connected, parent_of
from ..comm.opening import open_device
from ..comm.predicting import poll
from ..devices import HOST, Device
from ..devices.meta import META
from ..devices.selection import is_gpu_array
from ..diagnostics.recording import dry_runs
from ..dispatch.arguments import arrays_among, is_distributed, unwrap_scalars
from ..dispatch.operands import Context
from ..dispatch.operation import Function, operation
from ..dispatch.placing import mesh_of, tiling_of
from ..dispatch.results import axis_order, new_array
from ..layout.grid import Grid
from ..layout.layout import Layout
from ..layout.strides import dense_strides, is_dense
from ..layout.tiling import owned_by
from ..numpy.declaring import dispatch_to, entry_point
from .stored import Header


def as_array(value: Any) -> DistArray:
    if arrays_among([value]):
        return Context.of([value]).view(value)
    mesh = mesh_of(None)
    where = open_device(mesh, "cuda" if is_gpu_array(value) else "cpu")
    shares: list[Share] = []
    poll(where, mesh, lambda: shares.append(Context(mesh, where).share(value)))
    own = shares[0]
    form = own.tiling.shape, own.dtype, own.blocks[0].flags.f_contiguous
    forms = poll(where, mesh, lambda: form)
    if any(other[:2] != form[:2] for other in forms):
        raise ValueError(
            "a plain array must be the same on every rank; wrap blocks with from_local"
        )
    at_first = own.on(where).mapped(owned_by(mesh, form[0], 0), lambda block: block)
    order = axis_order("F" if forms[0][2] else "C", len(form[0]))
    return DistArray(at_first, dense_strides(form[0], own.dtype.itemsize, order))


def is_fortran(array: DistArray) -> bool:
    form = array.shape, array.strides, array.itemsize
    return is_dense(*form, axis_order("F", array.ndim)) and not is_dense(*form, None)


def can_ask(mesh: Grid, where: Device) -> bool:
    return is_connected(parent_of(mesh)) and where is not META and not dry_runs


def allocate(header: Header, layout: Layout | None, where: Device) -> DistArray:
    tiling, arrays = tiling_of(header.shape, layout), []
    # A GPU has only the machine's byte order.
    dtype = header.dtype.newbyteorder("=") if where.name.startswith("cuda") else header.dtype
    order = axis_order("F" if header.is_fortran else "C", tiling.ndim)
    poll(where, tiling.grid, lambda: arrays.append(new_array(tiling, dtype, where, order)))
    return arrays[0]


def fill_with_parent(mesh: Grid, where: Device, fill: Callable[[], None]) -> None:
    """Let the ranks outside a mesh hear of an error in reading, too."""
    if can_ask(mesh, where) and parent_of(mesh).size > mesh.size:
        on_each_rank(HOST, parent_of(mesh), fill)
    else:
        fill()


def writer(namesake: Any) -> Callable[[Function], Function]:
    """`implements`, where scalars count as plain too: one rank alone may write those."""

    def declare(function: Function) -> Function:
        distributed = entry_point(operation()(function))

        @functools.wraps(function)
        def public(*args: Any, **kwargs: Any) -> Any:
            args, kwargs = (
                unwrap_scalars(args),
                {name: unwrap_scalars(value) for name, value in kwargs.items()},
            )
            is_ours = is_distributed([*args, *kwargs.values()])
            return (distributed if is_ours else namesake)(*args, **kwargs)

        dispatch_to(public, namesake)
        return cast(Function, public)

    return declare
