"""`Layout`, the value that users pass around."""

from collections.abc import Iterable, Sequence
from typing import Any, Self
from weakref import WeakValueDictionary

from . import binding
from .grid import Grid, find_axis
from .placements import REPLICATE, Owner, Partial, Placement, Shard
from .region import Shape, ShapeLike, as_shape
from .tiling import Tiling

AxisEntry = str | int | Sequence[str | int] | None


class Layout:
    """How an array lies on a mesh: one placement for each mesh axis. Immutable and hashable.

    Where several mesh axes shard one array axis, each divides the blocks of those before it.
    """

    __slots__ = ("__weakref__", "_mesh", "_ndim", "_nesting", "_placements", "_tiling")

    def __init__(self, mesh: Grid, placements: Iterable[Placement]) -> None:
        self._mesh = _checked_mesh(mesh)
        self._placements = _checked_placements(mesh, placements)
        self._nesting: Shape | None = None
        self._ndim: int | None = None
        self._tiling: Tiling | None = None

    @classmethod
    def from_axes(cls, mesh: Grid, axes: Sequence[AxisEntry]) -> Self:
        """Name, for each array axis, the mesh axis that splits it, or None.

        A tuple of mesh axes nests them, outermost first. Mesh axes not named replicate.
        """
        if isinstance(axes, str):
            raise TypeError(f"from_axes takes one entry per array axis, such as ({axes!r}, None)")
        groups = [_mesh_axes_in(_checked_mesh(mesh), entry) for entry in axes]
        shards = {m: Shard(axis) for axis, group in enumerate(groups) for m in group}
        if len(shards) != sum(map(len, groups)):
            raise ValueError(f"a mesh axis can split only one array axis, once: {tuple(axes)}")
        layout = cls(mesh, [shards.get(axis, REPLICATE) for axis in range(mesh.ndim)])
        layout._ndim = len(groups)
        if any(group != sorted(group) for group in groups):
            layout._nesting = tuple(shards)
        return layout

    @property
    def mesh(self) -> Any:
        return self._mesh

    @property
    def placements(self) -> tuple[Placement, ...] | None:
        """The placements that rebuild this layout exactly, or None if there are none."""
        if self._tiling is not None:
            return binding.placements_of(self._tiling)
        return None if self._nesting else self._placements

    @property
    def shape(self) -> Shape | None:
        """The shape that this layout is bound to, or None."""
        return None if self._tiling is None else self._tiling.shape

    def bind(self, shape: ShapeLike) -> "Layout":
        """Fix the bounds for `shape`. The result fits any shape that agrees on the sharded axes."""
        return layout_of(tiling_for(self, as_shape(shape)))

    def _key(self) -> object:
        return self._tiling or (self._mesh, self._placements, self._nesting)

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, Layout) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        if self._tiling is not None:
            return f"Layout({self._mesh}, {describe(self._tiling)}, shape={self.shape})"
        nesting = f", nesting={self._nesting}" if self._nesting else ""
        return f"Layout({self._mesh}, {list(self._placements)}{nesting})"


_BOUND: WeakValueDictionary[Tiling, Layout] = WeakValueDictionary()


def layout_of(tiling: Tiling) -> Layout:
    """The one bound layout of `tiling`."""
    layout = _BOUND.get(tiling)
    if layout is None:
        layout = _BOUND[tiling] = Layout(tiling.grid, _outline(tiling))
        layout._tiling = tiling
    return layout


def checked_layout(layout: object) -> Layout:
    if not isinstance(layout, Layout):
        raise TypeError(f"layout must be a Layout, as in Layout(mesh, [Shard(0)]), not {layout!r}")
    return layout


def tiling_for(layout: Layout, shape: Shape) -> Tiling:
    """`layout` applied to an array of this shape."""
    bound = checked_layout(layout)._tiling
    if bound is not None:
        return binding.refit(bound, shape)
    if layout._ndim not in (None, len(shape)):
        raise ValueError(f"the layout was given {layout._ndim} axes, but the shape is {shape}")
    return binding.bind(layout._mesh, layout._placements, shape, layout._nesting)


def without_bounds(layout: Layout) -> Layout:
    """`layout` with even blocks and no shape, so that it fits any lengths."""
    loose = [Shard(p.axis) if isinstance(p, Shard) else p for p in layout._placements]
    result = Layout(layout._mesh, loose)
    result._ndim, result._nesting = layout._ndim, layout._nesting
    if layout._tiling is not None:
        result._nesting = layout._tiling.mesh_axes_of(range(layout._tiling.ndim))
    return result


def fixed_mesh_axes(layout: Layout) -> set[int]:
    """The mesh axes whose block sizes `layout` prescribes."""
    return {
        axis
        for axis, placement in enumerate(layout._placements)
        if isinstance(placement, Shard) and (layout._tiling or placement.sizes is not None)
    }


def describe(tiling: Tiling) -> str:
    placements = binding.placements_of(tiling)
    return f"{_outline(tiling)} with own bounds" if placements is None else str(list(placements))


def _outline(tiling: Tiling) -> list[Placement]:
    shards = {m: Shard(axis) for axis, split in enumerate(tiling.splits) for m in split.mesh_axes}
    return [role or shards[mesh_axis] for mesh_axis, role in enumerate(tiling.roles)]


def _mesh_axes_in(mesh: Grid, entry: AxisEntry) -> list[int]:
    if entry is None:
        return []
    group = entry if isinstance(entry, Sequence) and not isinstance(entry, str) else [entry]
    return [find_axis(mesh, axis) for axis in group]


def _checked_mesh(mesh: object) -> Grid:
    if not isinstance(mesh, Grid):
        raise TypeError(f"a layout needs a Mesh, not {mesh!r}")
    return mesh


def _checked_placements(mesh: Grid, placements: Iterable[Placement]) -> tuple[Placement, ...]:
    if not isinstance(placements, Iterable):
        raise TypeError(f"placements must be a list, such as [{placements!r}]")
    placements = tuple(placements)
    if len(placements) != mesh.ndim:
        raise ValueError(f"{mesh} needs one placement for each axis, not {list(placements)}")
    for placement, name, length in zip(placements, mesh.names, mesh.shape, strict=True):
        _check_placement(placement, f"mesh axis {name!r} of length {length}", length)
    if len({p for p in placements if isinstance(p, Partial)}) > 1:
        raise ValueError(f"all Partial placements must have the same operation: {list(placements)}")
    return placements


def _check_placement(placement: object, axis: str, length: int) -> None:
    if not isinstance(placement, Placement):
        raise TypeError(f"{placement!r} is no Shard(...), Replicate(), Partial(...) or Owner(...)")
    if isinstance(placement, Owner) and not 0 <= placement.coord < length:
        raise ValueError(f"{placement} is out of range for {axis}")
    sizes = placement.sizes if isinstance(placement, Shard) else None
    if sizes is not None and len(sizes) != length:
        raise ValueError(f"{placement} needs one size for each coordinate of {axis}")
