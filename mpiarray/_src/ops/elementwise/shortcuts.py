"""The usual ufunc call, decided once for each form of its operands.

On small arrays the rules would cost more than the arithmetic, although their answers are cached.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...array.distarray import NUMBERS, Access, DistArray
from ...array.share import TiledShare
from ...devices import HOST, Device
from ...devices.base import DType
from ...diagnostics.recording import dry_runs
from ...dispatch.placing import is_automatic_call
from ...layout.caching import cached
from ...layout.plans.cells import Cutting
from ...layout.strides import Strides, memory_order
from ...layout.tiling import Tiling
from ...primitives.blockwise import Kernel, blockwise, cell_by_cell, cutting_for, is_near
from ...rules.elementwise import elementwise_rule, output_rule
from ...settings import WATCHES_CALLS

_WEAK = frozenset({bool, float, complex})
_WRITABLE, _SCALAR = Access.WRITABLE, Access.SCALAR  # looking an Enum's member up is slow

Form = tuple[Tiling, DType, Strides | None, Device]
"""Of an array. A scalar's form is its type; but an integer's is itself, since it may not fit."""


class _Recipe(NamedTuple):
    tiling: Tiling
    dtype: DType
    device: Device
    cutting: Cutting | None
    kernel: Kernel
    is_grown: bool
    """Whether the result is larger than each operand."""


def of_scalar(ufunc: np.ufunc, inputs: Sequence[Any]) -> DistArray | None:
    """The result for one of our scalars on the host, alone or after a number; else None."""
    scalar = inputs[-1]
    if type(scalar) is not DistArray or scalar._access is not _SCALAR or WATCHES_CALLS:
        return None
    share = scalar._share
    if share.device is not HOST or not (
        len(inputs) == 1 or (len(inputs) == 2 and type(inputs[0]) in NUMBERS)
    ):
        return None
    block = np.asarray(ufunc(*inputs[:-1], share.block))
    return DistArray(TiledShare(block, share.tiling, HOST), None, _SCALAR)


def usual_call(ufunc: np.ufunc, inputs: Sequence[Any], out: Any = None) -> DistArray | None:
    """The result of a ufunc with one, or None if the call needs the general path."""
    forms: list[Any] = []
    values = []
    for value in inputs:
        kind = type(value)
        if kind is DistArray and type(share := value._share) is TiledShare:
            values.append(share.block)
            forms.append((share.tiling, share.block.dtype, value._strides, share.device))
        elif kind is int or kind in _WEAK or isinstance(value, np.inexact):
            values.append(value)
            forms.append(value if kind is int else kind)
        else:
            return None
    if out is not None:
        return _into(out, ufunc, inputs, forms)
    recipe = _recipe(ufunc, None, *forms)
    if recipe is None:
        return None
    tiling, dtype, device, cutting, kernel, is_grown = recipe
    if is_grown and is_automatic_call():
        return None
    block = device.empty(tiling.local_shape, dtype)
    if cutting is not None:
        cell_by_cell(kernel, cutting, values, (block,), device)
    elif block.size:
        kernel(values, (block,))
    return DistArray(TiledShare(block, tiling, device), None, _WRITABLE if tiling.ndim else _SCALAR)


def _into(out: Any, ufunc: np.ufunc, inputs: Sequence[Any], forms: list[Any]) -> DistArray | None:
    if type(out) is not DistArray or out._access is not Access.WRITABLE or dry_runs:
        return None
    target = out._share
    if type(target) is not TiledShare:
        return None
    recipe = _recipe(ufunc, (target.tiling, target.block.dtype, None, target.device), *forms)
    if recipe is None:
        return None
    operands = [value._share if type(value) is DistArray else value for value in inputs]
    blockwise(recipe.kernel, operands, [target])
    return out


@cached
def _recipe(ufunc: np.ufunc, out: Form | None, *forms: Any) -> _Recipe | None:
    """Raises what the general path would."""
    arrays = [form for form in forms if type(form) is tuple]
    if not arrays or not all(_is_usual(form, arrays[0]) for form in filter(None, [*arrays, out])):
        return None
    device, samples = arrays[0][3], list(map(_sample, forms))
    dtype = ufunc(*samples, out=out and _sample(out)).dtype
    device.check_ufunc(ufunc, samples, {})
    signature = tuple((tiling, dtype.itemsize) for tiling, dtype, _, _ in arrays)
    result = elementwise_rule(signature, ()).result if out is None else out[0]
    if not (result.ndim or result.is_replicated):
        return None
    if output_rule(signature, (), result, dtype.itemsize).result is not result:
        return None
    device.check_dtype(dtype)
    if not all(is_near(tiling, result) for tiling, _ in signature):
        return None
    operands = ((form[0], form[1].itemsize) if type(form) is tuple else None for form in forms)
    kernel = device.kernel_for(ufunc, result.local_shape)
    is_grown = all(tiling.size < result.size for tiling, _ in signature)
    return _Recipe(result, dtype, device, cutting_for(result, *operands), kernel, is_grown)


def _is_usual(form: Form, first: Form) -> bool:
    """With values, on the mesh and the device of the first, in C order, and no broadcast view."""
    tiling, _, strides, device = form
    if tiling.grid is not first[0].grid or device is not first[3] or not device.has_values:
        return False
    is_plain = strides is None or not (0 in strides or memory_order(tiling.shape, strides))
    return is_plain and not tiling.partial_op


def _sample(form: Any) -> Any:
    if type(form) is tuple:
        return np.empty(0, form[1])
    return form if type(form) is int else form(1)
