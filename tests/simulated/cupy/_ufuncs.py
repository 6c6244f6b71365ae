"""CuPy's ufuncs, with their few keywords. Where their values differ, the emulation tells."""

from types import SimpleNamespace

import numpy as np

from ._array import fresh, memory_of, ndarray, wrapped_key, write
from ._machine import MACHINE


def _power(base, exponent):
    """A kernel cannot raise, so it gives some value for a negative integer."""
    is_integer = np.result_type(base, exponent).kind == "i"
    return np.power(base, abs(exponent) if is_integer else exponent)


class ufunc:
    def __init__(self, model):
        self.name, self.nin, self.nout = model.__name__, model.nin, model.nout
        self._kernel = _power if model is np.power else model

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

_core = SimpleNamespace(
    create_ufunc=lambda name, *_: ufunc(getattr(np, name.removeprefix("mpiarray_")))
)
