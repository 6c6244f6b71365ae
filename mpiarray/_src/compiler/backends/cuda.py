"""A program as one CUDA kernel. NumPy has chosen each step's loop; `cupy.fuse` writes the code."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...devices import Device
from ...devices.base import DType, Kernel, Outputs
from ...devices.cuda_ufuncs import converted, is_integer_power, loop_for
from ...layout.caching import cached
from ..program import Basic, Program, Step

# The compiler contracts no such product with a sum, so fusing changes no bit.
_ROUNDED_PRODUCT = "out0 = sizeof(in0) == 8 ? out0_type(__dmul_rn({0}, {1})) : __fmul_rn({0}, {1})"
_PRODUCTS = {np.multiply: ("in0", "in1"), np.square: ("in0", "in0")}


def kernel_for(program: Program, device: Device, step_by_step: Kernel) -> Kernel:
    fused = fused_kernel(device.xp, program)
    if fused is None:
        return step_by_step

    def kernel(inputs: list[Any], outputs: Outputs) -> None:
        device.xp  # noqa: B018, makes its GPU the current one
        fused(*inputs, *outputs)

    return kernel


@cached
def fused_kernel(xp: Any, program: Program) -> Callable[..., None] | None:
    """None if exponents need a check. Scalars are arguments, so a new value needs no new kernel."""
    dtypes, count = program.dtypes(), len(program.inputs)
    functions = [_function(xp, s, [dtypes[n] for n in s.arguments]) for s in program.steps]
    if None in functions:
        return None

    def mpiarray_fused(*arguments: Any) -> None:
        values = [*arguments[:count]]
        for step, function in zip(program.steps, functions, strict=True):
            found = function(*(values[value] for value in step.arguments))
            results = zip(found if step.dtypes[1:] else (found,), step.dtypes, strict=True)
            # A cast or a component may be an input's memory, which an output may overwrite.
            copies = isinstance(step.function, Basic)
            values += [result.astype(dtype, copy=copies) for result, dtype in results]
        for output, value in zip(arguments[count:], program.results, strict=True):
            xp.copyto(output, values[value])

    return xp.fuse(mpiarray_fused)


def _function(xp: Any, step: Step, dtypes: list[DType]) -> Any:
    if step.function is Basic.CAST:
        return lambda value: converted(xp, value, step.dtypes[0])
    if isinstance(step.function, Basic):
        return getattr(xp, step.function.value)
    if step.function in _PRODUCTS and dtypes[0].char in "fd":
        return _rounded_product(xp, step.function)
    function, loop = loop_for(xp, step.function, dtypes, {})
    if is_integer_power(step.function, loop):
        return None
    return lambda *values: function(*map(converted, [xp] * len(values), values, loop))


@cached
def _rounded_product(xp: Any, ufunc: np.ufunc) -> Any:
    loops = tuple(f"{code * ufunc.nin}->{code}" for code in "fd")
    routine = _ROUNDED_PRODUCT.format(*_PRODUCTS[ufunc])
    return xp._core.create_ufunc(f"mpiarray_{ufunc.__name__}", loops, routine)
