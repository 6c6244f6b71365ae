"""Our own CUDA C: kernels, and the ufunc loops that CuPy lacks or computes otherwise than NumPy.

Each loop is the body of a CuPy ufunc, with its inputs in `in0` and `in1`. None has a preamble,
since two of those could clash in one fused kernel. A factor ``1.0f`` widens half precision alone.
"""

from typing import Any, NamedTuple

from ..layout.caching import cached


class OwnKernel(NamedTuple):
    """The parts of a `cupy.ElementwiseKernel`. It is called with CuPy, then with its arguments."""

    name: str
    inputs: str
    outputs: str
    code: str

    def __call__(self, xp: Any, *arguments: Any, **options: Any) -> Any:
        return _built(xp, self)(*arguments, **options)


@cached
def _built(xp: Any, kernel: OwnKernel) -> Any:
    name, inputs, outputs, code = kernel
    return xp.ElementwiseKernel(inputs, outputs, code, f"mpiarray_{name}", no_return=not outputs)


# Python's, from the exact remainder. CuPy floors the rounded quotient, so 1.0 // 0.1 is 10.
_FLOAT_DIVMOD = """
    auto a = in0 * 1.0f, b = in1 * 1.0f;
    auto rest = fmod(a, b), quotient = (a - rest) / b;
    if (rest == 0) rest = copysign(rest, b);
    else if ((rest < 0) != (b < 0)) rest += b, quotient -= 1;
    auto whole = b == 0 ? a / b : quotient == 0 ? copysign(quotient, a / b) : rint(quotient);
"""
_GCD = """
    unsigned long long a = in0, b = in1;
    if (in0 < 0) a = -a;
    if (in1 < 0) b = -b;
    unsigned long long divisor = a;
    for (unsigned long long rest = b, next; rest; rest = next) {
        next = divisor % rest, divisor = rest;
    }
"""
# Smith's method. The divisor 0 gives infinities, where Thrust gives NaN.
_COMPLEX_DIVIDE = """
    auto a = in0.real(), b = in0.imag(), c = in1.real(), d = in1.imag();
    if (c == 0 && d == 0) {
        out0 = out0_type(a / fabs(c), b / fabs(d));
    } else if (fabs(c) >= fabs(d)) {
        auto ratio = d / c, scale = 1 / (c + d * ratio);
        out0 = out0_type((a + b * ratio) * scale, (b - a * ratio) * scale);
    } else {
        auto ratio = c / d, scale = 1 / (d + c * ratio);
        out0 = out0_type((a * ratio + b) * scale, (b * ratio - a) * scale);
    }
"""
_COMPLEX_EXPM1 = """
    auto x = in0.real(), y = in0.imag(), sine = sin(y / 2);
    out0 = out0_type(expm1(x) * cos(y) - 2 * sine * sine, exp(x) * sin(y));
"""
# NumPy steps away from zero, except in half precision.
_SPACING = """
    float end = __int_as_float(0x7f800000) * (sizeof(in0_type) > 2 && in0 < 0 ? -1 : 1);
    out0 = isinf(in0) ? in0 - in0 : nextafter(in0, in0_type(end)) - in0;
"""
_IS_WITHIN_WIDTH = "(unsigned long long)in1 < 8 * sizeof(in0_type)"
"""In CUDA C any other shift is undefined; in NumPy it shifts every bit out."""


def _complex_order(relation: str) -> str:
    """By the real parts, unless an imaginary one is NaN; if they are equal, by the imaginary."""
    return (
        f"out0 = in0.real() == in1.real() ? in0.imag() {relation} in1.imag() : "
        f"in0.real() {relation} in1.real() && !isnan(in0.imag()) && !isnan(in1.imag())"
    )


ROUTINES: dict[str, dict[str, str]] = {
    "divide": {"c": _COMPLEX_DIVIDE},
    "divmod": {
        "f": _FLOAT_DIVMOD + "out0 = whole; out1 = rest",
        "iu": "auto q = _floor_divide(in0, in1); out1 = in1 ? in0 - q * in1 : 0; out0 = q",
    },
    "expm1": {"c": _COMPLEX_EXPM1},
    "floor_divide": {"f": _FLOAT_DIVMOD + "out0 = whole"},
    "fmod": {"iu": "out0 = in1 == 0 || (in1 < 0 && in1 == -1) ? 0 : in0 % in1"},  # not by doubles
    "gcd": {"iu": _GCD + "out0 = divisor"},
    "greater": {"c": _complex_order(">")},
    "greater_equal": {"c": _complex_order(">=")},
    "lcm": {"iu": _GCD + "out0 = divisor ? a / divisor * b : 0"},
    "ldexp": {"f": "out0 = ldexp(in0 * 1.0f, in1 < -9999 ? -9999 : in1 > 9999 ? 9999 : (int)in1)"},
    "left_shift": {"iu": f"out0 = {_IS_WITHIN_WIDTH} ? (unsigned long long)in0 << in1 : 0"},
    "less": {"c": _complex_order("<")},
    "less_equal": {"c": _complex_order("<=")},
    "remainder": {"f": _FLOAT_DIVMOD + "out0 = rest"},
    "right_shift": {"iu": f"out0 = {_IS_WITHIN_WIDTH} ? in0 >> in1 : -(in0 < 0)"},
    "spacing": {"f": _SPACING},
}
"""By the ufunc's name, and the kinds of its first input's dtype."""
