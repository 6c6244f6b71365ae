"""`numpy.testing` for `DistArray`s. Collective: an assertion fails on every rank or on none."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .core.array import DistArray
from .ops.composing import holds
from .ops.dispatch import is_distributed
from .ops.operands import Home

__all__ = [
    "assert_allclose",
    "assert_almost_equal",
    "assert_array_almost_equal",
    "assert_array_equal",
    "assert_array_less",
]


def assert_allclose(
    actual: Any,
    desired: Any,
    rtol: float = 1e-07,
    atol: float = 0,
    equal_nan: bool = True,
    err_msg: str = "",
    verbose: bool = True,
    *,
    strict: bool = False,
) -> None:
    """Raise `AssertionError` unless `isclose` holds everywhere."""
    if not is_distributed((actual, desired)):
        np.testing.assert_allclose(actual, desired, rtol, atol, equal_nan, err_msg, strict=strict)
        return
    header = f"Not equal to tolerance rtol={rtol:g}, atol={atol:g}. {err_msg}"
    _compare(lambda a, b: np.isclose(a, b, rtol, atol, equal_nan), actual, desired, header, strict)


def assert_almost_equal(
    actual: Any, desired: Any, decimal: int = 7, err_msg: str = "", verbose: bool = True
) -> None:
    """`assert_allclose` to so many decimals."""
    assert_allclose(actual, desired, 0, 1.5 * 10.0**-decimal, err_msg=err_msg)


def assert_array_almost_equal(
    actual: Any, desired: Any, decimal: int = 6, err_msg: str = "", verbose: bool = True
) -> None:
    """`assert_allclose` to so many decimals."""
    assert_almost_equal(actual, desired, decimal, err_msg)


def assert_array_equal(
    actual: Any, desired: Any, err_msg: str = "", verbose: bool = True, *, strict: bool = False
) -> None:
    """Raise `AssertionError` unless the elements are equal, or both NaN."""
    if not is_distributed((actual, desired)):
        np.testing.assert_array_equal(actual, desired, err_msg, strict=strict)
        return
    header = f"Arrays are not equal. {err_msg}"
    _compare(lambda a, b: (a == b) | ((a != a) & (b != b)), actual, desired, header, strict)


def assert_array_less(
    x: Any, y: Any, err_msg: str = "", verbose: bool = True, *, strict: bool = False
) -> None:
    """Raise `AssertionError` unless each element of `x` is below that of `y`, or both are NaN."""
    if not is_distributed((x, y)):
        np.testing.assert_array_less(x, y, err_msg, strict=strict)
        return
    header = f"Arrays are not strictly ordered. {err_msg}"
    _compare(lambda a, b: (a < b) | ((a != a) & (b != b)), x, y, header, strict)


def _compare(agree: Callable[[Any, Any], Any], a: Any, b: Any, header: str, strict: bool) -> None:
    a, b = map(Home.of((a, b)).array, (a, b))
    forms = [(array.shape, array.dtype if strict else None) for array in (a, b)]
    if forms[0] != forms[1] and (strict or (a.ndim and b.ndim)):
        raise AssertionError(f"{header}\nThe arrays differ in form: {a!r} and {b!r}")
    wrong: DistArray = ~agree(a, b)
    if holds(count := wrong.sum()):
        place = tuple(map(int, np.unravel_index(int(wrong.argmax()), wrong.shape)))
        first, second = (array[place if array.ndim else ()] for array in (a, b))
        raise AssertionError(
            f"{header}\nMismatched elements: {count} / {wrong.size}; the first at {place}: "
            f"{first} and {second}"
        )
