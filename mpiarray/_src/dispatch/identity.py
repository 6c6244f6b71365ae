"""Tell the guard which call is about to communicate.

That is read from the stack, so a call that sends nothing pays nothing, and threads do not mix.
"""

import sys
import traceback
import zlib
from collections.abc import Iterator, Sequence
from types import CodeType, FrameType
from typing import Any

import numpy as np

from ..array.distarray import DistArray
from ..comm.guards.ledger import Site
from ..devices.selection import is_gpu_array
from ..diagnostics.formatting import shortened
from ..diagnostics.source import entry_point, is_installed, is_users
from ..layout.caching import CACHE_SIZE
from ..layout.digests import digest_of_text
from .describing import on_host
from .operation import Operation, readers
from .sites import site_of

_OURS, _OPERATIONS, _INSTALLED, _PROGRAM = range(4)
_TRANSPORT = ("mpiarray._src.comm", "mpiarray._src.dispatch")
_CHUNK = 2**16

_kinds: dict[str | None, int] = {}
"""By a module's name."""
_sites: dict[tuple[int, int, object], tuple[Site, CodeType]] = {}
"""The code is kept, so that its `id` stays its own."""


def identify() -> tuple[int, Site]:
    """A digest of the outermost operation, its arrays and its keys; and where it was called."""
    innermost = sys._getframe(3)
    running, caller = _frames(innermost)
    if running is None:
        operation, subject = None, digest_of_text(_asker(innermost))
    else:
        scope = running.f_locals
        operation, args = readers[running.f_code.co_qualname](scope)
        if "<digest>" not in scope:  # once, however many exchanges the call takes
            scope["<digest>"] = _digest_of_call(operation, args)
        subject = scope["<digest>"]
    code = caller.f_code
    key = id(code), caller.f_lasti, operation
    found = _sites.get(key)
    if found is None:
        if len(_sites) >= 4 * CACHE_SIZE:
            _sites.clear()
        call = entry_point(innermost) or (operation.name if operation else "")
        found = _sites[key] = site_of(call, caller), code
    return subject, found[0]


def describe() -> str:
    running, _ = _frames(sys._getframe())
    if running is None:
        return ""
    operation, args = readers[running.f_code.co_qualname](running.f_locals)
    return ", ".join(
        [*_operand_texts(args), *(f"key {_key_text(k)}" for k in args[operation.keys])]
    )


def _frames(frame: Any) -> tuple[FrameType | None, FrameType]:
    """That of the outermost operation, and the program's own that has led to it."""
    running = library = None
    while True:
        kind = _kinds.get(frame.f_globals.get("__name__"))
        if kind != _OURS:
            if kind is None:
                kind = _kind_of(frame)
            if kind == _PROGRAM:
                return running, frame
            if kind == _INSTALLED:
                library = library or frame
            elif library is None and frame.f_code.co_qualname in readers:
                running = frame
        frame, last = frame.f_back, frame
        if frame is None:
            return running, library or last


def _kind_of(frame: FrameType) -> int:
    name = frame.f_globals.get("__name__")
    if is_users(frame):
        kind = _INSTALLED if is_installed(frame.f_globals.get("__file__") or "") else _PROGRAM
    else:
        kind = _OPERATIONS if any(read.__module__ == name for read in readers.values()) else _OURS
    _kinds[name] = kind
    return kind


def _asker(frame: FrameType) -> str:
    """Outside an operation, as in a file's bookkeeping: our function that wants the call."""
    for caller, _ in traceback.walk_stack(frame):
        if not caller.f_globals.get("__name__", "").startswith(_TRANSPORT):
            return "" if is_users(caller) else caller.f_code.co_name
    return ""


def _digest_of_call(operation: Operation[..., Any], args: Sequence[Any]) -> int:
    digest = _digest_of_operands(operation.digest, args)
    for key in args[operation.keys]:
        digest = hash((digest, _digest_of_key(key)))
    return digest


def _digest_of_operands(digest: int, values: Sequence[Any]) -> int:
    """Numbers and replicas do not count: they are not sent, and may well differ by rank."""
    for value in values:
        kind = type(value)
        if kind is DistArray:
            share = value._share
            if not share.tiling.is_replicated:
                view = value._offset, value._strides or 0, digest_of_text(value._origin)
                digest = hash((digest, share.tiling.digest, share.dtype.num, view))
        elif kind is np.ufunc:
            digest = hash((digest, digest_of_text(value.__name__)))
        elif (kind is list or kind is tuple) and value and type(value[0]) is DistArray:
            digest = _digest_of_operands(digest, value)
    return digest


def _digest_of_key(key: Any) -> int:
    if isinstance(key, int | np.integer):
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
    array = on_host(array[(*(slice(None if stride else 1) for stride in array.strides), ...)])
    if array.dtype.kind not in "biufmMSU" or array.dtype.char == "g":  # padding may differ
        return hash(array.shape)
    flat, digest = array.reshape(-1) if array.flags.c_contiguous else array.flat, 0
    for start in range(0, array.size, _CHUNK):
        digest = zlib.crc32(flat[start : start + _CHUNK].view(np.uint8), digest)
    return digest


def _operand_texts(values: Sequence[Any]) -> Iterator[str]:
    for value in values:
        if isinstance(value, DistArray) and not value._share.tiling.is_replicated:
            origin = f" made by {value._origin}" * bool(value._origin)
            offset = f", from byte {value._offset} of its base" * bool(value._offset)
            yield f"<{value.dtype} {value.shape}{origin}{offset}>"


def _key_text(key: Any) -> str:
    if isinstance(key, tuple | list):
        return shortened(", ".join(map(_key_text, key)))
    if getattr(key, "ndim", 0):
        return f"<{key.dtype} {key.shape} #{_digest_of_key(key) % 2**32:08x}>"
    return str(key)
