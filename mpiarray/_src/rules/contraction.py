"""Where the multiplications of a product are done.

The labels are the axes of one space, with a point for each multiplication. A tiling of it, the
*work*, says where the operands must be and where the terms arise. Each candidate but the last
leaves one of the three arrays where it is:

- the result: a local product if the operands are at hand or small, and otherwise SUMMA
- an operand: the same, or a contraction to `Partial` terms if it is split on a summed label
"""

from collections.abc import Iterator, Sequence

from ..layout.caching import cached
from ..layout.grid import Grid, group_size, square_shape
from ..layout.placements import Partial
from ..layout.plans.traffic import elements_moved
from ..layout.tiling import Tiling, replicated, without_partials
from .default import spread
from .engine import BYTES_PER_MESSAGE, Candidate, Cost, cost_to_align, rule
from .labelled import dividing_axes, following, projected
from .panels import LoopNest, panels_for
from .product import Labels, Product

LEAST_GAIN = 1.5
"""By which a square mesh must cut the traffic: it takes a copy of each array."""
_MULTIPLICATIONS_PER_BYTE = 16
"""Multiplications that a rank does in the time that it takes to send one byte."""
_REPEATED_WORK = 2**18
"""Up to this many, replicas repeat the multiplications: that is as fast as one exchange."""
_TINY_MATRICES = 2**9
"""BLAS gains nothing on a stack of products with so few multiplications each."""


@rule
def contraction_rule(product: Product, target: Tiling) -> Iterator[Candidate]:
    """The cheapest way to get the result in `target`, of those with bounded memory.

    Operands that need not move do not, unless the result outweighs them: a column-sharded matrix
    times a row-sharded one is one reduction at any rank count.
    """
    space = product.output + product.groups.summed
    arrays = [(target, product.output), *product.factors]
    for leader in [*arrays, *_along_the_longest(product, space)]:
        work = _work(product, space, [leader, *arrays])
        wanted = tuple(projected(work, space, labels) for labels in product.inputs)
        summing = work.mesh_axes_of(range(len(product.output), len(space)))
        terms = work.with_splits(work.splits[: target.ndim], dict.fromkeys(summing, Partial()))
        panels = panels_for(product, wanted, terms, target)
        fetching = _fetching(product, wanted, panels)
        computing = Cost(work.largest * work.grid.size // _MULTIPLICATIONS_PER_BYTE)
        cost = fetching.plus(computing).plus(_delivering(product, terms, target, panels))
        stays = not fetching.bytes and not product.expands
        yield Candidate(wanted, terms, cost, preference=(not panels.is_bounded, not stays))


@cached
def gains_on_two_axes(product: Product, target: Tiling) -> bool:
    """Whether it pays to move all three arrays from a line of ranks to a square of them.

    On a line, every rank sees the whole of one array. In SUMMA it sees a band of each operand.
    """
    grid, groups = product.grid, product.groups
    if grid.ndim > 1 or target.partial_op or not (groups.rows and groups.summed and groups.columns):
        return False
    (rows, columns), (first, second) = square_shape(grid.size), product.operands
    if min(max(map(product.lengths.__getitem__, labels)) for labels in groups[1:]) < columns:
        return False  # some ranks would get nothing
    summa = first[0].size * first[1] * columns + second[0].size * second[1] * rows
    panels = 2 * (rows + columns) * grid.size * BYTES_PER_MESSAGE
    cost = summa + target.size * product.itemsize + panels
    return rows > 1 and LEAST_GAIN * cost < _traffic(product, target)


def _traffic(product: Product, target: Tiling) -> int:
    choice = contraction_rule(product, target)
    panels = panels_for(product, choice.operands, choice.result, target)
    delivering = _delivering(product, choice.result, target, panels)
    return _fetching(product, choice.operands, panels).plus(delivering).bytes


@cached
def on_two_axes(product: Product, square: Grid) -> tuple[Product, Tiling]:
    """The product with its operands where SUMMA wants them, and the tiling of its result."""
    _, rows, summed, columns = (
        max(labels, key=product.lengths.__getitem__, default=0) for labels in product.groups
    )

    def tiled(labels: Labels, *divided: int) -> Tiling:
        tiling = replicated(square, product.whole(labels).shape)
        for mesh_axis, label in enumerate(divided):
            tiling = spread(tiling, [mesh_axis], [labels.index(label)])
        return tiling

    tilings = tiled(product.inputs[0], rows, summed), tiled(product.inputs[1], summed, columns)
    operands = tuple(zip(tilings, (size for _, size in product.operands), strict=True))
    return product._replace(grid=square, operands=operands), tiled(product.output, rows, columns)


def _along_the_longest(product: Product, space: Labels) -> list[tuple[Tiling, Labels]]:
    """On a mesh of several axes, thin matrices do better with all of them on their long side."""
    axes = dividing_axes(product.grid, [tiling for tiling, _ in product.factors])
    if len(axes) < 2 or not space:
        return []
    whole = product.whole(space)
    return [(spread(whole, sorted(axes), [whole.shape.index(max(whole.shape))]), space)]


def _work(product: Product, space: Labels, arrays: Sequence[tuple[Tiling, Labels]]) -> Tiling:
    """The sharding of the first array, and that of the others as far as it fits."""
    work, axes = product.whole(space), range(len(space))
    for tiling, labels in arrays:
        work = following(work, space, tiling, labels, labels)
    needed = dividing_axes(work.grid, [tiling for tiling, _ in arrays])
    work = spread(work, [m for m in work.replica_axes if m in needed], axes)
    # BLAS rounds by its thread count, which replicas need not share. So either they do without
    # it, or each does a part.
    per_matrix = product.size_of(set(space) - set(product.groups.batch))
    is_light = work.largest <= _REPEATED_WORK or per_matrix <= _TINY_MATRICES
    return work if is_light or not product.groups.summed else spread(work, work.replica_axes, axes)


def _fetching(product: Product, wanted: Sequence[Tiling], panels: LoopNest) -> Cost:
    total = Cost()
    for operand, labels, tiling in zip(product.operands, product.inputs, wanted, strict=True):
        once, (count, repeats) = cost_to_align([operand], [tiling]), panels.fetches(labels)
        total = total.plus(Cost(once.bytes * repeats, once.messages * count))
    return total


def _delivering(product: Product, terms: Tiling, target: Tiling, panels: LoopNest) -> Cost:
    group = group_size(terms.grid, set(terms.partial_axes) - set(target.partial_axes))
    moved = elements_moved(without_partials(terms), without_partials(target))
    elements = terms.size * (group - 1) + moved
    count, _ = panels.fetches(product.output)
    return Cost(elements * product.itemsize, terms.grid.size * count * bool(elements))
