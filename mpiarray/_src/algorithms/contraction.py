"""The product of two arrays, panel by panel: fetch the operands, multiply, deliver the terms."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ..array.share import Share, TiledShare
from ..comm.mesh import squared
from ..comm.opening import open_device
from ..devices import Block, Device
from ..devices.base import DType
from ..layout.grid import group_size
from ..layout.region import Region, Span, shape_of
from ..layout.tiling import Tiling, window
from ..primitives.combine import resolve
from ..primitives.redistribute import copy_into
from ..primitives.transfer import moved, transferred
from ..rules.contraction import contraction_rule, gains_on_two_axes, on_two_axes
from ..rules.panels import Loop, panels_for, with_owners
from ..rules.product import Labels, Product
from .local_product import multiply_blocks

Panel = Mapping[int, Span]
"""For each label that is cut into panels, the span of one of them."""


def accumulator(dtype: DType) -> DType:
    """The dtype in which NumPy adds up products of `dtype`."""
    if dtype.kind in "mM":
        return np.dtype(np.int64)
    return np.dtype(np.float32) if dtype == np.float16 else dtype


def contract(
    product: Product, operands: Sequence[TiledShare], target: Tiling, dtype: DType, device: Device
) -> TiledShare:
    """The product in fresh C-contiguous memory, with the operands cast to `dtype`. Collective.

    If `target` is `Partial`, it is a sum.
    """
    if gains_on_two_axes(product, target):
        square = squared(product.grid, device.has_values)
        if device.has_values:
            open_device(square, device.name)  # or its channels would stage GPU buffers
        product, tiling = on_two_axes(product, square)
        pairs = zip(operands, product.operands, strict=True)
        placed = (moved(share.on(device), wanted) for share, (wanted, _) in pairs)
        return moved(contract(product, list(placed), tiling, dtype, device), target)
    choice = contraction_rule(product, target)
    loops = panels_for(product, choice.operands, choice.result, target).loops
    outer = [loop for loop in loops if loop.label in product.output]
    factors = [
        _Factor(*given, dtype, device)
        for given in zip(operands, product.inputs, choice.operands, strict=True)
    ]

    def terms_of(panel: Panel, into: TiledShare | None = None) -> TiledShare:
        tiling = _window(choice.result, _region(choice.result, product.output, panel))
        terms = into or Share.empty(tiling, accumulator(dtype), device)
        _add_up(product, factors, ({**panel, **p} for p in _panels(loops[len(outer) :])), terms)
        return terms

    is_direct = choice.result is target
    if not (outer or is_direct or target.partial_op):
        return _cast(resolve(terms_of({}), target, scratch=True), dtype)
    result = Share.empty(target, accumulator(dtype), device)
    for panel in _panels(outer):
        part = _part(result, _region(target, product.output, panel))
        if is_direct:
            terms_of(panel, part)
        else:
            copy_into(terms_of(panel), part)
    return _cast(result, dtype)


class _Factor:
    """An operand, and the panel of it that was fetched last."""

    def __init__(
        self, share: TiledShare, labels: Labels, wanted: Tiling, dtype: DType, device: Device
    ) -> None:
        self.share, self.labels, self.wanted = share, labels, wanted
        self.dtype, self.device = dtype, device
        self._held: tuple[Region, TiledShare] | None = None

    def fetch(self, panel: Panel) -> Block:
        """This rank's block of the operand's part in `panel`. Collective."""
        region = _region(self.wanted, self.labels, panel)
        if self._held is None or self._held[0] != region:
            self._held = None  # so that the next panel can take its memory
            part = _part(self.share, region)
            if region:
                part = part.mapped(with_owners(part.tiling), lambda block: block)
            part = transferred(part, _window(self.wanted, region))
            if self.dtype.kind not in "mM":  # NumPy multiplies times as numbers without units
                part = _cast(part, self.dtype)
            self._held = region, _cast(part.on(self.device), accumulator(self.dtype))
        return self._held[1].block


def _add_up(
    product: Product, factors: Sequence[_Factor], panels: Iterator[Panel], terms: TiledShare
) -> None:
    has_replicas = group_size(product.grid, terms.tiling.replica_axes) > 1
    for number, panel in enumerate(panels):
        first, second = (factor.fetch(panel) for factor in factors)
        if terms.block.size and first.size:
            multiply_blocks(product, first, second, terms, has_replicas, adds=number > 0)
        elif terms.block.size and not number:
            terms.block.fill(0)
        del first, second  # so that the next panels can take their memory


def _panels(loops: Sequence[Loop]) -> Iterator[Panel]:
    spans = [
        [(label, (start, min(start + width, length))) for start in range(0, length, width)]
        for label, length, width in loops
    ]
    return map(dict, itertools.product(*spans))


def _region(tiling: Tiling, labels: Labels, panel: Panel) -> Region:
    """The part of the array that is in `panel`, or () if that is all of it."""
    if panel.keys().isdisjoint(labels):
        return ()
    return tuple([panel.get(label, (0, n)) for label, n in zip(labels, tiling.shape, strict=True)])


def _window(tiling: Tiling, region: Region) -> Tiling:
    return window(tiling, tuple(s for s, _ in region), shape_of(region)) if region else tiling


def _part(share: TiledShare, region: Region) -> TiledShare:
    """A view of `region`."""
    return share.indexed(tuple([range(*span) for span in region])) if region else share


def _cast(share: TiledShare, dtype: DType) -> TiledShare:
    return share if share.dtype == dtype else share.copied(dtype)
