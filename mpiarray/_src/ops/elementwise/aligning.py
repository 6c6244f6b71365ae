"""What all elementwise operations share: choosing where to compute, and getting there."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...array.distarray import DistArray
from ...array.share import BoxShare, Share, TiledShare
from ...devices import Block
from ...devices.base import DType
from ...dispatch.arguments import as_mask, is_stretched, unstretched
from ...dispatch.operands import Context, signature_of
from ...dispatch.results import assign, common_order, destination
from ...layout.boxes.tiling import BoxTiling
from ...layout.layout import Layout
from ...layout.region import Shape
from ...layout.tiling import Tiling, replicated, without_partials
from ...primitives.blockwise import Kernel, blockwise
from ...primitives.sweep import sweep
from ...rules.boxes import leading_boxes
from ...rules.elementwise import check_output_shape, elementwise_rule, output_rule


class Elementwise:
    """The inputs of one operation. A mask, if there is one, is the last of `operands`."""

    def __init__(
        self, context: Context, inputs: Sequence[Any], where: Any = True, least: Shape = ()
    ) -> None:
        self.device, self.masked = context.device, where is not True
        self.least: Shape = least
        """What the result's shape includes, such as broadcast views, which travel unstretched."""
        inputs = [*inputs, as_mask(where)] if self.masked else inputs
        if stretched := [value.shape for value in inputs if is_stretched(value)]:
            self.least = np.broadcast_shapes(least, *stretched)
            inputs = list(map(unstretched, inputs))
        self._inputs = inputs
        self.operands = [context.operand(value) for value in inputs]
        if self.masked:
            self.operands[-1] = context.share(inputs[-1])
        shares = [operand for operand in self.operands if isinstance(operand, Share)]
        self._leading_boxes = None
        if BoxShare in map(type, shares):  # the rules know only placements
            self.least = np.broadcast_shapes(self.least, *(share.tiling.shape for share in shares))
            self._leading_boxes = leading_boxes(signature_of(shares), self.least)
            shares = [share for share in shares if type(share) is TiledShare]
        self._signature = signature_of(shares) or ((replicated(context.mesh, ()), 0),)

    def natural_tiling(self, outs: Sequence[Any] = ()) -> Tiling | BoxTiling:
        """Where a fresh result goes. Beside a given output, it goes with that."""
        for out in outs:
            if isinstance(out, DistArray):
                return without_partials(out._share.tiling)
        return self._leading_boxes or elementwise_rule(self._signature, self.least).result

    def run(self, kernel: Kernel, targets: Sequence[Share], in_pieces: bool = False) -> None:
        """Fill `targets`, through a buffer for each that is not where the work is best done."""
        work = self._workplace(targets[0])
        buffers = [self._buffer_for(target, work) for target in targets]
        (sweep if in_pieces else blockwise)(kernel, self.operands, buffers)
        for target, buffer in zip(targets, buffers, strict=True):
            if buffer is not target:
                assign(target, buffer)

    def mapped(self, function: Callable[..., Block], dtype: DType, layout: Layout | None) -> Any:
        """The result of a `function` of blocks and scalars that has no `out=`."""
        device = self.device

        def kernel(inputs: list[Any], outputs: tuple[Block, ...]) -> None:
            (output,) = outputs
            blocks = [device.xp.broadcast_to(device.from_host(x), output.shape) for x in inputs]
            for part in device.chunks(output.shape):
                device.copy(output[part], function(*(block[part] for block in blocks)))

        natural = self.natural_tiling()
        order = common_order("K", self._inputs, natural)
        target, result = destination(natural, dtype, device, None, layout, order)
        self.run(kernel, [target])
        return result

    def _workplace(self, target: Share) -> Tiling | BoxTiling:
        tiling, itemsize = target.tiling, target.dtype.itemsize
        if type(target) is BoxShare:
            check_output_shape(self._signature, self.least, tiling.shape)
            return tiling
        return output_rule(self._signature, self.least, tiling, itemsize).result

    def _buffer_for(self, target: Share, work: Tiling | BoxTiling) -> Share:
        if target.tiling is work and target.device is self.device:
            return target
        if target.tiling.shape != work.shape:
            raise ValueError(f"the outputs differ in shape: {work.shape} and {target.tiling.shape}")
        self.device.check_dtype(target.dtype)
        buffer = Share.empty(work, target.dtype, self.device)
        if self.masked:
            assign(buffer, target)
        return buffer
