"""Tell the guard which call is about to communicate.

That is read from the stack, so a call that sends nothing pays nothing, and threads do not mix.
"""

import sys
import zlib
from collections.abc import Iterator, Sequence
from types import FrameType
from typing import Any

import numpy as np

from ..array.distarray import DistArray
from ..array.share import AnyTiling
from ..comm.guards.ledger import Site
from ..devices.base import DType
from ..devices.selection import is_gpu_array, load_device
from ..diagnostics.formatting import shortened
from ..diagnostics.source import entry_point, is_installed, is_users, module_of
from ..layout.caching import CACHE_SIZE, cached
from ..layout.digests import digest_of_dtype, digest_of_text
from ..layout.strides import Strides
from .operation import Operation, readers
from .sites import Branch, branch_at, through_callers

_OURS, _INSTALLED, _PROGRAM = 1, 2, 3
_COMPARED = frozenset({np.ufunc, list, tuple})
_TRANSPORT = ("mpiarray._src.comm", "mpiarray._src.dispatch")
_CHUNK = 2**16
_SCRAMBLER = np.int64(0x2545F4914F6CDD1D)

_kinds: dict[str, int] = {}
"""By a module's name."""
_sites: dict[tuple[int, int, object], Branch] = {}
_depths: dict[int, int] = {}
"""By an exchange's word: how far up the stack the program's frame was last time."""
_known: dict[tuple[int, ...], tuple[Branch, int, Operation[..., Any] | None]] = {}
"""By site, called function, word and depth: at which depth which operation was found."""


def identify(word: int, subject: int | None) -> tuple[int, Site]:
    """A digest of the outermost operation, its arrays and its keys; and where it was called.

    A walk up the stack would take longer than a small exchange, so it first looks where it was.
    """
    try:
        called = sys._getframe((depth := _depths[word]) - 1)
        caller: Any = called.f_back
        place = id(caller.f_code), caller.f_lasti, id(called.f_code), word, depth
        branch, nearer, expected = _known[place]
        site = branch.site if branch.callers is None else through_callers(branch, caller)
        if subject is not None:
            return subject, site
        running = sys._getframe(nearer or 1)  # a frame that refers to itself would keep all others
        operation, args = readers[running.f_code.co_qualname](variables := running.f_locals)
    except (AttributeError, KeyError, ValueError):
        return _search(word, subject)
    if operation is not expected:
        return _search(word, subject)
    return _digest_of_call(operation, args, variables), site


def _search(word: int, subject: int | None) -> tuple[int, Site]:
    if len(_known) >= 4 * CACHE_SIZE:
        for table in _known, _depths, _sites:
            table.clear()
    frames, running = _stack_from(sys._getframe(1))
    operation = None
    if running:
        variables = frames[running].f_locals
        operation, args = readers[frames[running].f_code.co_qualname](variables)
        subject = _digest_of_call(operation, args, variables) if subject is None else subject
    elif subject is None:
        subject = digest_of_text(_asker(frames))
    caller, depth = frames[-1], len(frames) - 1
    place = id(caller.f_code), caller.f_lasti
    if (branch := _sites.get((*place, operation))) is None:
        call = entry_point(frames[0]) or (operation.name if operation else _asker(frames))
        branch = _sites[*place, operation] = branch_at(caller, Site(call, (), 0))
    called = id(frames[depth - 1].f_code)  # one line may call `jit` at one time, and `grad` next
    _depths[word], _known[*place, called, word, depth] = depth, (branch, running, operation)
    return subject, through_callers(branch, caller)


def describe() -> str:
    frames, running = _stack_from(sys._getframe(1))
    if not running:
        return ""
    operation, args = readers[frames[running].f_code.co_qualname](frames[running].f_locals)
    return ", ".join(
        [*_operand_texts(args), *(f"key {_key_text(k)}" for k in args[operation.keys])]
    )


def _stack_from(frame: FrameType | None) -> tuple[list[FrameType], int]:
    """The frames up to the program's own, and which is the outermost operation's, or else 0."""
    frames: list[FrameType] = []
    running = library = 0
    while frame is not None:
        frames.append(frame)
        kind = _kinds.get(module_of(frame)) or _kind_of(frame)
        if kind == _PROGRAM:
            return frames, running
        if kind == _INSTALLED:
            library = library or len(frames)
        elif not library and frame.f_code.co_qualname in readers:
            running = len(frames) - 1
        frame = frame.f_back
    return frames[: library or None], running


def _kind_of(frame: FrameType) -> int:
    kind = _OURS
    if is_users(frame):
        kind = _INSTALLED if is_installed(str(frame.f_globals.get("__file__"))) else _PROGRAM
    _kinds[module_of(frame)] = kind
    return kind


