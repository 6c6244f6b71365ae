"""What it costs to compute a value again, and not to store it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ....compiler import indices
from ....compiler.backends.native import SHORT
from ....compiler.expressions import Apply, Expression, Join, Load, View, nodes_of, postorder
from ....layout.region import Shape, size_of
from ..statements import Assign, Read, Statement, Variable

_MOST_STEPS, _MOST_JOINS = 200, 48
_MUCH_LARGER = _EDGE = 8


def variables_of(value: Expression) -> list[Variable]:
    loads = (node for node in nodes_of([value]) if type(node) is Load)
    return [load.source for load in loads if type(load.source) is Variable]


def evaluations(statements: Sequence[Statement]) -> dict[Variable, float]:
    """How often each element would be computed if its variable were never stored."""
    works: dict[Variable, dict[Any, int]] = defaultdict(dict)
    for statement in (one for one in statements if isinstance(one, Assign)):
        for read in statement.reads:
            shape = statement.loops.shape
            works[read.variable][read.index, read.shifts, shape] = work_of(read, shape)
    return {v: sum(own.values()) / max(v.tiling.size, 1) for v, own in works.items()}


def work_of(read: Read, shape: Shape) -> int:
    """How many elements loops of this shape take. A short last one is unrolled, and shares them."""
    is_shared = read.shape[-1:] == (1,) and shape[-1] < SHORT
    return math.prod(shape[:-1] if is_shared else shape)


def _evaluated(value: Expression) -> list[Expression]:
    """Each step and load, once for each view in which a usual element needs it."""

    def arguments(item: tuple[Expression, Any]) -> list[tuple[Expression, Any]]:
        node, path = item
        if isinstance(node, Join):
            return [(part, (*path, node.regions)) for part in _main_parts(node)]
        if isinstance(node, View) and node.index != indices.whole(node.arguments[0].shape):
            path = (*path, node.index)
        return [(argument, path) for argument in node.arguments]

    return [node for node, _ in postorder([(value, ())], arguments)]


def _main_parts(join: Join) -> list[Expression]:
    """Without edges. The first part hides some of a last one that has all elements."""
    sizes = list(map(size_of, join.regions))
    if sizes[-1] == join.size:
        sizes[-1] -= sum(sizes[:-1])
    most = max(sizes)
    return [part for part, n in zip(join.arguments, sizes, strict=True) if _EDGE * n >= most]


def cost_of(value: Expression) -> int:
    """In additions, beyond that of a load."""
    nodes = _evaluated(value)
    loads = sum(type(node) is Load and node.size > 1 for node in nodes)
    return sum(node.cost for node in nodes if type(node) is Apply) + max(loads - 1, 0)


def is_too_long(value: Expression) -> bool:
    """For one kernel, or for the cells that its joins make."""
    steps = sum(type(node) is Apply for node in _evaluated(value))
    joins = sum(isinstance(node, Join) for node in nodes_of([value]))
    return steps > _MOST_STEPS or joins > _MOST_JOINS


def is_oversize(value: Expression) -> bool:
    """Whether it is much larger than all that it is computed from, as all pairs are."""
    read = sum(variable.tiling.size for variable in variables_of(value))
    return value.size >= _MUCH_LARGER * read
