"""The combine primitive: reduce or scan the terms that lie along mesh axes.

The terms are the slabs of one array with an extra first axis. A transfer brings each element's
terms together, and NumPy merges them in rank order. MPI's own operations would lose NaNs,
saturate small integers and refuse most dtypes.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ..array.share import TiledShare
from ..comm.mesh import channel_along
from ..comm.predicting import predict
from ..devices import Block, Device
from ..devices.base import DType
from ..devices.monoids import UFUNCS
from ..diagnostics.recording import Load
from ..layout.caching import cached
from ..layout.grid import group_size
from ..layout.plans.forecast import sizes_by_rank
from ..layout.plans.packing import MAX_COUNT
from ..layout.split import Split
from ..layout.tiling import Tiling, stacked, without_partials
from ..rules.reduction import meeting_tiling
from .transfer import moved, transferred

_SUMMED_BY_MPI = frozenset(map(np.dtype, ["i4", "i8", "u4", "u8", "f4", "f8", "c8", "c16"]))


def combine(terms: Sequence[TiledShare], merge: Callable[..., Block], target: Tiling) -> TiledShare:
    """Merge a tuple of arrays of one `Partial` tiling into a fresh array in `target`.

    `merge` gets each array's terms stacked along axis 0, and returns the last one's dtype.
    """
    meeting, stacks = _collect_terms(terms, target)
    blocks, device = [stack.block for stack in stacks], stacks[-1].device
    return moved(stacks[-1].computed(meeting, lambda _: device.owned(merge(*blocks))), target)


def resolve(terms: TiledShare, target: Tiling, *, scratch: bool = False) -> TiledShare:
    """The value of `terms` in `target`, which is not `Partial`.

    With `scratch`, `terms` is fresh C-contiguous memory that may be overwritten.
    """
    tiling, device, dtype = terms.tiling, terms.device, terms.block.dtype
    if mpi_can_sum(tiling, target, dtype):
        total = terms.retiled(target) if scratch else terms.computed(target, device.clone)
        sum_in_place(total.block, tiling, device)
        return total
    if tiling.partial_op is None:
        return moved(terms, target)
    ufunc = UFUNCS[tiling.partial_op]
    return combine([terms], lambda stack: device.reduce(ufunc, stack, (0,), dtype, {}), target)


def sum_in_place(term: Block, terms: Tiling, device: Device) -> None:
    """One `Allreduce` of this rank's `term`, for a tiling and dtype that `mpi_can_sum`."""
    if device.has_values:
        channel_along(terms.grid, terms.partial_axes).sum_in_place(term, device, terms.digest)
        return
    own, size = terms.local_size * term.itemsize, term.itemsize
    predict(device, terms.grid, "Allreduce", own, lambda: Load(sizes_by_rank(terms) * size))


def sum_number(term: float, terms: Tiling, subject: int) -> float:
    """`sum_in_place` of one double on the host, over the whole mesh. `subject` is its digest."""
    return channel_along(terms.grid).sum_number(term, subject)


def combined_before(ufunc: np.ufunc, terms: TiledShare, order: Split) -> TiledShare:
    """For each rank, `ufunc` over the terms of the non-empty blocks before its own in `order`."""
    device, earlier, later = terms.device, order.occupied[:-1], order.occupied[1:]

    def scan(stack: Block) -> Block:
        result = device.zeros(stack.shape, stack.dtype)
        if later.size and stack.size:
            running = device.empty((len(later), *stack.shape[1:]), stack.dtype)
            device.accumulate(ufunc, stack[device.from_host(earlier.copy())], 0, running)
            result[device.from_host(later.copy())] = running
        return result

    _, (stack,) = _collect_terms([terms], without_partials(terms.tiling), order.mesh_axes)
    sums = transferred(stack.computed(stack.tiling, scan), stacked(terms.tiling, order.mesh_axes))
    return sums.mapped(terms.tiling, lambda block: block[0, ...])


def _collect_terms(
    terms: Sequence[TiledShare], target: Tiling, mesh_axes: tuple[int, ...] | None = None
) -> tuple[Tiling, list[TiledShare]]:
    tiling = terms[0].tiling
    mesh_axes = tiling.partial_axes if mesh_axes is None else mesh_axes
    meeting = meeting_tiling(tiling, target, sum(share.dtype.itemsize for share in terms))
    together = _with_whole_stack(meeting, group_size(tiling.grid, mesh_axes))
    return meeting, [transferred(share.stacked(mesh_axes), together) for share in terms]


@cached
def _with_whole_stack(tiling: Tiling, count: int) -> Tiling:
    return tiling.with_splits((Split.whole(count), *tiling.splits))


@cached
def mpi_can_sum(terms: Tiling, target: Tiling, dtype: DType) -> bool:
    """Whether one `Allreduce` turns `terms` into `target`.

    MPI gives all ranks of one group the same bits, but need not give two groups the same.
    """
    return (
        terms.partial_op == "sum"
        and target is without_partials(terms)
        and dtype in _SUMMED_BY_MPI
        and 0 < terms.largest <= MAX_COUNT
        and group_size(terms.grid, terms.partial_axes) > 1
        and group_size(terms.grid, terms.replica_axes) == 1
    )
