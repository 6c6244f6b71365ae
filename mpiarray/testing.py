"""`numpy.testing` for `DistArray`s. Collective: an assertion fails on every rank or on none."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ._src.array.distarray import DistArray
from ._src.dispatch.arguments import is_distributed, is_true, unwrap_scalars
from ._src.numpy.declaring import takes_automatic
from ._src.ops.arrays import as_array
from ._src.transforms.gradients.checking import check_grad

__all__ = [
    "assert_", "assert_allclose", "assert_almost_equal", "assert_approx_equal",
    "assert_array_almost_equal", "assert_array_almost_equal_nulp", "assert_array_equal",
    "assert_array_less", "assert_array_max_ulp", "assert_equal", "assert_raises",
    "assert_raises_regex", "assert_string_equal", "check_grad",
]  # fmt: skip


def _numpys_own(name: str, summary: str) -> Callable[..., Any]:
    def function(*args: Any, **kwargs: Any) -> Any:
        return getattr(np.testing, name)(*args, **kwargs)  # a module that is slow to import

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"NumPy's own: raise `AssertionError` unless {summary}."
    return function


if TYPE_CHECKING:
    from numpy.testing import (  # isort: skip
        assert_, assert_approx_equal, assert_raises, assert_raises_regex, assert_string_equal,
    )  # fmt: skip
else:
    assert_ = _numpys_own("assert_", "a value is true")
    assert_approx_equal = _numpys_own("assert_approx_equal", "two scalars agree to so many digits")
    assert_raises = _numpys_own("assert_raises", "a call raises")
    assert_raises_regex = _numpys_own("assert_raises_regex", "a call raises with such a message")
    assert_string_equal = _numpys_own("assert_string_equal", "two strings are equal")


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


def assert_equal(
    actual: Any, desired: Any, err_msg: str = "", verbose: bool = True, *, strict: bool = False
) -> None:
    """`assert_array_equal`, also of the items of lists, tuples and dicts."""
    if isinstance(actual, dict) and isinstance(desired, dict):
        np.testing.assert_equal(dict.fromkeys(actual), dict.fromkeys(desired), err_msg)
        for key in desired:
            assert_equal(actual[key], desired[key], f"key={key!r}\n{err_msg}", verbose)
    elif isinstance(actual, list | tuple) and isinstance(desired, list | tuple):
        np.testing.assert_equal(len(actual), len(desired), err_msg)
        for number, pair in enumerate(zip(actual, desired, strict=True)):
            assert_equal(*pair, f"item={number}\n{err_msg}", verbose)
    elif is_distributed(unwrap_scalars((actual, desired))):
        assert_array_equal(actual, desired, err_msg, strict=strict)
    else:
        actual, desired = unwrap_scalars(actual), unwrap_scalars(desired)
        np.testing.assert_equal(actual, desired, err_msg, verbose, strict=strict)


def assert_array_almost_equal_nulp(x: Any, y: Any, nulp: float = 1) -> None:
    """Raise `AssertionError` unless the elements differ by at most so many spacings."""
    if not is_distributed((x, y)):
        np.testing.assert_array_almost_equal_nulp(x, y, nulp)
        return

    def agree(a: Any, b: Any) -> Any:
        return abs(a - b) <= nulp * np.spacing(np.maximum(abs(a), abs(b)))

    _compare(agree, x, y, f"Arrays are not equal to {nulp} ULP.", False)


def assert_array_max_ulp(
    a: Any, b: Any, maxulp: float = 1, dtype: Any = None
) -> DistArray | np.ndarray:
    """The floats between the elements, in steps. Raise `AssertionError` above `maxulp`."""
    if not is_distributed((a, b)):
        return np.testing.assert_array_max_ulp(a, b, maxulp, dtype)
    if np.shape(a) != np.shape(b):
        raise ValueError(f"Arrays do not have the same shape: {np.shape(a)} - {np.shape(b)}")
    a, b = as_array(a, b), as_array(b, a)
    dtype = np.common_type(np.empty(0, dtype or a.dtype), np.empty(0, dtype or b.dtype))
    if np.dtype(dtype).kind == "c":
        raise NotImplementedError("steps between complex numbers are not defined")
    a, b = a.astype(dtype), b.astype(dtype)
    steps = abs(_ordinal(a) - _ordinal(b)).astype(dtype)
    beside_nan = np.where(np.isnan(a) & np.isnan(b), 0, np.inf)
    steps = np.where(np.isnan(a) | np.isnan(b), beside_nan, steps).astype(dtype)
    if is_true(~(steps <= maxulp).all()):
        worst = steps.max()
        raise AssertionError(f"Arrays are not almost equal up to {maxulp:g} ULP, but {worst:g}")
    return steps


def _ordinal(floats: Any) -> Any:
    """Consecutive floats have consecutive numbers."""
    magnitude = abs(floats)[...].view(f"i{floats.itemsize}")
    return np.where(floats < 0, -magnitude, magnitude)


@takes_automatic
def _compare(agree: Callable[[Any, Any], Any], a: Any, b: Any, header: str, strict: bool) -> None:
    a, b = as_array(a, b), as_array(b, a)
    forms = [(array.shape, array.dtype if strict else None) for array in (a, b)]
    if forms[0] != forms[1] and (strict or (a.ndim and b.ndim)):
        raise AssertionError(f"{header}\nThe arrays differ in form: {a!r} and {b!r}")
    wrong: DistArray = ~agree(a, b)
    if is_true(count := wrong.sum()):
        place = tuple(map(int, np.unravel_index(int(wrong.argmax()), wrong.shape)))
        first, second = (array[place if array.ndim else ()] for array in (a, b))
        raise AssertionError(
            f"{header}\nMismatched elements: {count} / {wrong.size}; the first at {place}: "
            f"{first} and {second}"
        )
