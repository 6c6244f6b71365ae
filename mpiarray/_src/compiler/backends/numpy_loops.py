"""The C functions behind NumPy's ufuncs. Compiled code calls them, and so gets NumPy's bits."""

import ctypes
from collections.abc import Sequence

import numpy as np

from ...devices.base import DType
from ..program import Basic

OBJECT_HEAD = object.__basicsize__


class _Ufunc(ctypes.Structure):
    """The start of the C API's `PyUFuncObject`."""

    _fields_ = (
        ("head", ctypes.c_char * OBJECT_HEAD),
        ("counts", ctypes.c_int * 4),
        ("functions", ctypes.POINTER(ctypes.c_size_t)),
        ("data", ctypes.POINTER(ctypes.c_size_t)),
    )


def inner_loop(ufunc: np.ufunc | Basic, dtypes: Sequence[DType]) -> tuple[int, int] | None:
    """The addresses of the loop for these inputs and outputs, and of its last argument.

    None where a loop might call back into Python: in another library, or for a negative exponent.
    """
    if isinstance(ufunc, Basic) or getattr(np, ufunc.__name__, None) is not ufunc:
        return None
    if ufunc is np.power and dtypes[0].kind == "i":
        return None
    loops = [list(map(np.dtype, codes.replace("->", ""))) for codes in ufunc.types]
    if list(dtypes) not in loops:
        return None
    fields, number = _Ufunc.from_address(id(ufunc)), loops.index(list(dtypes))
    function = fields.functions[number] if fields.functions else 0
    return (function, fields.data[number] if fields.data else 0) if function else None
