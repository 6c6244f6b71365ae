"""NumPy's ufuncs on CuPy arrays. NumPy chooses the loop; where CuPy's differs, it is rebuilt."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..layout.caching import cached
from .base import Block, DType, Inputs, Options, Outputs
from .cuda_reductions import reduced
from .cuda_routines import ROUTINES

Loop = tuple[Callable[..., Any], tuple[DType, ...]]
"""The CuPy ufunc that computes one of NumPy's, and the dtypes of its inputs and outputs."""


_CODES = "?bBhHiIlLqQefdFD"


def check_dtype(dtype: DType) -> None:
    if dtype.char not in _CODES or not dtype.isnative:
        raise TypeError(
            f"CuPy has no dtype {dtype}; use a native bool, integer, float or complex dtype of "
            "at most double precision, or keep the array on device='cpu'"
        )


def uploaded(xp: Any, array: Any) -> Block:
    """Copy to the GPU and wait, since the caller may go on to change `array`."""
    if isinstance(array, xp.ndarray) or array.ndim:
        return xp.asarray(array, blocking=True)
    return xp.asarray(array.reshape(1), blocking=True).reshape(())  # a 0-d -0.0 would lose its sign


def loop_for(xp: Any, ufunc: np.ufunc, kinds: Iterable[Any], options: Options) -> Loop:
    """How to compute `ufunc` on inputs of these kinds; see `kind_of`."""
    signature = options.get("signature")
    if options.get("dtype") is not None:
        signature = (None,) * ufunc.nin + (np.dtype(options["dtype"]),) * ufunc.nout
    return _choose_loop(xp, ufunc, tuple(kinds), signature)


def kind_of(value: Any) -> Any:
    if type(value) in (int, float, complex):
        return type(value)  # weak: it takes the arrays' precision
    return value.dtype if hasattr(value, "dtype") else np.asarray(value).dtype


@cached
def _choose_loop(xp: Any, ufunc: np.ufunc, kinds: tuple[Any, ...], signature: Any) -> Loop:
    if getattr(np, ufunc.__name__, None) is not ufunc:
        raise TypeError(
            f"{ufunc.__name__} has no GPU version; move the array with to_device('cpu')"
        )
    fixed = {} if signature is None else {"signature": signature}
    loop = ufunc.resolve_dtypes(kinds + (None,) * ufunc.nout, casting="unsafe", **fixed)
    if all(kind is int for kind in kinds) and loop[0].hasobject:  # comparing Python's integers
        loop = ufunc.resolve_dtypes((np.dtype(np.int64),) * ufunc.nin + (None,) * ufunc.nout)
    for dtype in loop:
        check_dtype(dtype)
    if ufunc.__name__.startswith("logical_"):  # CuPy has no complex loops for these
        loop = (np.dtype(bool),) * ufunc.nargs
    for rebuilt_kinds in ROUTINES.get(ufunc.__name__, ()):
        if loop[0].kind in rebuilt_kinds:
            return _rebuilt(xp, ufunc, rebuilt_kinds), loop
    return getattr(xp, ufunc.__name__), loop


@cached
def _rebuilt(xp: Any, ufunc: np.ufunc, kinds: str) -> Callable[..., Any]:
    """As a ufunc of CuPy's own, it broadcasts and fuses like the others."""
    loops = (types for types in ufunc.types if {*types} <= {*_CODES, "-", ">"})
    chosen = tuple(types for types in loops if np.dtype(types[0]).kind in kinds)
    name = ufunc.__name__
    return xp._core.create_ufunc(f"mpiarray_{name}", chosen, ROUTINES[name][kinds])


def apply(xp: Any, ufunc: np.ufunc, inputs: Inputs, outputs: Outputs, options: Options) -> None:
    """In one kernel, with its casts and its mask."""
    function, loop = loop_for(xp, ufunc, map(kind_of, inputs), options)
    where, operands, has_casts = options.get("where"), list(inputs), False
    for place, (value, dtype) in enumerate(zip(inputs, loop, strict=False)):
        if isinstance(value, xp.ndarray):
            has_casts = has_casts or value.dtype != dtype
        else:
            operands[place] = scalar_for(value, dtype)
    if is_integer_power(ufunc, loop):
        _check_exponents(xp, operands[1], where)
    if where is None and not has_casts:
        function(*operands, out=outputs, casting="unsafe")
    else:
        dtypes = (
            t if isinstance(x, xp.ndarray) else x.dtype
            for x, t in zip(operands, loop, strict=False)
        )
        masks = () if where is None else (where,)
        _with_casts(xp, function, tuple(dtypes), bool(masks))(*operands, *masks, *outputs)


@cached
def _with_casts(
    xp: Any, function: Callable[..., Any], dtypes: tuple[DType, ...], is_masked: bool
) -> Callable[..., None]:
    """A kernel that takes the inputs, the mask if there is one, and the outputs."""

    def mpiarray_ufunc(*arguments: Any) -> None:
        inputs, outputs = arguments[: len(dtypes)], arguments[len(dtypes) + is_masked :]
        results = function(*(converted(xp, *pair) for pair in zip(inputs, dtypes, strict=True)))
        where = arguments[len(dtypes)] if is_masked else None
        for output, result in zip(outputs, results if outputs[1:] else (results,), strict=True):
            xp.copyto(output, converted(xp, result, output.dtype), where=where)

    return xp.fuse(mpiarray_ufunc)


def converted(xp: Any, value: Any, dtype: DType) -> Any:
    """In a fused kernel CuPy casts as C++ does, which has no cast from complex to real."""
    if value.dtype.kind == "c" and dtype.kind != "c":
        value = xp.not_equal(value, value.dtype.type(0)) if dtype.kind == "b" else xp.real(value)
    return value.astype(dtype, copy=False)


def scalar_for(value: Any, dtype: DType) -> Any:
    """Only a comparison accepts an integer that `dtype` cannot hold. It becomes an infinity."""
    try:
        return np.array(value, dtype)[()]
    except OverflowError:
        return np.float64(np.inf if value > 0 else -np.inf)


def is_integer_power(ufunc: object, loop: tuple[DType, ...]) -> bool:
    return ufunc is np.power and loop[1].kind == "i"


def _check_exponents(xp: Any, exponents: Any, where: Block | None) -> None:
    """CuPy would give some value for a negative one."""
    if not isinstance(exponents, xp.ndarray) and exponents >= 0:
        return
    is_negative = uploaded(xp, exponents < 0)
    if reduced(xp, "max", is_negative if where is None else is_negative & where):
        raise ValueError("Integers to negative integer powers are not allowed.")
