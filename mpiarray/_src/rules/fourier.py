"""The layouts that a Fourier transform passes through.

An axis is transformed while it is whole. To make it so, its mesh axes move to the next transformed
axis, cyclically, and in an inverse transform to the previous one. That takes one transpose for each
sharded axis, and the inverse retraces them without being told where the array came from.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..layout.caching import cached
from ..layout.split import Split
from ..layout.tiling import Tiling, evenly_split

LONG_AXIS = 256
LONG_FRACTION = 8
"""A transpose shards only a long axis: one of `LONG_AXIS` elements, or of this fraction of the
longest. The rank count plays no part, so a small run shows the placements of a large one."""

MAX_GATHERED = 4096
"""An array of up to this many elements is gathered, if it has no other axis to shard."""


class Step(NamedTuple):
    """A 1-D transform: NumPy's "fft", "ifft", "rfft" or "irfft", with its arguments."""

    kind: str
    axis: int
    n: int

    @property
    def reads(self) -> int:
        return self.n // 2 + 1 if self.kind == "irfft" else self.n

    @property
    def writes(self) -> int:
        return self.n // 2 + 1 if self.kind == "rfft" else self.n

    @property
    def is_inverse(self) -> bool:
        return self.kind in ("ifft", "irfft")


class Stage(NamedTuple):
    """Move to `tiling`, then take `steps`. One along a sharded axis is a four-step transform."""

    tiling: Tiling
    steps: tuple[Step, ...]


@cached
def fourier_stages(tiling: Tiling, steps: tuple[Step, ...]) -> tuple[Stage, ...]:
    """The route of an array that is not `Partial`. Steps on one axis keep their order."""
    return tuple(_route(tiling, steps))


def _route(tiling: Tiling, steps: tuple[Step, ...]) -> Iterator[Stage]:
    moves = _moves(tiling, steps)
    # An "irfft" is half the work if nothing follows it, so it waits while its axis stays whole.
    closing = steps[-1].kind == "irfft" and all(steps[-1].axis != target for _, target in moves)
    waiting = steps[-1:] if closing else ()
    pending = steps[: len(steps) - len(waiting)]
    for index, move in enumerate([None, *moves]):
        tiling = tiling if move is None else _transposed(tiling, *move)
        if index == len(moves):
            pending += waiting
        ready = tuple(step for step in pending if not tiling.splits[step.axis].mesh_axes)
        pending = tuple(step for step in pending if step not in ready)
        yield Stage(tiling, ready)
        tiling = after_steps(tiling, ready)
    if pending:
        yield from _staying_sharded(tiling, pending)


def _moves(tiling: Tiling, steps: Sequence[Step]) -> list[tuple[int, int]]:
    """Each transpose, as the axis that it makes whole and the axis that takes its mesh axes."""
    lengths = dict(enumerate(tiling.shape)) | {step.axis: step.n for step in steps}
    enough = min(LONG_AXIS, max(lengths.values()) / LONG_FRACTION)
    long = [axis for axis, length in lengths.items() if length >= enough]
    transformed = {step.axis for step in steps}
    sharded = {axis for axis, split in enumerate(tiling.splits) if split.mesh_axes}
    direction = -1 if steps[0].is_inverse else 1

    def preference(move: tuple[int, int]) -> tuple[int, ...]:
        source, target = move
        distance = (target - source) * direction % tiling.ndim
        # The last mesh axis goes first, so that any nesting is in the mesh's own order.
        order = -max(tiling.splits[source].mesh_axes)
        return target in sharded, target not in transformed, distance, order

    pending, moves = transformed & sharded, []
    while options := [(a, b) for a in pending for b in long if a != b]:
        source, target = min(options, key=preference)
        moves.append((source, target))
        pending.remove(source)
        sharded = sharded - {source} | {target}
    return moves


def _transposed(tiling: Tiling, source: int, target: int) -> Tiling:
    splits = list(tiling.splits)
    splits[source] = Split.whole(tiling.shape[source])
    mesh_axes = tiling.mesh_axes_of((target, source))
    splits[target] = evenly_split(tiling.grid, tiling.shape[target], mesh_axes)
    return tiling.with_splits(splits)


def _staying_sharded(tiling: Tiling, steps: tuple[Step, ...]) -> Iterator[Stage]:
    """Transform the only long axis. All ways end in the same tiling, so the rank count may pick."""
    axis, result = steps[0].axis, after_steps(tiling, steps)
    ranks = tiling.splits[axis].parts
    others = [other for other in range(tiling.ndim) if other != axis]
    detours = [_transposed(tiling, axis, other) for other in others]
    fed = [t for t in detours if after_steps(t, steps).largest < 2 * result.largest]
    sizes = [after_steps(tiling, (step,)).size for step in steps]
    if ranks == 1 or max(tiling.size, *sizes) <= MAX_GATHERED:
        yield Stage(tiling.with_split(axis, Split.whole(tiling.shape[axis])), steps)
    elif fed:
        yield Stage(min(fed, key=lambda detour: detour.largest), steps)
    else:
        yield Stage(tiling, steps)
    yield Stage(result, ())


@cached
def after_steps(tiling: Tiling, steps: tuple[Step, ...]) -> Tiling:
    for step in steps:
        mesh_axes = tiling.splits[step.axis].mesh_axes
        tiling = tiling.with_split(step.axis, evenly_split(tiling.grid, step.writes, mesh_axes))
    return tiling


@cached
def matrix_shape(n: int, ranks: int) -> tuple[int, int] | None:
    """The squarest factors of `n`, if they give the ranks a row each or are nearly equal."""
    root = math.isqrt(n)
    least = max(min(ranks, root // 2), 1)
    return next(((rows, n // rows) for rows in range(root, least - 1, -1) if not n % rows), None)


@cached
def convolution_shape(n: int) -> tuple[int, int]:
    """Nearly equal factors of a length in which `n` points convolve without wrapping around."""
    rows = _smooth(math.isqrt(2 * n))
    return rows, _smooth(-(-2 * n // rows))


def _smooth(length: int) -> int:
    """The first length from this one that has no prime factor above 7."""
    while pow(2 * 3 * 5 * 7, length.bit_length(), length):
        length += 1
    return length
