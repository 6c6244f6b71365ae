"""The simulated CuPy: see ../README.md."""

from . import cuda, fft, linalg  # noqa: F401
from ._array import ndarray  # noqa: F401
from ._kernels import ElementwiseKernel  # noqa: F401
from ._products import *  # noqa: F403
from ._routines import *  # noqa: F403
from ._ufuncs import UFUNCS, _core, ufunc  # noqa: F401

globals().update(UFUNCS)
