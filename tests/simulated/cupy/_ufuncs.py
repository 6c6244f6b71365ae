"""CuPy's ufuncs, with their few keywords and their differences from NumPy."""

import numpy as np

from ._array import fresh, memory_of, ndarray, wrapped_key, write
from ._machine import MACHINE


def _is(kinds, *operands):
    return np.result_type(*operands).kind in kinds


def _floor_divide(a, b):
    return np.floor(a / b) if _is("f", a, b) else np.floor_divide(a, b)


def _remainder(a, b):
    return a - np.floor(a / b) * b if _is("f", a, b) else np.remainder(a, b)


def _fmod(a, b):
    if _is("f", a, b):
        return np.fmod(a, b)
    through_doubles = np.fmod(np.asarray(a, float), np.asarray(b, float))
    return np.where(b == 0, 0, through_doubles).astype(np.result_type(a, b))


def _power(a, b):
    return np.power(a, np.maximum(b, 0)) * (b >= 0) if _is("i", a, b) else np.power(a, b)


def _shift(function):
    return lambda a, b: function(a, b % (8 * np.result_type(a, b).itemsize))


def _real_only(function):
    def checked(*operands):
        if _is("c", *operands):
            raise TypeError(f"Wrong type of arguments for cupy_{function.__name__}")
        return function(*operands)

    return checked


_QUIRKS = {
    "floor_divide": _floor_divide,
    "remainder": _remainder,
    "divmod": lambda a, b: (_floor_divide(a, b), _remainder(a, b)),
    "fmod": _fmod,
    "power": _power,
    "left_shift": _shift(np.left_shift),
    "right_shift": _shift(np.right_shift),
    **{
        f"logical_{n}": _real_only(getattr(np, f"logical_{n}")) for n in ("and", "or", "xor", "not")
    },
}


class ufunc:
    def __init__(self, model):
        self.name, self.nin, self.nout = model.__name__, model.nin, model.nout
        self._kernel = _QUIRKS.get(self.name, model)

    def __call__(self, *args, out=None, casting="same_kind"):
        with np.errstate(all="ignore"):
            results = self._kernel(*map(memory_of, args))
        results = results if self.nout > 1 else (results,)
        if out is None:
            outputs = tuple(map(fresh, results))
        else:
            outputs = out if isinstance(out, tuple) else (out,)
            for output, result in zip(outputs, results, strict=True):
                if not isinstance(output, ndarray):
                    raise TypeError("Output arguments type must be cupy.ndarray")
                if not np.can_cast(result.dtype, output.dtype, casting):
                    raise TypeError(f"Cannot cast output operand to {output.dtype}")
                write(output, result)
        return outputs if self.nout > 1 else outputs[0]

    def at(self, a, indices, b=None):
        if self.name != "add":
            raise NotImplementedError(f"`{self.name}.at` is not simulated")
        if a.dtype.kind in "bc" or (a.dtype.kind in "iu" and a.itemsize < 4):
            raise TypeError(f"cupy.add.at does not support {a.dtype}")
        # Atomics land in any order.
        key, _ = wrapped_key(a.shape, indices)
        order = np.random.default_rng().permutation(len(key[0]))
        np.add.at(memory_of(a), tuple(index[order] for index in key), memory_of(b)[order])
        MACHINE.launch()


UFUNCS = {
    model.__name__: ufunc(model)
    for model in vars(np).values()
    if isinstance(model, np.ufunc) and not model.signature
    if model.__name__ not in ("isnat", "spacing")
}
