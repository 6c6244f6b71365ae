"""Arguments as arrays, and results where the caller wants them."""

from typing import Any

from ..array.distarray import Access, DistArray
from ..dispatch.arguments import stacked
from ..dispatch.operands import Context, reduce_partials
from ..dispatch.operation import operation
from ..dispatch.results import destination, written_to
from ..layout.layout import Layout
from .views import with_access


def as_view(value: Any, *others: Any, layout: Layout | None = None) -> DistArray:
    """`value` as a `DistArray`, itself if it is one. No communication.

    A plain array counts as replicated, on the mesh and the device of the arrays among `others`.
    Without any, the mesh is that of `layout`, or else the default one.
    """
    context, value = Context.of((value, *others), layout), stacked(value)
    if isinstance(value, DistArray):
        return value
    return DistArray(context.share(value).on(context.device))


def as_array(value: Any, *others: Any, layout: Layout | None = None) -> DistArray:
    """`as_view`, with the terms combined if it is `Partial`. That is collective."""
    array = as_view(value, *others, layout=layout)
    return combine_terms(array) if array._share.tiling.partial_op else array


def fresh_copy(value: Any, *others: Any) -> DistArray:
    """A writable copy of `as_view`, also of a scalar."""
    return as_view(value, *others)[...].copy()


@operation()
def combine_terms(array: DistArray) -> DistArray:
    return DistArray(reduce_partials(array._share))


def move_result(result: DistArray, out: Any, layout: Layout | None) -> DistArray:
    """A fresh `result`, copied if the caller wants it in `out` or in `layout`."""
    return result if out is None and layout is None else copy_result(result, out, layout)


@operation()
def copy_result(result: DistArray, out: Any, layout: Layout | None) -> DistArray:
    share = result._share
    return written_to(share, destination(share.tiling, share.dtype, share.device, out, layout))


def as_scalar(fresh: DistArray) -> DistArray:
    """A fresh result, as a scalar where NumPy would return one."""
    if fresh.ndim or not fresh._share.tiling.is_replicated:
        return fresh
    return with_access(fresh, Access.SCALAR)


def as_scratch(fresh: DistArray) -> DistArray:
    """A fresh result that can be written to, even if it is a scalar."""
    return fresh if fresh._access is Access.WRITABLE else with_access(fresh, Access.WRITABLE)
