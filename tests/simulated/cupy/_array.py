"""The simulated `cupy.ndarray`: a NumPy array that the host is not allowed to see."""

from types import SimpleNamespace

import numpy as np

from ._machine import MACHINE, Misuse
from .cuda import Device

DLPACK_CUDA = 2


def check_dtype(dtype):
    dtype = np.dtype(dtype)
    if dtype.char not in "?bBhHiIlLqQefdFD" or not dtype.isnative:
        raise ValueError(f"Unsupported dtype {dtype}")
    return dtype


def memory_of(value):
    """What a kernel sees of an argument."""
    if isinstance(value, ndarray):
        MACHINE.check_current(value._gpu)
        return value._memory
    if isinstance(value, int | float | complex | np.number | np.bool_):
        return value
    raise TypeError(f"Unsupported type {type(value)}")


def fresh(values):
    """A kernel's result: never a scalar, and in whatever memory order."""
    MACHINE.launch()
    return ndarray(np.array(values, order="F"), MACHINE.current)


def result_of(function, *arrays, **options):
    with np.errstate(all="ignore"):
        return fresh(function(*map(memory_of, arrays), **options))


def write(target, values, where=True):
    MACHINE.launch()
    with np.errstate(all="ignore"):
        np.copyto(memory_of(target), values, casting="unsafe", where=where)


def assign(target, source):
    """Nothing protects against overlap: between contiguous arrays this is a `memcpy`."""
    to, values = memory_of(target), memory_of(source)
    if isinstance(source, ndarray) and np.shares_memory(to, values):
        raise Misuse("a copy between overlapping arrays")
    write(target, values)


def wrapped_key(shape, key):
    """Index arrays wrap around silently."""
    key = key if isinstance(key, tuple) else (key,)
    if any(isinstance(entry, np.ndarray | list) for entry in key):
        raise Misuse("an index array on the host")
    if not any(isinstance(entry, ndarray) for entry in key):
        return key, False
    if any(entry is None or entry is ... for entry in key):
        raise NotImplementedError("not simulated")
    return tuple(_wrapped(entry, n) for entry, n in zip(key, shape, strict=False)), True


def _wrapped(entry, length):
    if not isinstance(entry, ndarray):
        return entry
    index = memory_of(entry)
    return index % length if index.dtype != bool and length else index


def _operator(name, reflected=False, in_place=False):
    def method(self, other):
        from ._ufuncs import UFUNCS

        operands = (other, self) if reflected else (self, other)
        return UFUNCS[name](*operands, out=self if in_place else None)

    return method


