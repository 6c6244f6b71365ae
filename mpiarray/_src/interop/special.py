"""SciPy's special functions."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.special

from ..dispatch.arguments import dtype_sample, is_distributed
from ..numpy.declaring import entry_point
from ..ops.arrays import as_array
from ..ops.elementwise.mapping import map_elements

_ELEMENTWISE = {
    "comb", "factorial", "lambertw", "multigammaln", "perm", "polygamma", "sinc", "softplus",
    "spherical_in", "spherical_jn", "spherical_kn", "spherical_yn", "zeta",
}  # fmt: skip
"""The functions that are no ufuncs."""


def special_function(name: str) -> Any:
    """Under `SCIPY_ARRAY_API`, SciPy's own name is a wrapper that would come back here."""
    function = getattr(scipy.special, name)
    if name in _ELEMENTWISE:
        return _on_blocks(function)
    return getattr(scipy.special._ufuncs, {"digamma": "psi"}.get(name, name), function)


def _on_blocks(function: Callable[..., Any]) -> Callable[..., Any]:
    """Arguments that are arrays broadcast, and all others are passed on."""

    @entry_point
    @functools.wraps(function)
    def distributed(*args: Any, **kwargs: Any) -> Any:
        given: dict[Any, Any] = dict(enumerate(args)) | kwargs
        if not is_distributed(list(given.values())):
            return function(*args, **kwargs)
        if given.get("out") is not None:
            raise TypeError(f"{function.__name__} of a distributed array takes no out=")
        keys = [key for key, x in given.items() if is_distributed([x]) or np.ndim(x)]

        def call(arrays: Any) -> Any:
            values = given | dict(zip(keys, arrays, strict=True))
            return function(*[values.pop(n) for n in range(len(args))], **values)

        def kernel(device: Any, *blocks: Any) -> Any:
            return device.from_host(call(map(device.to_host, blocks)))

        operands = [as_array(given[key], *given.values()) for key in keys]
        return map_elements(kernel, call(map(dtype_sample, operands)).dtype, *operands)[...]

    return distributed


def _shifted(x: Any, axis: Any) -> tuple[Any, Any]:
    """Less the largest along `axis`, so that `exp` cannot overflow."""
    x = x if hasattr(x, "dtype") else np.asarray(x)
    x = x if x.dtype.kind in "fc" else x.astype(float)
    largest = x.real.max(axis, keepdims=True, initial=-np.inf)
    largest = np.where(np.isfinite(largest), largest, 0)
    return x - largest, largest


def logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    """The logarithm of ``sum(b * exp(a))``. Collective: two reductions."""
    if not is_distributed([a, b]):
        return scipy.special.logsumexp(a, axis, b, keepdims, return_sign)
    shifted, largest = _shifted(a if b is None else np.where(b == 0, -np.inf, a), axis)
    total = (np.exp(shifted) if b is None else b * np.exp(shifted)).sum(axis, keepdims=keepdims)
    with np.errstate(divide="ignore", invalid="ignore"):
        result = np.log(abs(total) if return_sign else total) + largest.reshape(total.shape)
    return (result, np.sign(total)) if return_sign else result


def softmax(x: Any, axis: Any = None) -> Any:
    """``exp(x)``, scaled to add up to 1. Collective: two reductions."""
    powers = np.exp(_shifted(x, axis)[0])
    return powers / powers.sum(axis, keepdims=True)


def log_softmax(x: Any, axis: Any = None) -> Any:
    """The logarithm of `softmax`, also where that underflows. Collective: two reductions."""
    shifted = _shifted(x, axis)[0]
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))
