"""Any elementwise function of blocks, as a base operation."""

from collections.abc import Callable
from typing import Any

from ...array.distarray import DistArray
from ...devices import Block
from ...devices.base import DType
from ...dispatch.operands import Context
from ...dispatch.operation import operation
from ...layout.layout import Layout
from .aligning import Elementwise


@operation()
def map_elements(
    function: Callable[..., Block], dtype: DType, *operands: Any, layout: Layout | None = None
) -> DistArray:
    """The array of `dtype` whose parts are ``function(device, *parts of the operands)``.

    The operands are arrays in any layouts, and scalars. They arrive as blocks of one shape.
    A 0-d result is a scalar. Collective, as a ufunc.
    """
    context = Context.of(operands, layout)
    return Elementwise(context, operands).mapped(
        lambda *blocks: function(context.device, *blocks), dtype, layout
    )
