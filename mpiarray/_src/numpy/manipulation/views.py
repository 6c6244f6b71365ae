"""Other views of the same elements."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...array.distarray import Access, DistArray
from ...dispatch.arguments import is_scalar, partial_op
from ...layout.region import as_integers
from ...ops.arrays import as_array
from ...ops.views import component, permute, with_access
from ..creation.filled import zeros_like
from ..declaring import implements


@implements(np.transpose)
def transpose(a: DistArray, axes: Sequence[int] | None = None) -> DistArray:
    """A view with the axes permuted. No communication."""
    if axes is not None and len(as_integers(axes)) != a.ndim:
        raise ValueError("axes don't match array")
    order = normalize_axis_tuple(range(a.ndim)[::-1] if axes is None else as_integers(axes), a.ndim)
    return permute(a, order)


@implements(np.real)
def real(val: DistArray) -> DistArray:
    """The real part, as a view. No communication."""
    return _component(val, "real") if val.dtype.kind == "c" else val


@implements(np.imag)
def imag(val: DistArray) -> DistArray:
    """The imaginary part, as a view; read-only zeros if there is none. No communication."""
    if val.dtype.kind == "c":
        return _component(val, "imag")
    zeros = zeros_like(val, order="C")
    return with_access(zeros, Access.SCALAR if is_scalar(val) else Access.READ_ONLY)


def _component(array: DistArray, name: str) -> DistArray:
    if partial_op(array) not in (None, "sum"):  # only a sum goes component by component
        array = with_access(as_array(array), Access.READ_ONLY)
    return component(array, name)
