"""``u[mask]`` in a trace, where its length is not known."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ....diagnostics.recording import Untraceable
from ....numpy.declaring import StandIn


def harmless(ufunc: np.ufunc) -> int:
    """An operand for which it raises no floating-point flag."""
    return 0 if ufunc is np.arctanh else 1


class Selection(NDArrayOperatorsMixin, StandIn):
    """It has all elements, and the mask. That serves ``u[mask] *= 2`` and ``u[mask].sum()``."""

    __slots__ = ("_mask", "_spell", "_spelling", "_values")

    def __init__(self, values: Any, mask: Any, spell: Callable[[Any], Any], spelling: Any = None):
        self._values, self._spell, self._spelling = values, spell, spelling or spell(mask)
        self._mask = mask if spelling else mask.copy()

    @property
    def dtype(self) -> Any:
        return self._values.dtype

    def assign_to(self, array: Any, key: Any) -> None:
        if self._spell(key) != self._spelling or array.shape != self._mask.shape:
            self._refuse()
        np.copyto(array, self._values, "unsafe", self._mask)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        (out,) = options.pop("out", (None,)) if ufunc.nout == 1 else self._refuse()
        is_elementwise = method == "__call__" and not (ufunc.signature or options)
        if not (is_elementwise and (out is None or self._is_like(out))):
            self._refuse()
        values = ufunc(*(self._operand(value, ufunc) for value in inputs))
        if out is None:
            return Selection(values, self._mask, self._spell, self._spelling)
        out._values = values.astype(out.dtype, casting="same_kind")
        return out

    def _operand(self, value: Any, ufunc: np.ufunc) -> Any:
        if self._is_like(value):
            return np.where(self._mask, value._values, value.dtype.type(harmless(ufunc)))
        return self._refuse() if isinstance(value, Selection) or np.ndim(value) else value

    def _is_like(self, value: Any) -> bool:
        return isinstance(value, Selection) and value._spelling == self._spelling

    def __pow__(self, exponent: Any) -> Any:
        """NumPy's operator has shortcuts, which round otherwise than `power`."""
        values = self._operand(self, np.power) ** self._operand(exponent, np.power)
        return Selection(values, self._mask, self._spell, self._spelling)

    def __ipow__(self, exponent: Any) -> Any:
        self._values = (self**exponent)._values.astype(self.dtype, casting="same_kind")
        return self

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function not in (np.all, np.any, np.mean, np.sum) or args[1:] or kwargs:
            self._refuse()
        if function is np.mean and self.dtype.kind not in "fc":
            return np.sum(self._values, dtype=float, where=self._mask) / self._mask.sum()
        return function(self._values, where=self._mask)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in ("all", "any", "mean", "sum"):
            self._refuse()
        return lambda *args, **kwargs: getattr(np, name)(self, *args, **kwargs)

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise Untraceable("needs the length of what a mask selects")

    __array__ = __bool__ = __float__ = __getitem__ = __iter__ = __len__ = __setitem__ = _refuse
