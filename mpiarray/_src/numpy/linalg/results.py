"""NumPy's named tuples of results. Type checkers see their fields as `DistArray`s."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...array.distarray import DistArray


def _class_of(function: Callable[[list[list[int]]], object]) -> Callable[[type], type]:
    """Replace a declaration by NumPy's class, which has no public name."""
    return lambda declared: type(function([[1]]))


@_class_of(np.linalg.eig)
class EigResult(NamedTuple):
    eigenvalues: DistArray
    eigenvectors: DistArray


@_class_of(np.linalg.eigh)
class EighResult(NamedTuple):
    eigenvalues: DistArray
    eigenvectors: DistArray


@_class_of(np.linalg.qr)
class QRResult(NamedTuple):
    Q: DistArray
    R: DistArray


@_class_of(np.linalg.slogdet)
class SlogdetResult(NamedTuple):
    sign: DistArray
    logabsdet: DistArray


@_class_of(np.linalg.svd)
class SVDResult(NamedTuple):
    U: DistArray
    S: DistArray
    Vh: DistArray
