"""From `einsum`'s two notations to labels. NumPy has checked the notation by then."""

import itertools
from collections.abc import Sequence
from typing import Any

from .pairwise import Labels

Sublist = Sequence[Any]
"""Labels that are not negative, and at most one ellipsis."""


def from_text(subscripts: str | bytes) -> tuple[list[Sublist], Sublist | None]:
    """The sublists of the operands, and that of the output if it is given."""
    text = subscripts.decode() if isinstance(subscripts, bytes) else subscripts
    inputs, arrow, output = text.replace(" ", "").replace("...", ".").partition("->")

    def sublist(letters: str) -> Sublist:
        return [... if letter == "." else ord(letter) for letter in letters]

    return [sublist(letters) for letters in inputs.split(",")], sublist(output) if arrow else None


def labelled(
    inputs: Sequence[Sublist], output: Sublist | None, ndims: Sequence[int]
) -> tuple[list[Labels], Labels]:
    """A label for every axis. Those of an ellipsis count down from -1, from the right."""
    counts = [ndim - len(sublist) + 1 for sublist, ndim in zip(inputs, ndims, strict=True)]
    operands = list(map(_expanded, inputs, counts))
    used = list(itertools.chain(*operands))
    if output is None:
        output = [..., *sorted(label for label in used if label >= 0 and used.count(label) == 1)]
    return operands, _expanded(output, -min([0, *used]))


def _expanded(sublist: Sublist, count: int) -> Labels:
    parts = (range(-count, 0) if entry is ... else [int(entry)] for entry in sublist)
    return tuple(itertools.chain(*parts))
