"""The frequencies of a transform's terms, and the shifts that put them in order."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...array.distarray import DistArray
from ...devices import Block, Device
from ...dispatch.arguments import scalar_values
from ...layout.layout import Layout
from ...layout.region import Region, as_integers
from ...ops.creation import fill_boxes
from ..creation.filled import empty
from ..declaring import entry_point, implements
from ..manipulation.rolling import roll
from ..variants import variant


def _frequencies(
    name: str,
    n: int,
    d: Any = 1.0,
    device: str | None = None,
    *,
    dtype: DTypeLike | None = None,
    layout: Layout | None = None,
) -> DistArray:
    """The frequencies of `{}`'s terms, bit for bit those of NumPy. No communication."""
    if not isinstance(n := scalar_values(n), int | np.integer):
        raise ValueError("n should be an integer")
    length = n if name == "fftfreq" else max(n // 2 + 1, 0)
    first_negative = (n + 1) // 2 if name == "fftfreq" else length
    spacing = np.asarray(1.0 / (n * scalar_values(d))).reshape(())[()]
    if dtype is not None and np.dtype(dtype).kind != "f":
        raise ValueError(f"dtype must be a real floating-point type, not {np.dtype(dtype)}")
    dtype = np.result_type(int, spacing) if dtype is None else dtype
    array = empty(length, dtype, layout=layout, device=device)

    def write(where: Device, block: Block, region: Region) -> None:
        index = where.xp.arange(*region[0])
        where.copy(block, where.xp.where(index < first_negative, index, index - int(n)) * spacing)

    return fill_boxes(array, write)


fftfreq = variant(_frequencies, "fftfreq", "fft", entry_point)
rfftfreq = variant(_frequencies, "rfftfreq", "rfft", entry_point)


@implements(np.fft.fftshift)
def fftshift(x: Any, axes: Any = None, *, layout: Layout | None = None) -> DistArray:
    """The zero frequency moved to the centre. Collective: one `Alltoallv`, as in `roll`."""
    return _shifted(x, axes, 1, layout)


@implements(np.fft.ifftshift)
def ifftshift(x: Any, axes: Any = None, *, layout: Layout | None = None) -> DistArray:
    """The inverse of `fftshift`. Collective: one `Alltoallv`, as in `roll`."""
    return _shifted(x, axes, -1, layout)


def _shifted(x: Any, axes: Any, sign: int, layout: Layout | None) -> DistArray:
    shape = np.shape(x)
    axes = as_integers(range(len(shape)) if axes is None else axes)
    return roll(x, [sign * (shape[axis] // 2) for axis in axes], axes, layout=layout)
