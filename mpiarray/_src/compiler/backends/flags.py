"""Floating-point errors of compiled code, which are reported as NumPy's `errstate` says."""

import platform
import sys
from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...diagnostics.source import warn
from ..expressions import current_errors
from ..program import Basic, Step

_KINDS = "divide", "over", "under", "invalid"
_X86, _ARM = (4, 8, 16, 1), (2, 4, 8, 1)
_BITS = {"x86_64": _X86, "aarch64": _ARM, "arm64": _ARM}.get(platform.machine(), ())
MASK = sum(_BITS)
"""C's `FE_` constants for the four. 0 on a processor for which nothing is compiled."""
_WORDS = "divide by zero", "overflow", "underflow", "invalid value"
_ROUNDING = "multiply", "square", "divide", "reciprocal", "cast", "add", "subtract", "reduce"
_CAUSES = (
    ("divide", "reciprocal"),
    _ROUNDING,
    _ROUNDING[:5],
    ("sqrt", "divide", "cast", "multiply", "subtract", "add", "reduce"),
)
"""Of the steps that are compiled inline, those that can raise each flag, the likeliest first."""


class Flags:
    """For each run of steps under one `errstate`, the flags that its kernels have raised."""

    def __init__(self) -> None:
        self._kernels: dict[Any, tuple[array[int], Sequence[Sequence[Step]]]] = {}
        self._raised = array("i", [0])
        self.address = self._raised.buffer_info()[0]
        """Of the union of all."""

    def address_for(self, kernel: Any, segments: Sequence[Sequence[Step]]) -> int:
        if kernel not in self._kernels:
            self._kernels[kernel] = array("i", [0] * len(segments)), segments
        return self._kernels[kernel][0].buffer_info()[0]

    def report(self) -> None:
        if not self._raised[0]:
            return
        self._raised[0] = 0
        found: dict[tuple[int, str, str], None] = {}
        for words, segments in self._kernels.values():
            for number, steps in enumerate(segments):
                raised, words[number] = words[number], 0
                for kind, bit in enumerate(_BITS):
                    if raised & bit and (mode := _mode(steps, kind)) != "ignore":
                        found[kind, _cause(steps, kind), mode] = None
        for error in found:
            _handle(*error)


def _mode(steps: Sequence[Step], kind: int) -> str:
    errors = next((step.errors for step in steps if step.errors), None)
    return dict(errors or current_errors())[_KINDS[kind]]


def _cause(steps: Sequence[Step], kind: int) -> str:
    functions = (step.function for step in steps if step.errors)
    names = [f.value if isinstance(f, Basic) else f.__name__ for f in functions]
    return " or ".join([name for name in _CAUSES[kind] if name in names] or names[:1] or ["reduce"])


def _handle(kind: int, cause: str, mode: str) -> None:
    message, handler = f"{_WORDS[kind]} encountered in {cause}", np.geterrcall()
    if mode == "raise":
        raise FloatingPointError(message)
    if mode == "call" and callable(handler):
        handler(_WORDS[kind], 1 << kind)
    elif mode in ("log", "print"):
        log: Any = handler if mode == "log" else sys.stderr
        log.write(f"Warning: {message}\n")
    else:
        warn(message)
