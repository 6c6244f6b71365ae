"""SciPy's discrete cosine and sine transforms."""

import functools
import importlib
import math
import operator
from collections.abc import Callable
from typing import Any, Concatenate

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ...array.distarray import DistArray
from ...array.taping import is_taped
from ...dispatch.arguments import mesh_axes_splitting, scalar_values, without_boxes
from ...dispatch.operation import Parameters
from ...layout.layout import Layout
from ...layout.region import as_integers
from ...ops.arrays import as_array, move_result
from ...ops.fourier import OPPOSITE_NORMS, along_whole_lines, has_whole_lines
from ..composing import on_axis, positions_along
from ..declaring import extension
from ..manipulation.axes import along
from ..manipulation.padding import pad
from ..variants import variant
from .transforms import fft

# Element n adds to result k with the angle pi (n + a) (k + b) / (length + c). These are a, b and c,
# and the ends at which the input, and then the output, counts half.
_KINDS = {
    ("dct", 1): (0, 0, -1, (0, -1), (0, -1)),
    ("dct", 2): (0.5, 0, 0, (), (0,)),
    ("dct", 3): (0, 0.5, 0, (0,), ()),
    ("dct", 4): (0.5, 0.5, 0, (), ()),
    ("dst", 1): (1, 1, 1, (), ()),
    ("dst", 2): (0.5, 1, 0, (), (-1,)),
    ("dst", 3): (1, 0.5, 0, (-1,), ()),
    ("dst", 4): (0.5, 0.5, 0, (), ()),
}


def _one_axis(
    name: str,
    x: Any,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
    *,
    layout: Layout | None = None,
) -> DistArray:
    """`scipy.fft.{}`.

    Collective: one `Alltoallv` if the axis is sharded, and the result stays in the transposed
    layout. On a GPU, under `grad`, or along the only long axis, it is an `fft` of twice the length.
    """
    x = without_boxes(as_array(x, layout=layout))
    axis = normalize_axis_index(scalar_values(axis), x.ndim)
    n = x.shape[axis] if n is None else operator.index(scalar_values(n))
    if n < 1 + (type == 1 and "c" in name):
        raise ValueError(f"invalid number of data points ({n}) specified")
    if type not in (1, 2, 3, 4):
        raise ValueError(f"the type of a {name} is 1, 2, 3 or 4, not {type!r}")
    scipys = getattr(importlib.import_module("scipy.fft"), name)  # slow to import
    serial = functools.partial(scipys, type=type, norm=norm, orthogonalize=orthogonalize)
    dtype = serial(np.ones(2, x.dtype)).dtype
    if n > x.shape[axis]:
        x = pad(x, [(0, (n - x.shape[axis]) * (other == axis)) for other in range(x.ndim)])
    x = x[along(axis, slice(n))]
    if has_whole_lines(x, axis) and not (is_taped(x) or x.device.startswith("cuda")):
        result = along_whole_lines(x, axis, serial, dtype)
    else:
        norm, is_orthogonal = (
            norm or "backward",
            norm == "ortho" if orthogonalize is None else orthogonalize,
        )
        if name.startswith("i"):
            type, norm = {2: 3, 3: 2}.get(type, type), OPPOSITE_NORMS[norm]
        result = _by_fft(x.astype(dtype, copy=False), name[-3:], type, axis, norm, is_orthogonal)
    return move_result(result, None, layout)


def _by_fft(x: Any, name: str, type: int, axis: int, norm: str, is_orthogonal: bool) -> Any:
    if x.dtype.kind == "c":
        real, imaginary = (
            _by_fft(p, name, type, axis, norm, is_orthogonal) for p in (x.real, x.imag)
        )
        return real + 1j * imaginary
    (a, b, c, halved_in, halved_out), length = _KINDS[name, type], x.shape[axis]
    half_turn, root = length + c, math.sqrt(2) if is_orthogonal else 1.0

    def weighted(array: Any, rate: float, start: float, ends: Any, weight: float) -> Any:
        steps = positions_along(array, axis, length)
        factors = np.exp(-1j * np.pi / half_turn * rate * (steps + start))
        for end in ends:
            factors = np.where(steps == end % length, weight * factors, factors)
        return array * on_axis(factors.astype(np.result_type(x.dtype, 1j)), axis, x.ndim)

    spectrum = fft(weighted(x, b, 0, halved_in, root / 2), 2 * half_turn, axis)
    sums = weighted(spectrum[along(axis, slice(length))].rebalance(), a, b, halved_out, 1 / root)
    scale = 2 * (2 * half_turn) ** {"backward": 0, "ortho": -0.5, "forward": -1}[norm]
    return sums.real * scale if name == "dct" else sums.imag * -scale


def _any_axes(
    name: str,
    x: Any,
    type: int = 2,
    s: Any = None,
    axes: Any = None,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
    *,
    layout: Layout | None = None,
) -> DistArray:
    """`scipy.fft.{}`. Collective, as the transform along each axis; whole ones come first."""
    x = without_boxes(as_array(x, layout=layout))
    lengths = None if s is None else as_integers(s)
    every = range(-len(lengths or x.shape), 0)
    axes = normalize_axis_tuple(every if axes is None else axes, x.ndim)
    if lengths is not None and len(lengths) != len(axes):
        raise ValueError("when given, axes and shape arguments have to be of the same length")
    pairs = list(zip(axes, lengths or [-1] * len(axes), strict=True))
    for axis, n in sorted(pairs, key=lambda pair: bool(mesh_axes_splitting(x, pair[0]))):
        x = _one_axis(
            name[:-1], x, type, None if n == -1 else n, axis, norm, orthogonalize=orthogonalize
        )
    return move_result(x if pairs else x.copy(), None, layout)


def _published(
    general: Callable[Concatenate[str, Parameters], DistArray], name: str
) -> Callable[Parameters, DistArray]:
    return variant(general, name, "", extension)


dct, idct, dst, idst = (_published(_one_axis, name) for name in ("dct", "idct", "dst", "idst"))
dctn, idctn, dstn, idstn = (_published(_any_axes, n) for n in ("dctn", "idctn", "dstn", "idstn"))
