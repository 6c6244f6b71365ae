import functools

import scipy.special
from cupy._array import result_of

_NAMES = [
    "betainc",
    "gammainc",
    "gammaincc",
    "gammainccinv",
    "gammaincinv",
    "inv_boxcox",
    "log1p",
    "ndtri",
]
globals().update({n: functools.partial(result_of, getattr(scipy.special, n)) for n in _NAMES})
