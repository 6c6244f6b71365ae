"""Elementwise kernels that are no ufuncs: any function of blocks, and fused programs."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...array.distarray import DistArray
from ...compiler.backends.interpreter import check_program
from ...compiler.expressions import Expression, where
from ...compiler.program import Errors, Program
from ...devices import Block, Device
from ...devices.base import DType, Kernel
from ...dispatch.operands import Context
from ...dispatch.operation import operation
from ...layout.layout import Layout, layout_of
from ...layout.region import Shape
from .recipe import as_input, recipe_for


@operation()
def map_elements(
    function: Callable[..., Block], dtype: DType, *operands: Any, layout: Layout | None = None
) -> DistArray:
    """The array of `dtype` whose parts are ``function(device, *parts of the operands)``.

    The operands are arrays in any layouts, and scalars. They arrive as blocks of one shape.
    A 0-d result is a scalar. Collective, as a ufunc.
    """
    context, inputs = Context.of(operands, layout), list(map(as_input, operands))
    kernel = kernel_of(functools.partial(function, context.device), context.device)
    return recipe_for(context, inputs, [None], [dtype], layout).run(kernel, inputs, [None])


@operation()
def select_elements(dtype: DType, *operands: Any, layout: Layout | None = None) -> DistArray:
    """`numpy.where` of a condition and two choices, which are as for `map_elements`."""
    context, inputs = Context.of(operands, layout), list(map(as_input, operands))
    recipe = recipe_for(context, inputs, [None], [dtype], layout)

    def formula(values: list[Any], errors: Errors) -> Expression:
        return where(values[0], values[1], values[2], dtype, errors)

    result = recipe.defer(formula, inputs) if recipe.may_wait else None
    return recipe.run(context.device.select, inputs, [None]) if result is None else result


def kernel_of(function: Callable[..., Block], device: Device) -> Kernel:
    """For a function that returns its result. It gets a chunk at a time, to spare memory."""

    def kernel(inputs: list[Any], outputs: tuple[Block, ...]) -> None:
        (output,) = outputs
        blocks = [device.xp.broadcast_to(device.from_host(x), output.shape) for x in inputs]
        for part in device.chunks(output.shape):
            device.copy(output[part], function(*(block[part] for block in blocks)))

    return kernel


def natural_layout(*operands: Any) -> Layout:
    """That of an elementwise result of these arrays and scalars. No communication."""
    inputs = list(map(as_input, operands))
    return layout_of(recipe_for(Context.of(inputs), inputs, [None], [np.dtype(bool)], None).tiling)


@operation(reads=slice(1, 2))
def run_program(
    program: Program,
    inputs: Sequence[Any],
    outs: Sequence[Any],
    dtypes: Sequence[DType],
    shape: Shape,
    arguments: Sequence[Any],
    layout: Layout | None,
) -> tuple[DistArray, ...]:
    """The program's results, in one pass. `outs`, in which None is a fresh array, may overlap.

    It runs on the mesh and the device of the arrays in `arguments` and `outs`.
    """
    context = Context.of([*arguments, *outs], layout)
    recipe = recipe_for(context, inputs, outs, dtypes, layout, shape=shape)
    check_program(program, context.device)
    results = recipe.run_with_transfers(program, inputs, outs)
    return results if len(outs) > 1 else (results,)
