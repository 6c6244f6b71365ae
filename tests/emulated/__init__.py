"""The real CuPy on an x86-64 CPU: see README.md."""

import ctypes
import functools
import os
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from . import compiler
from .libraries import replace_libraries

_OnLaunch = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int64, ctypes.c_int64)


class Launch(NamedTuple):
    name: str
    blocks: int
    terms: int
    """How many elements it has reduced."""


@dataclass
class Counts:
    """What a GPU would have been asked to do."""

    kernels: int = 0
    synchronisations: int = 0
    uploaded_bytes: int = 0
    downloaded_bytes: int = 0
    pinned_bytes: int = 0
    launches: list[Launch] = field(default_factory=list)


@functools.cache
def install():
    """Before CuPy is imported."""
    os.environ["CUPY_ACCELERATORS"] = ""  # CUB is compiled for real GPUs
    runtime = ctypes.CDLL(str(compiler.runtime_library()), ctypes.RTLD_GLOBAL)
    _redirect_to(runtime)
    import cupy

    cupy.cuda.compiler._compile_module_with_cache = _compile_module
    replace_libraries(cupy)
    return runtime


def _redirect_to(runtime):
    """CuPy does not export the functions of its CUDA runtime, but its symbol table lists them."""
    (path,) = compiler.CUPY.with_name("cupy_backends").glob("cuda/api/runtime.*.so")
    rows = map(
        str.split, subprocess.check_output(["nm", "--defined-only", path], text=True).splitlines()
    )
    offsets = {name: int(offset, 16) for offset, _, name in rows}
    loaded = ctypes.cast(ctypes.CDLL(str(path)).PyInit_runtime, ctypes.c_void_p).value
    start = loaded - offsets["PyInit_runtime"]
    for name, offset in offsets.items():
        if name.startswith("cuda") and (ours := getattr(runtime, f"our_{name}", None)):
            failed = runtime.emulated_redirect(ctypes.c_void_p(start + offset), ours)
            assert not failed, f"{name} cannot be replaced"


def _compile_module(source, options=(), *, name_expressions=None, **_):
    from cupy.cuda.function import Module

    templates, module = list(name_expressions or ()), Module()
    check = functools.partial(_check_with_nvrtc, source, options)
    module.load_file(str(compiler.kernel_library(source, options, templates, check)))
    module._set_mapping({text: f"template{number}" for number, text in enumerate(templates)})
    return module


def _check_with_nvrtc(source, options):
    """What g++ takes, NVIDIA's compiler may not. CuPy's own kernels need no such check."""
    from cupy_backends.cuda.libs import nvrtc

    if "mpiarray_" in source:
        program = nvrtc.createProgram(source, "kernel.cu", (), ())
        flags = "-arch=compute_90", "--device-as-default-execution-space"
        try:
            nvrtc.compileProgram(program, (*options, *flags))
        except nvrtc.NVRTCError:
            raise RuntimeError(f"NVRTC refuses a kernel:\n{nvrtc.getProgramLog(program)}") from None
        finally:
            nvrtc.destroyProgram(program)


@contextmanager
def counting():
    """The `Counts` are filled in at the end of the block."""
    runtime, counts = install(), Counts()
    totals = (ctypes.c_int64 * 5).in_dll(runtime, "emulated_counts")
    listener = ctypes.c_void_p.in_dll(runtime, "emulated_on_launch")
    note = _OnLaunch(lambda name, *sizes: counts.launches.append(Launch(name.decode(), *sizes)))
    before, listener.value = totals[:], ctypes.cast(note, ctypes.c_void_p).value
    try:
        yield counts
    finally:
        listener.value = None
        for name, first, last in zip(vars(counts), before, totals, strict=False):
            setattr(counts, name, last - first)