class ndarray:
    __hash__ = None
    __array_priority__ = 100

    def __init__(self, memory, gpu):
        check_dtype(memory.dtype)
        self._memory, self._gpu = memory, gpu

    shape = property(lambda self: self._memory.shape)
    strides = property(lambda self: self._memory.strides)
    dtype = property(lambda self: self._memory.dtype)
    ndim = property(lambda self: self._memory.ndim)
    size = property(lambda self: self._memory.size)
    itemsize = property(lambda self: self._memory.itemsize)
    nbytes = property(lambda self: self._memory.nbytes)
    real = property(lambda self: self._view(self._memory.real))
    imag = property(lambda self: self._view(self._memory.imag))
    T = property(lambda self: self._view(self._memory.T))
    device = property(lambda self: Device(self._gpu))

    @property
    def data(self):
        return SimpleNamespace(ptr=self._memory.__array_interface__["data"][0])

    @property
    def flags(self):
        flags = self._memory.flags
        return SimpleNamespace(c_contiguous=flags.c_contiguous, f_contiguous=flags.f_contiguous)

    def _view(self, memory):
        return ndarray(memory, self._gpu)

    def view(self, dtype=None):
        return self._view(self._memory.view(dtype))

    def transpose(self, *axes):
        return self._view(self._memory.transpose(*axes))

    def reshape(self, *shape):
        memory = self._memory.reshape(*shape)
        if memory.size and not np.may_share_memory(memory, self._memory):
            MACHINE.pending.setdefault(self._gpu, [])  # a copy, for which CuPy switches GPUs
        return self._view(memory)

    def copy(self):
        MACHINE.launch()
        return self._view(memory_of(self).copy())

    def astype(self, dtype, copy=True):
        if not copy and self.dtype == dtype:
            return self
        MACHINE.launch()
        with np.errstate(all="ignore"):
            return self._view(memory_of(self).astype(check_dtype(dtype)))

    def conj(self):
        return result_of(np.conjugate, self) if self.dtype.kind == "c" else self

    def fill(self, value):
        write(self, np.asarray(memory_of(value), self.dtype))

    def all(self):
        return result_of(np.all, self)

    def sum(self):
        return result_of(np.sum, self)

    def set(self, arr):
        if type(arr) is not np.ndarray or (arr.dtype, arr.shape) != (self.dtype, self.shape):
            raise TypeError(f"{arr!r} cannot be set to this array")
        if not (self.flags.c_contiguous or self.flags.f_contiguous):
            raise RuntimeError("Cannot set to non-contiguous array")
        memory_of(self)[...] = arr
        MACHINE.upload(arr)

    def __getitem__(self, key):
        key, is_advanced = wrapped_key(self.shape, key)
        if is_advanced:
            return fresh(memory_of(self)[key])
        return self._view(self._memory[key if ... in key else (*key, ...)])

    def __setitem__(self, key, value):
        wrapped, is_advanced = wrapped_key(self.shape, key)
        if not is_advanced:
            assign(self[key], value)
            return
        # Of duplicate indices any may win; here the first does.
        places = np.arange(self.size).reshape(self.shape)[wrapped]
        values = np.broadcast_to(memory_of(value), places.shape)
        places, first = np.unique(places, return_index=True)
        memory_of(self)[np.unravel_index(places, self.shape)] = values.ravel()[first]
        MACHINE.launch()

    def _scalar(self):
        MACHINE.synchronize()
        return memory_of(self).item()

    def __bool__(self):
        return bool(self._scalar())

    def __int__(self):
        return int(self._scalar())

    def __float__(self):
        return float(self._scalar())

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        from ._ufuncs import UFUNCS

        if method != "__call__" or any(hasattr(x, "to_numpy") for x in inputs):
            return NotImplemented
        return UFUNCS[ufunc.__name__](*inputs, **options)

    def __array_function__(self, function, types, args, options):
        from . import _routines

        if any(hasattr(kind, "to_numpy") for kind in types):
            return NotImplemented
        if not hasattr(_routines, function.__name__):
            return function._implementation(*args, **options)
        return getattr(_routines, function.__name__)(*args, **options)

    def __dlpack_device__(self):
        return DLPACK_CUDA, self._gpu

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        MACHINE.check_export(self._gpu)
        return self._memory.__dlpack__(max_version=max_version)

    def __matmul__(self, other):
        return result_of(np.matmul, self, other)

    def __len__(self):
        return len(self._memory)

    def __abs__(self):
        return result_of(np.absolute, self)

    def __invert__(self):
        return result_of(np.invert, self)

    def swapaxes(self, axis1, axis2):
        return self._view(self._memory.swapaxes(axis1, axis2))

    def __neg__(self):
        return result_of(np.negative, self)

    __eq__, __ne__ = _operator("equal"), _operator("not_equal")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")


for _symbol, _name in {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "divide",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "pow": "power",
    "lshift": "left_shift",
    "rshift": "right_shift",
}.items():
    setattr(ndarray, f"__{_symbol}__", _operator(_name))
    setattr(ndarray, f"__r{_symbol}__", _operator(_name, reflected=True))
    setattr(ndarray, f"__i{_symbol}__", _operator(_name, in_place=True))
