"""`Layout`, the value that users pass around."""

import operator
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Self, cast
from weakref import WeakValueDictionary

from . import binding, diagram
from .boxes.checks import box_tiling_of_boxes
from .boxes.recipes import BlockCyclic, Chunks, Recipe, bind_recipe
from .boxes.tiling import BoxTiling
from .boxes.views import refitted
from .grid import Grid, find_axis, find_rank
from .placements import REPLICATE, Owner, Partial, Placement, Shard
from .region import Box, Shape, ShapeLike, as_shape, box_at, size_of
from .tiling import Tiling

if TYPE_CHECKING:
    from ..comm.mesh import Mesh

AxisEntry = str | int | Sequence[str | int] | None


class Layout:
    """How an array lies on a mesh: one placement for each mesh axis, or any boxes.

    Where several mesh axes shard one array axis, each divides the blocks of those before it.
    Layouts are immutable and hashable, and none of their methods communicates.
    """

    __slots__ = ("__weakref__", "_mesh", "_ndim", "_nesting", "_placements", "_recipe", "_tiling")

    def __init__(self, mesh: Grid, placements: Iterable[Placement]) -> None:
        self._mesh = checked_mesh(mesh)
        self._placements = _checked_placements(mesh, placements)
        self._nesting: Shape | None = None
        self._ndim: int | None = None
        self._tiling: Tiling | BoxTiling | None = None
        self._recipe: Recipe | None = None

    @classmethod
    def from_axes(cls, mesh: Grid, axes: Sequence[AxisEntry]) -> Self:
        """Name, for each array axis, the mesh axis that splits it, or None.

        A tuple of mesh axes nests them, outermost first. Mesh axes not named replicate.
        """
        if isinstance(axes, str):
            raise TypeError(f"from_axes takes one entry per array axis, such as ({axes!r}, None)")
        groups = [_mesh_axes_in(checked_mesh(mesh), entry) for entry in axes]
        shards = {m: Shard(axis) for axis, group in enumerate(groups) for m in group}
        if len(shards) != sum(map(len, groups)):
            raise ValueError(f"a mesh axis can split only one array axis, once: {tuple(axes)}")
        layout = cls(mesh, [shards.get(axis, REPLICATE) for axis in range(mesh.ndim)])
        layout._ndim = len(groups)
        if any(group != sorted(group) for group in groups):
            layout._nesting = tuple(shards)
        return layout

    @staticmethod
    def from_boxes(mesh: Grid, boxes: Iterable[Box]) -> "Layout":
        """Any boxes that tile an array exactly. A rank may hold several, or none."""
        return layout_of(box_tiling_of_boxes(checked_mesh(mesh), boxes))

    @staticmethod
    def from_chunks(mesh: Grid, axis: int, ranks: Iterable[int | str]) -> "Layout":
        """Cut `axis` into chunks of ``ceil(n / len(ranks))``, and give one to each entry."""
        if not isinstance(ranks, Iterable):
            raise TypeError(f"ranks must list a rank for each chunk, such as [0, 1], not {ranks!r}")
        owners = tuple(find_rank(checked_mesh(mesh), rank, "ranks=") for rank in ranks)
        if not owners:
            raise ValueError("from_chunks needs at least one rank, but the list is empty")
        return _of_recipe(mesh, Chunks(operator.index(axis), owners))

    @staticmethod
    def block_cyclic(mesh: Grid, block: int | Sequence[int | None]) -> "Layout":
        """Deal blocks of this shape round the mesh axes, as ScaLAPACK does.

        The mesh axes go to the entries of `block` in order. An entry None, and any further array
        axis, stays whole.
        """
        entries = block if isinstance(block, Iterable) else [block]
        widths = tuple(None if width is None else operator.index(width) for width in entries)
        dealt = [width for width in widths if width is not None]
        if len(dealt) < checked_mesh(mesh).ndim or min(dealt) < 1:
            raise ValueError(f"{mesh} needs a positive block length for each axis, not {widths}")
        return _of_recipe(mesh, BlockCyclic(widths))

    @property
    def mesh(self) -> "Mesh":
        """The `Mesh` whose ranks hold the array."""
        return cast("Mesh", self._mesh)

    @property
    def placements(self) -> tuple[Placement, ...] | None:
        """The placements that rebuild this layout exactly, or None if there are none."""
        if has_boxes(self):
            return None
        if isinstance(self._tiling, Tiling):
            return binding.placements_of(self._tiling)
        return None if self._nesting else self._placements

    @property
    def shape(self) -> Shape | None:
        """The shape that this layout is bound to, or None."""
        return None if self._tiling is None else self._tiling.shape

    def bind(self, shape: ShapeLike) -> "Layout":
        """Fix the bounds for `shape`. The result fits any shape that agrees on the sharded axes."""
        return layout_of(geometry_for(self, as_shape(shape)))

    def diagram(self, shape: ShapeLike | None = None) -> str:
        """Which rank holds what, as text. A layout that is not bound needs a `shape`."""
        if shape is None and self._tiling is None:
            raise ValueError(f"{self} is not bound to a shape; give one, as in diagram((8, 8))")
        bound = self._tiling if shape is None else geometry_for(self, as_shape(shape))
        assert bound is not None
        return diagram.as_text(bound, _caption(bound))

    def _repr_html_(self) -> str | None:
        bound = self._tiling
        return None if bound is None else diagram.as_html(bound, _caption(bound))

    def _key(self) -> object:
        return self._tiling or (self._mesh, self._placements, self._nesting, self._recipe)

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, Layout) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        if self._tiling is not None:
            return f"Layout({self._mesh}, {describe(self._tiling)}, shape={self.shape})"
        nesting = f", nesting={self._nesting}" if self._nesting else ""
        return f"Layout({self._mesh}, {self._recipe or list(self._placements)}{nesting})"


