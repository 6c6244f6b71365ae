"""NumPy's ufuncs on CuPy arrays. NumPy chooses the loop; where CuPy's differs, it is rebuilt."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..layout.caching import cached
from .base import Block, DType, Inputs, Options, Outputs

Loop = tuple[Callable[..., Any], tuple[DType, ...]]
"""The function that computes a ufunc, and the dtypes of its inputs and outputs."""


def check_dtype(dtype: DType) -> None:
    if dtype.char not in "?bBhHiIlLqQefdFD" or not dtype.isnative:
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
    kinds_rebuilt, rebuilt = _REBUILT.get(ufunc.__name__, ("", None))
    if rebuilt is not None and loop[0].kind in kinds_rebuilt:
        return (lambda *operands: rebuilt(xp, *(uploaded(xp, value) for value in operands))), loop
    return getattr(xp, ufunc.__name__), loop


def apply(xp: Any, ufunc: np.ufunc, inputs: Inputs, outputs: Outputs, options: Options) -> None:
    function, loop = loop_for(xp, ufunc, map(kind_of, inputs), options)
    operands = [cast(xp, value, dtype) for value, dtype in zip(inputs, loop, strict=False)]
    where = options.get("where")
    if where is not None and ufunc is np.power:  # a masked exponent may be negative
        operands[1] = xp.where(where, operands[1], loop[1].type(1))
    if where is None and isinstance(function, xp.ufunc):
        function(*operands, out=outputs, casting="unsafe")
        return
    results = function(*operands)
    for output, result in zip(outputs, results if ufunc.nout > 1 else (results,), strict=True):
        xp.copyto(output, result, casting="unsafe", where=where)


def cast(xp: Any, value: Any, dtype: DType) -> Any:
    if isinstance(value, xp.ndarray):
        return value.astype(dtype, copy=False)
    try:
        return np.array(value, dtype)[()]
    except OverflowError:  # only a comparison accepts an integer that its loop cannot hold
        return np.float64(np.inf if value > 0 else -np.inf)


def _float_divmod(xp: Any, a: Block, b: Block) -> tuple[Block, Block]:
    """Python's `divmod`, from the exact `fmod`. CuPy floors the rounded quotient instead."""
    dtype = a.dtype
    a, b = (x.astype(np.promote_types(dtype, np.float32), copy=False) for x in (a, b))
    zero, rest, ratio = a.dtype.type(0), xp.fmod(a, b), a / b
    wrong_sign = (rest != 0) & ((rest < 0) != (b < 0))
    quotient = xp.rint((a - rest) / b - wrong_sign.astype(a.dtype))
    quotient = xp.where(quotient == 0, xp.copysign(zero, ratio), quotient)
    rest = xp.where(rest == 0, xp.copysign(zero, b), xp.where(wrong_sign, rest + b, rest))
    return xp.where(b == 0, ratio, quotient).astype(dtype), rest.astype(dtype)


def _divmod(xp: Any, a: Block, b: Block) -> tuple[Block, Block]:
    if a.dtype.kind == "f":
        return _float_divmod(xp, a, b)
    return xp.floor_divide(a, b), xp.remainder(a, b)


def _integer_fmod(xp: Any, a: Block, b: Block) -> Block:
    """An exact integer `fmod`. CuPy's goes through doubles."""
    rest = xp.remainder(a, b)
    return xp.where((rest != 0) & ((a < 0) != (b < 0)), rest - b, rest)


def _integer_power(xp: Any, base: Block, exponent: Block) -> Block:
    if xp.min(exponent) < 0:
        raise ValueError("Integers to negative integer powers are not allowed.")
    return xp.power(base, exponent)


def _left_shift(xp: Any, a: Block, count: Block) -> Block:
    return xp.where(_within_width(count), xp.left_shift(a, count), a.dtype.type(0))


def _right_shift(xp: Any, a: Block, count: Block) -> Block:
    return xp.where(_within_width(count), xp.right_shift(a, count), -(a < 0).astype(a.dtype))


def _within_width(count: Block) -> Block:
    """In CUDA C any other shift is undefined; in NumPy it shifts every bit out."""
    return (count >= 0) & (count < 8 * count.itemsize)


def _spacing(xp: Any, x: Block) -> Block:
    up = x.dtype.type(np.inf)
    # NumPy steps away from zero, except in half precision.
    gap = xp.nextafter(x, up if x.dtype == np.float16 else xp.where(x < 0, -up, up)) - x
    return xp.where(xp.isinf(x), x.dtype.type(np.nan), gap)


_REBUILT: dict[str, tuple[str, Callable[..., Any] | None]] = {
    "divmod": ("iuf", _divmod),
    "floor_divide": ("f", lambda xp, a, b: _float_divmod(xp, a, b)[0]),
    "remainder": ("f", lambda xp, a, b: _float_divmod(xp, a, b)[1]),
    "fmod": ("iu", _integer_fmod),
    "power": ("i", _integer_power),
    "left_shift": ("iu", _left_shift),
    "right_shift": ("iu", _right_shift),
    "spacing": ("f", _spacing),
}
"""By name: the dtype kinds for which CuPy's ufunc is missing or differs, and its replacement."""
