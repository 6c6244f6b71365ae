"""The arguments of a mesh, checked and in one form."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..layout.grid import axis_names, checked_names
from ..layout.region import Shape, ShapeLike, as_integers
from .runtime import MPI


class Definition(NamedTuple):
    shape: Shape
    names: tuple[str, ...]
    periodic: tuple[bool, ...]
    ranks: Shape | None
    """Of the parent; None for all of them, in their order."""
    rank_names: tuple[str, ...] | None

    def as_call(self) -> str:
        given = (f"{name}={value}" for name, value in self._asdict().items() if value)
        return f"Mesh({', '.join(given)})"


def define(
    available: int,
    shape: ShapeLike | None,
    names: Sequence[str] | None,
    periodic: bool | Sequence[bool],
    ranks: Iterable[int] | None,
    rank_names: Iterable[str] | None,
) -> Definition:
    members = None if ranks is None else _checked_members(ranks, available)
    size = available if members is None else len(members)
    dims = _fitted_shape(shape, size)
    return Definition(
        dims,
        axis_names(names, len(dims)),
        as_flags(periodic, len(dims), "mesh"),
        members,
        None if rank_names is None else checked_names(rank_names, size, "rank names"),
    )


def _checked_members(ranks: Iterable[int], available: int) -> Shape | None:
    members = as_integers(ranks)
    if not members or len(set(members)) < len(members):
        raise ValueError(f"ranks must list at least one rank, and each once: {list(members)}")
    for rank in members:
        if not 0 <= rank < available:
            raise ValueError(f"rank {rank} is out of range for a communicator of {available} ranks")
    return None if members == tuple(range(available)) else members


def _fitted_shape(shape: ShapeLike | None, size: int) -> Shape:
    dims = (-1,) if shape is None else as_integers(shape)
    if not dims or any(length < 1 and length != -1 for length in dims):
        raise ValueError(f"a mesh's shape needs positive lengths, or -1 to choose one: {dims}")
    fixed = math.prod(length for length in dims if length != -1)
    if size % fixed if -1 in dims else size != fixed:
        raise ValueError(f"a mesh of shape {dims} does not fit {size} ranks")
    return tuple(MPI.Compute_dims(size, [max(n, 0) for n in dims])) if -1 in dims else dims


def as_flags(periodic: bool | Sequence[bool], ndim: int, kind: str) -> tuple[bool, ...]:
    if isinstance(periodic, str):
        raise TypeError(f"periodic takes True or False for each {kind} axis, not {periodic!r}")
    flags = tuple(map(bool, periodic if isinstance(periodic, Iterable) else [periodic] * ndim))
    if len(flags) != ndim:
        raise ValueError(f"periodic needs one entry for each of {ndim} {kind} axes: {periodic}")
    return flags
