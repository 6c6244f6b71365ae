"""Tuples, lists and dicts of arrays, at any depth. All else in them is a *leaf*."""

from collections.abc import Callable, Iterable
from typing import Any


def is_sequence(value: Any) -> bool:
    return type(value) in (list, tuple) or (isinstance(value, tuple) and hasattr(value, "_make"))


def rebuilt(tree: Any, convert: Callable[[Any], Any]) -> Any:
    """With `convert` applied to the leaves, in their order."""
    if type(tree) is dict:
        return {name: rebuilt(item, convert) for name, item in tree.items()}
    if not is_sequence(tree):
        return convert(tree)
    items = [rebuilt(item, convert) for item in tree]
    return getattr(tree, "_make", type(tree))(items)


def leaves_of(tree: Any) -> list[Any]:
    leaves: list[Any] = []
    rebuilt(tree, leaves.append)
    return leaves


def with_leaves(tree: Any, leaves: Iterable[Any]) -> Any:
    remaining = iter(leaves)
    return rebuilt(tree, lambda _: next(remaining))
