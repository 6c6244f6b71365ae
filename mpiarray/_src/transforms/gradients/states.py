"""The state of a loop: copies of it, and its way onto a tape."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...array.distarray import Access, DistArray
from ...automatic.results import automatic
from ...layout.extent import overlap
from ..trees import leaves_of, with_leaves
from .adjoints import View
from .arguments import Argument, as_operand, copy_of, is_plain_array
from .places import extent_of
from .tape import Tape

_IMMUTABLE = int, float, complex, str, np.generic, type(None)


def is_mutable(leaf: Any) -> bool:
    return leaf._access is not Access.SCALAR if type(leaf) is DistArray else is_plain_array(leaf)


def _each_once(leaves: Sequence[Any], convert: Callable[[int, Any], Any]) -> list[Any]:
    """An array that occurs twice is still one afterwards."""
    found: dict[Any, Any] = {}
    keys = [id(leaf) if is_mutable(leaf) else ~n for n, leaf in enumerate(leaves)]
    for number, (key, leaf) in enumerate(zip(keys, leaves, strict=True)):
        if key not in found:
            found[key] = convert(number, leaf)
    return [found[key] for key in keys]


def copied(state: Any, tape: Tape | None) -> Any:
    """While `tape` is not open. Its scalars become what they would be without it."""
    leaves = leaves_of(state)
    arrays = {id(x): as_operand(x) for x in leaves if type(x) is DistArray and is_mutable(x)}
    for first, second in itertools.combinations(arrays.values(), 2):
        is_shared = first._shared_storage() is second._shared_storage()
        if is_shared and overlap(extent_of(first), extent_of(second)):
            raise ValueError("two arrays in the state of a loop overlap; take the view in the step")
    return with_leaves(state, _each_once(leaves, lambda _, leaf: _copy(leaf, tape)))


def _copy(leaf: Any, tape: Tape | None) -> Any:
    if is_plain_array(leaf):
        return leaf.copy()
    if type(leaf) is not DistArray:
        if not isinstance(leaf, _IMMUTABLE):
            kind = type(leaf).__name__
            raise TypeError(
                f"a loop's state has arrays and numbers in tuples, lists and dicts, not a {kind}"
            )
        return leaf
    if tape and (number := tape.number_of(leaf)) is not None:
        return number
    copy = copy_of(as_operand(leaf))
    return automatic(copy) if leaf._automatic else copy


def entered(
    tape: Tape, state: Any, are_active: Sequence[bool], like: DistArray | None
) -> tuple[Any, list[View | None]]:
    """The state with these leaves on the tape, and their views. The tape is open."""
    views: list[View | None] = [None] * len(are_active)

    def enter(number: int, leaf: Any) -> Any:
        if not are_active[number]:
            return leaf
        with tape.paused():
            argument = Argument(tape, leaf, like)
        views[number] = argument.view
        return argument.handed_in()

    return with_leaves(state, _each_once(leaves_of(state), enter)), views


def refilled(container: Any, state: Any) -> Any:
    """For steps that change a list or a dict in place."""
    if type(container) is dict:
        container.clear()
        container.update(state)
    else:
        container[:] = state
    return container
