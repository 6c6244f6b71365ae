"""NumPy in place of NVIDIA's closed libraries: Thrust, cuBLAS, cuSOLVER and cuFFT."""

import ctypes
import math
import sys
import types

import numpy as np

_CUDA_TYPES = {0: "f4", 1: "f8", 2: "f2", 4: "c8", 5: "c16"}
_LINALG = ["cholesky", "solve", "inv", "slogdet", "qr", "svd", "eigh", "eigvalsh", "eig", "eigvals"]


def _memory_at(address, shape, dtype):
    nbytes = math.prod(shape) * np.dtype(dtype).itemsize
    return np.frombuffer((ctypes.c_char * nbytes).from_address(address), dtype).reshape(shape)


def _sort(dtype, values, _, shape):
    _memory_at(values, shape, dtype).sort(kind="stable")


def _argsort(dtype, order, values, _, shape):
    if math.prod(shape):
        found = _memory_at(values, shape, dtype).argsort(kind="stable")
        _memory_at(order, shape, np.intp)[...] = found


def _matrix(address, kind, stride, rows, columns, is_transposed):
    """cuBLAS stores by columns."""
    shape, dtype = (
        (columns, rows) if is_transposed else (rows, columns),
        np.dtype(_CUDA_TYPES[kind]),
    )
    assert stride >= max(shape[0], 1), "cuBLAS refuses this leading dimension"
    strides = dtype.itemsize, stride * dtype.itemsize
    matrix = np.lib.stride_tricks.as_strided(_memory_at(address, (1,), dtype), shape, strides)
    return matrix.T if is_transposed else matrix


def _multiply(flips, m, n, k, a, b, c):
    """Each matrix is an address, a type and a stride. CuPy only ever asks for ``c = a @ b``."""
    with np.errstate(all="ignore"):
        _matrix(*c, m, n, False)[...] = _matrix(*a, m, k, flips[0]) @ _matrix(*b, k, n, flips[1])


def _gemm(_, flip_a, flip_b, m, n, k, *rest):
    _multiply((flip_a, flip_b), m, n, k, rest[1:4], rest[4:7], rest[8:11])


def _strided_gemms(_, flip_a, flip_b, m, n, k, *rest):
    stacks, count = (rest[1:5], rest[5:9], rest[10:14]), rest[14]
    for number in range(count):
        matrices = (
            (address + number * step * np.dtype(_CUDA_TYPES[kind]).itemsize, kind, stride)
            for address, kind, stride, step in stacks
        )
        _multiply((flip_a, flip_b), m, n, k, *matrices)


def _listed_gemms(kind):
    def gemms(_, flip_a, flip_b, m, n, k, *rest):
        lists, count = (rest[1:3], rest[3:5], rest[6:8]), rest[8]
        for number in range(count):
            matrices = (
                (int(_memory_at(addresses, (count,), np.intp)[number]), kind, stride)
                for addresses, stride in lists
            )
            _multiply((flip_a, flip_b), m, n, k, *matrices)

    return gemms


class _Library(types.ModuleType):
    """Its constants are 0 unless they are set."""

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return 0


def _replace_module(cupy, name, **contents):
    module = sys.modules[f"cupy_backends.cuda.libs.{name}"] = _Library(name)
    vars(module).update(contents)
    setattr(sys.modules["cupy_backends.cuda.libs"], name, module)
    setattr(cupy.cuda, name, module)


def _on_the_host(cupy, function):
    """The copies are the emulation's own, so they are not counted."""

    def seen(value):
        if not isinstance(value, cupy.ndarray):
            return value
        dense = cupy.ascontiguousarray(value)
        return _memory_at(dense.data.ptr, value.shape, value.dtype).copy()

    def returned(value):
        block = cupy.empty(np.shape(value), value.dtype)
        _memory_at(block.data.ptr, block.shape, block.dtype)[...] = value
        return block

    def call(*args, **kwargs):
        with np.errstate(all="ignore"):
            results = function(*map(seen, args), **kwargs)
        return tuple(map(returned, results)) if isinstance(results, tuple) else returned(results)

    return call


def replace_libraries(cupy):
    import scipy.linalg

    gemms = {
        f"{c}gemmBatched": _listed_gemms(kind) for c, kind in zip("sdcz", (0, 1, 4, 5), strict=True)
    }
    ignored = dict.fromkeys(["destroy", "setStream", "setMathMode"], lambda *_: None)
    products = {"gemmEx": _gemm, "gemmStridedBatchedEx": _strided_gemms, **gemms}
    _replace_module(cupy, "cublas", CUBLAS_OP_T=1, create=lambda: 8, **ignored, **products)
    _replace_module(cupy, "cusolver")
    import cupyx.scipy.linalg
    from cupy.cuda import thrust

    thrust.sort, thrust.argsort = _sort, _argsort
    for theirs, ours, names in [
        (cupy.linalg, np.linalg, _LINALG),
        (cupy.fft, np.fft, ["fft", "ifft", "rfft", "irfft"]),
        (cupyx.scipy.linalg, scipy.linalg, ["lu_factor", "solve_triangular"]),
    ]:
        for name in names:
            setattr(theirs, name, _on_the_host(cupy, getattr(ours, name)))