_BOUND: WeakValueDictionary[Tiling | BoxTiling, Layout] = WeakValueDictionary()


def layout_of(tiling: Tiling | BoxTiling) -> Layout:
    """The one bound layout of `tiling`."""
    layout = _BOUND.get(tiling)
    if layout is None:
        roles = _outline(tiling) if isinstance(tiling, Tiling) else [REPLICATE] * tiling.grid.ndim
        layout = _BOUND[tiling] = Layout(tiling.grid, roles)
        layout._tiling = tiling
    return layout


def _of_recipe(mesh: Grid, recipe: Recipe) -> Layout:
    layout = Layout(mesh, [REPLICATE] * mesh.ndim)
    layout._recipe = recipe
    return layout


def has_boxes(layout: Layout) -> bool:
    return layout._recipe is not None or type(layout._tiling) is BoxTiling


def checked_layout(layout: object) -> Layout:
    if not isinstance(layout, Layout):
        raise TypeError(f"layout must be a Layout, as in Layout(mesh, [Shard(0)]), not {layout!r}")
    return layout


def geometry_for(layout: Layout, shape: Shape) -> Tiling | BoxTiling:
    """`layout` applied to an array of this shape."""
    recipe, bound = checked_layout(layout)._recipe, layout._tiling
    if recipe is not None:
        return bind_recipe(layout._mesh, recipe, shape)
    return _refit_boxes(bound, shape) if isinstance(bound, BoxTiling) else tiling_for(layout, shape)


def _refit_boxes(box_tiling: BoxTiling, shape: Shape) -> BoxTiling:
    fitted = refitted(box_tiling, shape)
    if fitted is None:
        if box_tiling.size and not box_tiling.repeats:  # this raises, naming the boxes at fault
            box_tiling_of_boxes(box_tiling.grid, boxes_in(box_tiling), shape)
        raise ValueError(f"a layout bound to shape {box_tiling.shape} does not fit shape {shape}")
    return fitted


def boxes_in(geometry: Tiling | BoxTiling) -> list[Box]:
    """The non-empty boxes of all ranks."""
    regions = ((rank, r) for rank in range(geometry.grid.size) for r in geometry.regions(rank))
    return [box_at(region, rank) for rank, region in regions if size_of(region)]


def tiling_for(layout: Layout, shape: Shape) -> Tiling:
    """`geometry_for` a layout of placements."""
    assert not has_boxes(checked_layout(layout))
    bound = layout._tiling
    if isinstance(bound, Tiling):
        return binding.refit(bound, shape)
    if layout._ndim not in (None, len(shape)):
        raise ValueError(f"the layout was given {layout._ndim} axes, but the shape is {shape}")
    return binding.bind(layout._mesh, layout._placements, shape, layout._nesting)


def without_bounds(layout: Layout) -> Layout:
    """`layout` with even blocks and no shape, so that it fits any lengths."""
    loose = [Shard(p.axis) if isinstance(p, Shard) else p for p in layout._placements]
    result = Layout(layout._mesh, loose)
    result._ndim, result._nesting = layout._ndim, layout._nesting
    if isinstance(layout._tiling, Tiling):
        result._nesting = layout._tiling.mesh_axes_of(range(layout._tiling.ndim))
    return result


def fixed_mesh_axes(layout: Layout) -> set[int]:
    """The mesh axes whose block sizes `layout` prescribes."""
    return {
        axis
        for axis, placement in enumerate(layout._placements)
        if isinstance(placement, Shard) and (layout._tiling or placement.sizes is not None)
    }


def _caption(geometry: Tiling | BoxTiling) -> str:
    return f"{geometry.shape} as {describe(geometry)} on {geometry.grid}"


def describe(tiling: Tiling | BoxTiling) -> str:
    if isinstance(tiling, BoxTiling):
        count = len(tiling.table.ranks)
        return "block-cyclic" if tiling.repeats else f"{count} box{'es' * (count != 1)}"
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


def checked_mesh(mesh: object) -> Grid:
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