def _asker(frames: list[FrameType]) -> str:
    """Outside an operation, as in a file's bookkeeping: our function that wants the call."""
    for frame in frames:
        if not module_of(frame).startswith(_TRANSPORT):
            return "" if is_users(frame) else frame.f_code.co_name
    return ""


def _digest_of_call(operation: Operation[..., Any], args: Sequence[Any], variables: Any) -> int:
    """Keys may be large, so their digest is kept among the `variables` of the call's frame."""
    if not (keys := args[operation.keys]):
        return _digest_of_operands(operation.digest, args)
    if "<keys>" not in variables:
        variables["<keys>"] = _digest_of_key(keys)
    return _digest_of_operands(operation.digest + variables["<keys>"], args)


def _digest_of_operands(digest: int, values: Sequence[Any]) -> int:
    """Numbers and replicas do not count: they are not sent, and may well differ by rank."""
    for value in values:
        kind = type(value)
        if kind is DistArray:
            share = value._share
            if form := _digest_of_form(share.tiling, share.dtype, value._strides):
                digest = hash((digest, form, value._origin, value._offset))
        elif kind not in _COMPARED:
            continue
        elif kind is np.ufunc:
            digest += digest_of_text(value.__name__)
        elif value and type(value[0]) is DistArray:
            digest = _digest_of_operands(digest, value)
    return digest


@cached
def _digest_of_form(tiling: AnyTiling, dtype: DType, strides: Strides | None) -> int:
    """0 for a replica."""
    return (
        0 if tiling.is_replicated else hash((tiling.digest, digest_of_dtype(dtype), strides or 0))
    )


def _digest_of_key(key: Any) -> int:
    if isinstance(key, int | np.integer) or (isinstance(key, float) and key.is_integer()):
        return 2 * int(key)  # hash(-1) is hash(-2)
    if isinstance(key, slice):
        return _digest_of_key((key.start, key.stop, key.step))
    if isinstance(key, tuple | list):
        return hash(tuple(map(_digest_of_key, key)))
    if isinstance(key, DistArray):
        is_plain = key.has_values and key._share.tiling.is_replicated
        return (
            _digest_of_values(key._share.blocks[0]) if is_plain else _digest_of_operands(0, [key])
        )
    if isinstance(key, np.ndarray) or is_gpu_array(key):
        return _digest_of_values(key)
    return digest_of_text(str(key) if isinstance(key, str | float | np.generic) else "")


def _digest_of_values(array: Any) -> int:
    """In pieces, and without the repeats of a broadcast view, so that nothing large is copied."""
    array = array[(*(slice(None if stride else 1) for stride in array.strides), ...)]
    if array.dtype.kind not in "biufmMSU" or array.dtype.char == "g":  # padding may differ
        return hash(array.shape)
    if is_gpu_array(array):
        return _checksum_on_gpu(array.reshape(-1))
    flat, digest = array.reshape(-1) if array.flags.c_contiguous else array.flat, 0
    for start in range(0, array.size, _CHUNK):
        piece = flat[start : start + _CHUNK]
        piece = piece.astype(np.int64, copy=False) if piece.dtype.kind in "iu" else piece
        digest = zlib.crc32(piece.view(np.uint8), digest)
    return digest


def _checksum_on_gpu(flat: Any) -> int:
    """A sum of the values' bits with scrambled weights, so that only one number is downloaded."""
    gpu, digest = load_device(f"cuda:{flat.device.id}"), 0
    for part in gpu.chunks(flat.shape):
        bits = flat[part].astype(np.float64 if flat.dtype.kind == "f" else np.int64).view(np.int64)
        weights = gpu.xp.arange(1, bits.size + 1) * _SCRAMBLER
        digest = hash((digest, gpu.total(np.add, (bits ^ bits >> 32) * (weights ^ weights >> 29))))
    return digest


def _operand_texts(values: Sequence[Any]) -> Iterator[str]:
    for value in values:
        if isinstance(value, DistArray) and not value._share.tiling.is_replicated:
            makers = (name for name in dir(np) if digest_of_text(name) == value._origin)
            origin = f" made by {next(makers, 'a ufunc')}" * bool(value._origin)
            offset = f", from byte {value._offset} of its base" * bool(value._offset)
            yield f"<{value.dtype} {value.shape}{origin}{offset}>"


def _key_text(key: Any) -> str:
    if isinstance(key, tuple | list):
        return shortened(", ".join(map(_key_text, key)))
    if getattr(key, "ndim", 0):
        return f"<{key.dtype} {key.shape} #{_digest_of_key(key) % 2**32:08x}>"
    return str(key)
