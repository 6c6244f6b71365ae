"""Names for annotations: those of `numpy.typing`, and the types that our calls return or raise."""

from numpy.typing import ArrayLike, DTypeLike, NBitBase, NDArray

from ._src.array.flags import Flags
from ._src.devices.base import NoValuesError
from ._src.diagnostics.recording import Event, Log
from ._src.extensions.window import Window
from ._src.io.npz import Archive
from ._src.numpy.elementwise.ufuncs import Ufunc
from ._src.numpy.indexing.flat import Flat
from ._src.numpy.sorting.sets import UniqueAllResult, UniqueCountsResult, UniqueInverseResult
from ._src.transforms.explain import Explanation

__all__ = [
    "Archive", "ArrayLike", "DTypeLike", "Event", "Explanation", "Flags", "Flat", "Log", "NBitBase",
    "NDArray", "NoValuesError", "Ufunc", "UniqueAllResult", "UniqueCountsResult",
    "UniqueInverseResult", "Window",
]  # fmt: skip
