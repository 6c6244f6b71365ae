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


def leaves_like(model: Any, tree: Any) -> list[Any]:
    """In the order of those of `model`. None in `tree` stands for None in place of each."""
    if type(model) is not dict and not is_sequence(model):
        return [tree]
    if tree is None:
        return [None] * len(leaves_of(model))
    keys, kind = _keys(model), type(model).__name__
    if set(keys) != set(_keys(tree)):
        raise TypeError(f"expected a {kind} with the items {keys}, as in the result, not {tree!r}")
    return [leaf for key in keys for leaf in leaves_like(model[key], tree[key])]


def _keys(tree: Any) -> list[Any]:
    return list(tree if type(tree) is dict else range(len(tree)) if is_sequence(tree) else [None])
