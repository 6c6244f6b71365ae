"""The derivatives of the ufuncs, as a function for each input.

It gets the result's adjoint `g`, and what its other parameters name: the inputs `x` and `y`, and
the result `r`. Only those are kept. None stands for zero.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

Table = dict[Any, tuple[Callable[..., Any] | None, ...]]

_LN2, _LN10 = math.log(2), math.log(10)


def _by_base(g: Any, x: Any, y: Any) -> Any:
    if isinstance(y, int | float | complex | np.generic):
        return g * (y * x ** (y - 1)) if y else 0 * g  # type: ignore[operator]
    return g * y * x ** np.where(y == 0, 1, y - 1)


def _by_exponent(g: Any, x: Any, r: Any) -> Any:
    x = x + (x == 0)
    return g * r * np.log(x + 0j if r.dtype.kind == "c" else x)


HOLOMORPHIC: Table = {
    np.add: (lambda g: g, lambda g: g),
    np.subtract: (lambda g: g, lambda g: -g),
    np.multiply: (lambda g, y: g * y, lambda g, x: g * x),
    np.divide: (lambda g, y: g / y, lambda g, y, r: -g * r / y),
    np.positive: (lambda g: g,),
    np.negative: (lambda g: -g,),
    np.reciprocal: (lambda g, r: -g * r * r,),
    np.square: (lambda g, x: 2 * g * x,),
    np.sqrt: (lambda g, r: g / (2 * r + (g == 0) * (r == 0)),),  # an unused root of 0 gives no NaN
    np.power: (_by_base, _by_exponent),
    np.float_power: (_by_base, _by_exponent),
    np.exp: (lambda g, r: g * r,),
    np.exp2: (lambda g, r: _LN2 * g * r,),
    np.expm1: (lambda g, x: g * np.exp(x),),
    np.log: (lambda g, x: g / x,),
    np.log2: (lambda g, x: g / (_LN2 * x),),
    np.log10: (lambda g, x: g / (_LN10 * x),),
    np.log1p: (lambda g, x: g / (1 + x),),
    np.sin: (lambda g, x: g * np.cos(x),),
    np.cos: (lambda g, x: -g * np.sin(x),),
    np.tan: (lambda g, r: g * (1 + r * r),),
    np.arcsin: (lambda g, x: g / np.sqrt((1 - x) * (1 + x)),),
    np.arccos: (lambda g, x: -g / np.sqrt((1 - x) * (1 + x)),),
    np.arctan: (lambda g, x: g / (1 + x * x),),
    np.sinh: (lambda g, x: g * np.cosh(x),),
    np.cosh: (lambda g, x: g * np.sinh(x),),
    np.tanh: (lambda g, r: g * (1 - r * r),),
    np.arcsinh: (lambda g, x: g / np.sqrt(1 + x * x),),
    np.arccosh: (lambda g, x: g / (np.sqrt(x - 1) * np.sqrt(x + 1)),),
    np.arctanh: (lambda g, x: g / ((1 - x) * (1 + x)),),
}
"""They get the conjugates of the values."""


def _if(wins: Any, is_tied: Any, g: Any) -> Any:
    """The two sides of a tie share it."""
    return np.where(wins, g, np.where(is_tied, 0.5 * g, 0))


def _of_phase(g: Any, x: Any, r: Any) -> Any:
    return np.where(x == 0, 0, (g - r * (g * r.conj()).real) / abs(x))


def _over_hypot(g: Any, side: Any, r: Any) -> Any:
    return g * side / (r + (r == 0))


OTHERS: Table = {
    np.conjugate: (lambda g: g.conj(),),
    np.absolute: (lambda g, x: g * np.sign(x),),
    np.fabs: (lambda g, x: g * np.sign(x),),
    np.sign: (_of_phase,),
    np.cbrt: (lambda g, r: g / (3 * r * r),),
    np.hypot: (lambda g, x, r: _over_hypot(g, x, r), lambda g, y, r: _over_hypot(g, y, r)),
    np.arctan2: (lambda g, x, y: g * y / (x * x + y * y), lambda g, x, y: -g * x / (x * x + y * y)),
    np.logaddexp: (lambda g, x, r: g * np.exp(x - r), lambda g, y, r: g * np.exp(y - r)),
    np.logaddexp2: (lambda g, x, r: g * np.exp2(x - r), lambda g, y, r: g * np.exp2(y - r)),
    np.maximum: (lambda g, x, y: _if(x > y, x == y, g), lambda g, x, y: _if(y > x, x == y, g)),
    np.minimum: (lambda g, x, y: _if(x < y, x == y, g), lambda g, x, y: _if(y < x, x == y, g)),
    np.fmax: (
        lambda g, x, y: _if((x > y) | (y != y), x == y, g),
        lambda g, x, y: _if((y > x) | (x != x), x == y, g),
    ),
    np.fmin: (
        lambda g, x, y: _if((x < y) | (y != y), x == y, g),
        lambda g, x, y: _if((y < x) | (x != x), x == y, g),
    ),
    np.remainder: (lambda g: g, lambda g, x, y: -g * (x // y)),
    np.divmod: (lambda g: g, lambda g, x, y: -g * (x // y)),
    np.fmod: (lambda g: g, lambda g, x, y, r: -g * np.rint((x - r) / y)),
    np.modf: (lambda g: g,),
    np.frexp: (lambda g, x: np.ldexp(g, -np.frexp(x)[1]),),
    np.ldexp: (lambda g, y: np.ldexp(g, y), None),
    np.copysign: (lambda g, x, r: g * np.sign(x) * np.sign(r), None),
    np.nextafter: (lambda g: g, None),
    np.heaviside: (None, lambda g, x: np.where(x == 0, g, 0)),
    **dict.fromkeys([np.deg2rad, np.radians], (lambda g: g * (math.pi / 180),)),
    **dict.fromkeys([np.rad2deg, np.degrees], (lambda g: g * (180 / math.pi),)),
    **dict.fromkeys([np.ceil, np.floor, np.rint, np.spacing, np.trunc], (None,)),
    np.floor_divide: (None, None),
}

OF_SCIPY: Table = {
    "erf": (lambda g, x: g * (2 / math.sqrt(math.pi)) * np.exp(-x * x),),
    "erfc": (lambda g, x: g * (-2 / math.sqrt(math.pi)) * np.exp(-x * x),),
    "expit": (lambda g, r: g * r * (1 - r),),
    "logit": (lambda g, x: g / (x * (1 - x)),),
}
"""By their names in `scipy.special`, which is slow to import. They are holomorphic."""

SMOOTH_RESULT = {np.divmod: 1, np.frexp: 0, np.modf: 0}
"""Of two results, the one that is not piecewise constant."""
