"""What the functions that save do with their arguments."""

import functools
from collections.abc import Callable
from typing import Any, cast

from ..array.distarray import DistArray
from ..array.share import Share
from ..comm.local_errors import on_each_rank
from ..comm.opening import open_device
from ..comm.predicting import poll
from ..devices.selection import is_gpu_array
from ..dispatch.arguments import arrays_among, is_distributed, unwrap_scalars
from ..dispatch.operands import Context
from ..dispatch.operation import Function, operation
from ..dispatch.placing import mesh_of
from ..dispatch.results import axis_order
from ..layout.strides import dense_strides, is_dense
from ..layout.tiling import owned_by
from ..numpy.declaring import dispatch_to, entry_point
from ..ops.arrays import as_view
from .stored import Header


def array_to_save(value: Any) -> DistArray:
    """A plain array becomes rank 0's, with its memory order. That is collective."""
    if arrays_among([value]):
        return as_view(value)
    mesh = mesh_of(None)
    where = open_device(mesh, "cuda" if is_gpu_array(value) else "cpu")
    own = on_each_rank(where, mesh, lambda: Context(mesh, where).share(value))
    shape, dtype = own.tiling.shape, own.dtype
    forms = poll(where, mesh, lambda: (shape, dtype, own.blocks[0].flags.f_contiguous))
    if any(form[:2] != (shape, dtype) for form in forms):
        raise ValueError(
            "a plain array must be the same on every rank; wrap blocks with from_local"
        )
    at_first = own.on(where).mapped(owned_by(mesh, shape, 0), lambda block: block)
    order = axis_order("F" if forms[0][2] else "C", len(shape))
    return DistArray(at_first, dense_strides(shape, dtype.itemsize, order))


def in_npy_order(array: DistArray) -> tuple[Share, Header]:
    """The elements in the order in which a .npy file has them, and its header."""
    form = array.shape, array.strides, array.itemsize
    is_fortran = is_dense(*form, axis_order("F", array.ndim)) and not is_dense(*form, None)
    header = Header(array.shape, array.dtype, is_fortran=is_fortran)
    return (array.T if is_fortran else array)._share, header


def writer(namesake: Any) -> Callable[[Function], Function]:
    """`implements`, where scalars count as plain too: one rank alone may write those."""

    def declare(function: Function) -> Function:
        distributed = entry_point(operation()(function))

        @functools.wraps(function)
        def public(*args: Any, **kwargs: Any) -> Any:
            args = unwrap_scalars(args)
            kwargs = {name: unwrap_scalars(value) for name, value in kwargs.items()}
            is_ours = is_distributed([*args, *kwargs.values()])
            return (distributed if is_ours else namesake)(*args, **kwargs)

        dispatch_to(public, namesake)
        return cast(Function, public)

    return declare
