"""How an elementwise kernel runs: decided from the forms of its arguments, and then reused.

On small arrays the decisions would cost more than the arithmetic.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...array.deferred import is_large
from ...array.distarray import NUMBERS, Access, DistArray
from ...array.share import AnyTiling, Share, TiledShare
from ...compiler.program import Program
from ...devices.base import DType, Kernel
from ...dispatch.arguments import (
    SCALARS,
    check_writable,
    is_stretched,
    plain_array,
    stacked,
    unstretched,
)
from ...dispatch.operands import Context, writable_share
from ...dispatch.placing import is_automatic_call, spread_if_grown
from ...dispatch.results import assign, common_order, destination
from ...layout.boxes.tiling import BoxTiling
from ...layout.caching import CACHE_SIZE, forgetters
from ...layout.layout import Layout, checked_layout
from ...layout.region import Shape
from ...layout.tiling import Tiling, replicated, without_partials
from ...primitives.blockwise import blockwise, cell_by_cell, cutting_for, is_near
from ...primitives.sweep import sweep
from ...rules.elementwise import check_output_shape, elementwise_rule, leading_boxes, output_rule
from . import deferring
from .deferring import Formula, is_numeric

_ANY_VALUE = NUMBERS | {type(None)}
_READY = (DistArray, *SCALARS)
_recipes: "dict[tuple[object, ...], Recipe]" = {}
forgetters.append(_recipes.clear)


def form_of(value: Any) -> object:
    """All that a recipe may know of an argument. None if no recipe for it can be reused.

    Of a Python integer that is the bits that it needs, since it may not fit the arrays' dtype.
    """
    kind = type(value)
    if kind is int:
        bits = value.bit_length() if value >= 0 else ~(~value).bit_length()
        return bits if -100 < bits < 100 else value
    if kind in _ANY_VALUE:
        return kind
    if kind is DistArray:
        share = value._share
        return share.tiling, share.dtype, value._strides, share.device
    return (value.shape, value.dtype) if kind is np.ndarray else None


def as_input(value: Any) -> Any:
    """A scalar, or an array with a shape and a dtype. Lists of `DistArray`s are stacked."""
    if type(value) in (list, tuple):
        value = stacked(value)
    return value if isinstance(value, _READY) else plain_array(value)


class Recipe:
    """Where a kernel runs, how its inputs get there, and where its results go. It holds no array.

    `inputs` come from `as_input`; if `masked`, the last is the mask. There is a dtype for each of
    `outs`, in which None asks for a fresh array. The results broadcast at least to `shape`.
    """

    def __init__(
        self,
        context: Context,
        inputs: Sequence[Any],
        outs: Sequence[Any],
        dtypes: Sequence[DType],
        layout: Layout | None = None,
        masked: bool = False,
        order: str | None = "K",
        shape: Shape = (),
    ) -> None:
        self.context, self.dtypes, self.layout, self.masked = context, dtypes, layout, masked
        self.device = context.device
        operands = self._operands(inputs)
        held: Any = [
            (x.tiling, x.dtype.itemsize) if isinstance(x, Share) else None for x in operands
        ]
        signature = tuple(filter(None, held))
        # The rules see neither boxes nor what broadcast views repeat, only the shapes of both.
        unseen = [tiling.shape for tiling, _ in signature if type(tiling) is BoxTiling]
        unseen += [value.shape for value in inputs if is_stretched(value)]
        self._shape = np.broadcast_shapes(shape, *unseen)
        tiled = tuple(pair for pair in signature if type(pair[0]) is Tiling)
        self._signature = tiled or ((replicated(context.mesh, ()), 0),)
        tiling: Any = self._natural_tiling(signature, outs)
        self.tiling = tiling
        """Of a fresh result, unless `layout` says otherwise."""
        self.order = common_order(order, inputs, self.tiling)
        self.access = Access.WRITABLE if self.tiling.ndim else Access.SCALAR
        self.is_direct = self._is_direct(list(itertools.compress(inputs, held)), outs)
        """Whether the kernel can take the blocks as they are, but for the edges of shifted ones."""
        self._cutting = cutting_for(tiling, *held) if self.is_direct else None
        self._is_grown = all(other.size < tiling.size for other, _ in signature)
        self.may_wait = is_large(tiling) and self._is_formula(inputs, outs)
        """Whether `defer` may take the place of `run`."""

    def defer(self, formula: Formula, inputs: Sequence[Any], out: Any = None) -> DistArray | None:
        """As `deferring.elementwise`."""
        tiling = self.tiling
        if out is None and self._is_grown and spread_if_grown(tiling, self.dtypes[0]) is not tiling:
            return None
        return deferring.elementwise(formula, inputs, out, self.context, tiling)

    def _is_formula(self, inputs: Sequence[Any], outs: Sequence[Any]) -> bool:
        """Whether numbers give one result in C order, which is best computed where it ends up."""
        (out, *others), dtype = outs, self.dtypes[0]
        if others or self.masked or self.layout is not None or not self.device.has_values:
            return False
        if out is None and self.order is not None:
            return False
        if out is not None and not (self._is_usable_in_place(out) and is_numeric(out.dtype)):
            return False
        if not (
            is_numeric(dtype)
            and all(is_numeric(np.result_type(getattr(x, "dtype", type(x)))) for x in inputs)
        ):
            return False
        if out is not None:
            check_writable(out, "the output array")
        self.device.check_dtype(dtype)
        itemsize = (dtype if out is None else out.dtype).itemsize
        return (
            output_rule(self._signature, self._shape, self.tiling, itemsize).result is self.tiling
        )

    def run(self, kernel: Kernel, inputs: Sequence[Any], outs: Sequence[Any]) -> Any:
        """The result for arguments of the recipe's forms; a tuple if there are several."""
        # In an automatic call, `destination` spreads a result that has outgrown its operands.
        if not self.is_direct or (self._is_grown and is_automatic_call()):
            return self.run_with_transfers(kernel, inputs, outs)
        (out,) = outs
        blocks = [x._share.block if type(x) is DistArray else x for x in inputs]  # type: ignore[attr-defined]
        if out is None:
            block = self.device.empty(self.tiling.local_shape, self.dtypes[0])
            out = DistArray(TiledShare(block, self.tiling, self.device), None, self.access)
        else:
            target = writable_share(out, "the output array")
            if self._cutting is not None:  # one cell may write what the next one reads
                blockwise(kernel, [getattr(x, "_share", x) for x in inputs], [target])
                return out
            (block,) = target.blocks
        if self._cutting is not None:
            cell_by_cell(kernel, self._cutting, blocks, (block,), self.device)
        elif block.size:
            kernel(blocks, (block,))
        return out

    def run_with_transfers(
        self, kernel: Kernel | Program, inputs: Sequence[Any], outs: Sequence[Any]
    ) -> Any:
        operands = self._operands(inputs)
        targets = [
            destination(self.tiling, dtype, self.device, out, self.layout, self.order)
            for dtype, out in zip(self.dtypes, outs, strict=True)
        ]
        self._fill([target.share for target in targets], kernel, operands)
        return targets[0].result if len(outs) == 1 else tuple(t.result for t in targets)

    def _fill(self, targets: Sequence[Share], kernel: Any, operands: list[Any]) -> None:
        """Through a buffer for each target that is not where the work is best done."""
        work = self._compute_tiling(targets[0])
        buffers = [self._buffer_for(target, work) for target in targets]
        (sweep if isinstance(kernel, Program) else blockwise)(kernel, operands, buffers)
        for target, buffer in zip(targets, buffers, strict=True):
            if buffer is not target:
                assign(target, buffer)

    def _operands(self, inputs: Sequence[Any]) -> list[Any]:
        """Shares and scalars. A broadcast view travels with each element once."""
        operands = [self.context.operand(unstretched(value)) for value in inputs]
        if self.masked and not isinstance(operands[-1], Share):
            operands[-1] = self.context.share(operands[-1])
        return operands

    def _natural_tiling(self, signature: Any, outs: Sequence[Any]) -> AnyTiling:
        for out in outs:
            if isinstance(out, DistArray):
                return without_partials(out._share.tiling)
        if any(type(tiling) is BoxTiling for tiling, _ in signature):
            shape = np.broadcast_shapes(self._shape, *(tiling.shape for tiling, _ in signature))
            if boxes := leading_boxes(signature, shape):
                return boxes
        return elementwise_rule(self._signature, self._shape).result

    def _is_direct(self, arrays: Sequence[Any], outs: Sequence[Any]) -> bool:
        tiling, (out, *others), dtype = self.tiling, outs, self.dtypes[0]
        if others or self._shape or self.layout is not None or type(tiling) is not Tiling:
            return False
        used = arrays if out is None else [*arrays, out]
        if not arrays or not all(map(self._is_usable_in_place, used)):
            return False
        if out is not None:
            check_writable(out, "the output array")  # before the rule finds fault with its shape
            dtype = out.dtype
        elif self.order is not None or not (tiling.ndim or tiling.is_replicated):
            return False
        self.device.check_dtype(dtype)
        work = output_rule(self._signature, (), tiling, dtype.itemsize).result
        return work is tiling and all(is_near(x._share.tiling, tiling) for x in arrays)

    def _is_usable_in_place(self, array: Any) -> bool:
        """Whether it is one block of final values, on the mesh and the device of the call."""
        if type(array) is not DistArray or not isinstance(share := array._share, TiledShare):
            return False
        is_here = share.tiling.grid is self.context.mesh and share.device is self.device
        return is_here and self.device.has_values and not share.tiling.partial_op

    def _compute_tiling(self, target: Share) -> AnyTiling:
        tiling = target.tiling
        if isinstance(tiling, BoxTiling):
            check_output_shape(self._signature, self._shape, tiling.shape)
            return tiling
        return output_rule(self._signature, self._shape, tiling, target.dtype.itemsize).result

    def _buffer_for(self, target: Share, work: AnyTiling) -> Share:
        if target.tiling is work and target.device is self.device:
            return target
        if target.tiling.shape != work.shape:
            raise ValueError(f"the outputs differ in shape: {work.shape} and {target.tiling.shape}")
        self.device.check_dtype(target.dtype)
        buffer = Share.empty(work, target.dtype, self.device)
        if self.masked:
            assign(buffer, target)
        return buffer


