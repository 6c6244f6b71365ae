"""Random orders, of which any rank can work out any entry alone."""

from collections.abc import MutableSequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import NDArray

from ...array.distarray import DistArray
from ...devices.cuda_routines import OwnKernel
from ...dispatch.arguments import check_writable
from ...dispatch.placing import fresh_tiling
from ...layout.layout import Layout, layout_of
from ...ops.creation import tiling_like
from ...ops.random import FlatIndices
from ..indexing.take import take
from .drawing import Request, draw_into, fill, parameter
from .jumps import Words
from .stream import Stream

INDEX = np.dtype(np.int64)

_MAX_TABLE = 2**12
"""Up to this length every rank sorts a word for each entry; a cipher on so few bits is poor."""
_ROUNDS = 8
_MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
# `_entries` and `_enciphered`, for one entry.
_ENTRIES = OwnKernel(
    "entries",
    "int64 place, int64 length, int64 bits, raw uint64 keys",
    "int64 entry",
    f"""
    unsigned long long value = place;
    do {{
        int left_bits = bits / 2, right_bits = bits - left_bits;
        unsigned long long left = value >> right_bits, right = value & ((1ull << right_bits) - 1);
        for (int round = 0; round < {_ROUNDS}; round++) {{
            unsigned long long noise = (right + keys[round]) * {_MIXERS[0]}ull;
            noise = (noise ^ noise >> 32) * {_MIXERS[1]}ull >> (64 - left_bits);
            unsigned long long mixed = (left + noise) & ((1ull << left_bits) - 1);
            left = right, right = mixed, left_bits = right_bits, right_bits = bits - left_bits;
        }}
        value = left << right_bits | right;
    }} while (value >= (unsigned long long)length);
    entry = value;
    """,
)


def fill_permuted(stream: Stream, length: int, array: Any) -> Any:
    """Fill `array` with the first entries of a random order of ``range(length)``."""
    count = length if length <= _MAX_TABLE else _ROUNDS
    words = draw_into(stream, np.asarray, np.empty(count, np.uint64))
    if length <= _MAX_TABLE:
        table = np.argsort(words, kind="stable")
        return fill(array, lambda at: at.device.from_host(table)[at.first + at.offsets])
    return fill(array, lambda indices: _sample(indices, length, words))


def _sample(indices: FlatIndices, length: int, keys: Words) -> Any:
    device, places = indices.device, indices.first + indices.offsets
    if device.is_gpu:
        return _ENTRIES(
            device.xp, places, length, (length - 1).bit_length(), device.from_host(keys)
        )
    return _entries(places, length, keys)


def _entries(places: NDArray[np.int64], length: int, keys: Words) -> NDArray[np.int64]:
    """Repeating a bijection until it lands in a range again is a bijection of that range."""
    bits = (length - 1).bit_length()
    entries = _enciphered(places.view(np.uint64), bits, keys)
    outside = np.flatnonzero(entries >= length)
    while outside.size:
        entries[outside] = again = _enciphered(entries[outside], bits, keys)
        outside = outside[again >= length]
    return entries.view(np.int64)


def _enciphered(values: Words, bits: int, keys: Words) -> Words:
    """A Feistel network. It adds, because with exclusive or every permutation would be even."""
    left_bits, right_bits = bits // 2, bits - bits // 2
    left, right = values >> right_bits, values & (2**right_bits - 1)
    for key in keys:
        noise = right + key
        noise *= _MIXERS[0]
        noise ^= noise >> 32
        noise *= _MIXERS[1]
        noise >>= 64 - left_bits
        left += noise
        left &= 2**left_bits - 1
        left, right, left_bits, right_bits = right, left, right_bits, left_bits
    return (left << right_bits) | right


def permutation(
    stream: Stream, x: Any, axis: int, layout: Layout | None, device: str | None
) -> DistArray:
    x = parameter(x)
    if not x.ndim and x.dtype.kind in "iu":
        length = max(int(x), 0)
        return fill_permuted(stream, length, Request(length, layout, device).empty(INDEX))
    axis = normalize_axis_index(axis, x.ndim)
    if isinstance(x, DistArray) and layout is None:
        layout = layout_of(tiling_like(x, x.shape))
    request = Request(x.shape, layout, device, x)
    result = request.empty(x.dtype)
    index_layout = layout_of(fresh_tiling(result.mesh, (x.shape[axis],)))
    order = Request(x.shape[axis], index_layout, request.device).empty(INDEX)
    result[...] = take(x, fill_permuted(stream, order.size, order), axis)
    return result


def shuffle(stream: Stream, x: Any, axis: int) -> None:
    if isinstance(x, DistArray | np.ndarray):
        len(x)  # refuses a 0-d array
    if isinstance(x, DistArray):
        check_writable(x, "the array")
        x[...] = permutation(stream, x, axis, None, None)
    elif isinstance(x, np.ndarray):
        if not x.flags.writeable:
            raise ValueError("the array is read-only")
        x[...] = x.take(_whole_order(stream, x.shape[normalize_axis_index(axis, x.ndim)]), axis)
    elif not isinstance(x, MutableSequence):
        raise TypeError(f"shuffle takes an array or a mutable sequence, not {type(x).__name__}")
    elif axis != 0:
        raise NotImplementedError("Axis argument is only supported on arrays")
    else:
        for place, item in enumerate([x[index] for index in _whole_order(stream, len(x))]):
            x[place] = item


def _whole_order(stream: Stream, length: int) -> NDArray[np.int64]:
    return fill_permuted(stream, length, np.empty(length, INDEX))
