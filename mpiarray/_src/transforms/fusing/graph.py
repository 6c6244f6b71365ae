"""What a traced function computes, and the program for it."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...devices.base import DType
from ...devices.program import Basic, Program, Step
from ...layout.region import Shape

serials = itertools.count()


class Node:
    """An operand, which has no function and is its one argument, or a step.

    A step's arguments are `Value`s and scalars.
    """

    def __init__(
        self,
        function: np.ufunc | Basic | None,
        arguments: Sequence[Any],
        dtypes: Sequence[DType],
        options: dict[str, Any] | None = None,
    ) -> None:
        self.function, self.arguments, self.dtypes = function, arguments, tuple(dtypes)
        self.options, self.errors, self.serial = options or {}, np.geterr(), next(serials)


class Value(NamedTuple):
    node: Node
    which: int
    """Of the node's results."""
    shape: Shape

    @property
    def dtype(self) -> DType:
        return self.node.dtypes[self.which]


def operand(array: Any) -> Value:
    return Value(Node(None, [array], [array.dtype]), 0, array.shape)


def applied(
    function: np.ufunc | Basic,
    arguments: Sequence[Any],
    dtypes: Sequence[DType],
    options: dict[str, Any] | None = None,
) -> list[Value]:
    shapes = {argument.shape for argument in arguments if type(argument) is Value}
    shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    node = Node(function, arguments, dtypes, options)
    return [Value(node, which, shape) for which in range(len(dtypes))]


def cast(value: Any, dtype: DType) -> Value:
    return applied(Basic.CAST, [value], [dtype])[0]


def program_for(
    results: Sequence[Value], dtypes: Sequence[DType], since: int = 0
) -> tuple[Program, list[Any]]:
    """The steps that lead to `results` in these dtypes, and their operands and scalars.

    A node older than the serial `since` would be computed again, from operands that have changed.
    """
    results = _as_own_steps(results, dtypes)
    nodes = _needed_for(results)
    if nodes[0].serial < since:
        raise TypeError("a fused function cannot use an array that it kept from another call")
    operands = [node for node in nodes if node.function is None]
    computed = [node for node in nodes if node.function is not None]
    inputs = [node.arguments[0] for node in operands]
    scalar_numbers = itertools.count(len(inputs))
    inputs += [a for node in computed for a in node.arguments if type(a) is not Value]
    first = {node: number for number, node in enumerate(operands)}
    steps, count, errors = [], len(inputs), np.geterr()
    for node in computed:
        arguments = (
            first[a.node] + a.which if type(a) is Value else next(scalar_numbers)
            for a in node.arguments
        )
        own_errors = () if node.errors == errors else tuple(node.errors.items())
        assert node.function is not None
        options = tuple(node.options.items())
        steps.append(Step(node.function, tuple(arguments), node.dtypes, options, own_errors))
        first[node], count = count, count + len(node.dtypes)
    numbers = tuple(first[value.node] + value.which for value in results)
    return Program(len(inputs), tuple(steps), numbers), inputs


def _as_own_steps(results: Sequence[Value], dtypes: Sequence[DType]) -> list[Value]:
    own: list[Value] = []
    for value, dtype in zip(results, dtypes, strict=True):
        is_ready = value.node.function is not None and value.dtype == dtype and value not in own
        own.append(value if is_ready else cast(value, dtype))
    return own


def _needed_for(results: Sequence[Value]) -> list[Node]:
    """In the order in which the function made them."""
    found, waiting = set(), [value.node for value in results]
    while waiting:
        node = waiting.pop()
        if node not in found:
            found.add(node)
            waiting += [argument.node for argument in node.arguments if type(argument) is Value]
    return sorted(found, key=lambda node: node.serial)