def recipe_for(
    context: Context,
    inputs: Sequence[Any],
    outs: Sequence[Any],
    dtypes: Sequence[DType],
    layout: Layout | None,
    masked: bool = False,
    order: str = "K",
    shape: Shape = (),
) -> Recipe:
    """`Recipe` of these arguments, made only if none is known for their forms."""
    layout = None if layout is None else checked_layout(layout)
    key = ((context, layout, masked, order, shape, *dtypes), *map(form_of, (*inputs, *outs)))
    recipe = _recipes.get(key)
    if recipe is None:
        recipe = Recipe(context, inputs, outs, dtypes, layout, masked, order, shape)
        remember(_recipes, key, recipe, (*inputs, *outs))
    return recipe


def remember(recipes: dict[Any, Any], key: tuple[Any, ...], recipe: Recipe, arguments: Any) -> None:
    """Keep a recipe under `key`, which has the forms of `arguments`, if they alone decided it.

    Without an array of ours the default mesh did, and across meshes it matters what is a scalar.
    """
    meshes = {id(x._share.tiling.grid) for x in arguments if isinstance(x, DistArray)}
    if meshes == {id(recipe.context.mesh)} and not any(form is None for form in key):
        if len(recipes) >= CACHE_SIZE:
            del recipes[next(iter(recipes))]
        recipes[key] = recipe
