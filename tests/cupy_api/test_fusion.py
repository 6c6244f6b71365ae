"""The real CuPy traces each fused function into one kernel. Only the launch needs a GPU."""

import contextlib
import re

import cupy
import numpy as np
import pytest

from mpiarray._src.compiler.backends.cuda import fused_kernel
from mpiarray._src.transforms.fusing.graph import operand, program_for
from mpiarray._src.transforms.fusing.tracer import Tracer

from .loops import each_ufunc, gpu_loops


def without_memory(dtype):
    memory = cupy.cuda.UnownedMemory(4096, 64, None, 0)
    return cupy.ndarray((0, 2), dtype, cupy.cuda.MemoryPointer(memory, 0))


def kernel_of(function, *dtypes):
    """None if the function is to run step by step."""
    results = function(*(Tracer(operand(without_memory(dtype))) for dtype in dtypes))
    values = [result.value for result in (results if type(results) is tuple else [results])]
    program, inputs = program_for(values)
    fused = fused_kernel(cupy, program)
    if fused is None:
        return None
    arguments = [value[()] if type(value) is np.ndarray else value for value in inputs]
    with contextlib.suppress(cupy.cuda.runtime.CUDARuntimeError):
        fused(*arguments, *(without_memory(value.dtype) for value in values))
    *_, (kernel, _) = fused._memo.values()
    assert fused.new_fusion is None and isinstance(kernel, cupy.ElementwiseKernel)
    return kernel


@each_ufunc
def test_every_loop_but_the_power_of_signed_integers_is_fused(ufunc):
    for types in gpu_loops(ufunc):
        codes = types[: ufunc.nin]
        needs_check = ufunc is np.power and np.dtype(codes[0]).kind == "i"
        assert (kernel_of(ufunc, *codes) is None) == needs_check, types


@pytest.mark.parametrize("code", "?BilefdFD")
def test_scalars_casts_and_choices(code):
    def function(a, z):
        return np.where(a, a * 2, 1) + z.real, z.imag.astype(code), np.ones_like(a), a

    kernel = kernel_of(function, code, "F")
    assert sum(not parameter.is_const for parameter in kernel.in_params) == 4
    assert not re.search(r"astype_\w+\(\S*complex\S* &in0, (?!\S*complex)", kernel.preamble)


def test_single_precision_stays_single_and_scalars_are_arguments():
    kernel = kernel_of(lambda a, b: 0.2 * (a + b) + 3, "f", "f")
    assert "double" not in kernel.operation
    assert kernel is kernel_of(lambda a, b: 0.7 * (a + b) + 5, "f", "f")
