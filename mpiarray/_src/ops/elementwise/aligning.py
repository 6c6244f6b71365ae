"""An elementwise kernel from within another base operation."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...array.distarray import DistArray
from ...array.share import AnyTiling, Share
from ...devices import Block
from ...devices.base import DType
from ...dispatch.operands import Context
from ...layout.layout import Layout
from ...primitives.blockwise import Kernel
from .mapping import kernel_of, run_kernel
from .recipe import Recipe, as_input


class Elementwise:
    """The inputs of one kernel. A mask, if there is one, is the kernel's last input."""

    def __init__(self, context: Context, inputs: Sequence[Any], where: Any = True) -> None:
        self._context, self._inputs, self._where = context, list(map(as_input, inputs)), where

    def natural_tiling(self) -> AnyTiling:
        return Recipe(self._context, self._inputs, [None], [np.dtype(bool)]).tiling

    def run(self, kernel: Kernel, targets: Sequence[Share]) -> None:
        (out,) = map(DistArray, targets)
        run_kernel(self._context, kernel, self._inputs, out.dtype, out, self._where)

    def mapped(self, function: Callable[..., Block], dtype: DType, layout: Layout | None) -> Any:
        kernel = kernel_of(function, self._context.device)
        return run_kernel(self._context, kernel, self._inputs, dtype, layout=layout)
