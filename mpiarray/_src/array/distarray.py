"""`DistArray`: what an array is. What it can do is in `methods`."""

import sys
from enum import Enum, auto
from typing import Any, cast
from weakref import ref

import numpy as np
from numpy.typing import NDArray

from .. import settings
from ..comm.mesh import Mesh
from ..devices import HOST, Block
from ..devices.base import DType
from ..devices.meta import META
from ..diagnostics.recording import refuse_in_trace
from ..diagnostics.source import module_of, users_line, warn
from ..layout.extent import Extent
from ..layout.grid import Grid
from ..layout.layout import Layout, boxes_in, layout_of
from ..layout.placements import Placement
from ..layout.region import Box, Shape, ShapeLike, box_at, shape_of, size_of
from ..layout.strides import Strides, dense_strides, memory_order
from ..layout.tiling import Tiling, replicated
from .deferred import before_write
from .flags import Flags
from .methods import Methods
from .share import Share, TiledShare
from .storage import COPY_OR_ASSIGN, Storage
from .taping import before_look

INTEGERS = frozenset({int, *(np.dtype(code).type for code in np.typecodes["AllInteger"])})
NUMBERS = frozenset({*INTEGERS, bool, float, complex, *(np.dtype(c).type for c in "?efdgFDG")})
_WRITEABLE_BIT = 0x400  # asked for by name, that flag warns for some broadcast views

_TYPE_TESTERS = frozenset({
    "matplotlib.streamplot", "numpy.testing._private.utils", "pandas.core.common",
    "scipy.ndimage._measurements", "scipy.ndimage._morphology", "scipy.sparse.linalg._interface",
})  # fmt: skip
"""They take anything but an `ndarray` for something else: a colour, a dtype, a list of labels."""


class Access(Enum):
    WRITABLE = auto()
    READ_ONLY = auto()
    SCALAR = auto()
    """Read-only, replicated and 0-d: it stands for a NumPy scalar."""

    __hash__ = object.__hash__  # an Enum's own is written in Python


_new, _WRITABLE, _SCALAR = object.__new__, Access.WRITABLE, Access.SCALAR  # each lookup counts


class DistArray(Methods):
    """A NumPy array whose blocks are spread over a mesh. Made by `asarray`, `zeros` and the like.

    Operations are collective: every rank of the mesh calls them, in the same order. Attributes,
    `repr`, views, and reading the values of a replicated array never communicate.

    One that comes from `mpiarray.numpy` is *automatic*: it is replicated if it is small, its
    scalars are NumPy's, and it is gathered, up to a limit, for code that needs a NumPy array.
    """

    # The operations read the slots directly; they are private to the package.
    __slots__ = (
        "__weakref__",
        "_access",
        "_automatic",
        "_offset",
        "_origin",
        "_share",
        "_storage",
        "_strides",
        "_whole",
    )

    def __init__(
        self, share: Share, strides: Strides | None = None, access: Access = Access.WRITABLE
    ) -> None:
        if not isinstance(share, Share):
            raise TypeError("make a DistArray with mpiarray.asarray, empty, zeros or from_local")
        self._share = share
        self._strides = strides  # nominal; None for fresh memory in C order
        self._access = access
        self._storage: Storage | None = None
        self._offset = 0  # nominal, from the storage's first element; not kept for replicas
        self._origin = 0  # a digest of the ufunc that has made it or its base, for the guard
        self._automatic = False
        self._whole: Any = None
        """The NumPy array behind a small automatic array that is replicated on the host."""

    @property
    def shape(self) -> Shape:
        """The lengths of the whole array. Setting it is a collective `reshape` in place."""
        return self._share.tiling.shape

    @shape.setter
    def shape(self, shape: ShapeLike) -> None:
        self._set_shape(shape)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self._share.tiling.ndim

    @property
    def size(self) -> int:
        """The number of elements of the whole array."""
        return self._share.tiling.size

    @property
    def dtype(self) -> DType:
        """The elements' NumPy dtype, on every device."""
        return self._share.dtype

    @property
    def itemsize(self) -> int:
        """The bytes of one element."""
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The size of the whole array, counting each element once."""
        return self.size * self.itemsize

    @property
    def device(self) -> str:
        """Where the blocks are: "cpu", "cuda", "cuda:1", "pinned" or "meta"."""
        return self._share.device.name

    @property
    def has_values(self) -> bool:
        """False for a meta array, in a dry run, and on a rank outside the mesh."""
        if not self._share.device.has_values:
            refuse_in_trace("makes a call that depends on values")  # the caller might guess them
        return self._share.device.has_values

    @property
    def mesh(self) -> Mesh:
        """The `Mesh` whose ranks hold the array."""
        return cast(Mesh, self._share.tiling.grid)

    @property
    def layout(self) -> Layout:
        """Bound to this array's shape. It never changes."""
        return layout_of(self._share.tiling)

    @property
    def placements(self) -> tuple[Placement, ...] | None:
        """The placements that rebuild the layout exactly, or None if there are none."""
        return self.layout.placements

    @property
    def local(self) -> Block:
        """This rank's block, not a copy. Zero-size if the rank holds nothing.

        It raises if any rank holds several boxes, except that a block-cyclic array gives
        ScaLAPACK's local matrix. Of a meta array it is a meta array of the block's shape.
        """
        self._hand_out()
        return self._shown(*self._share.only_block())

    @local.setter
    def local(self, values: Any) -> None:
        """Write to the block; `x.local += 1` ends here."""
        block, device = self.local, self._share.device
        if device.has_values:
            device.copy(block, device.from_host(values))

    @property
    def local_slices(self) -> tuple[slice, ...]:
        """Where `local` is in the whole array."""
        region = self._share.only_region()
        if region is None or not self.mesh.is_member:
            region = ((0, 0),) * self.ndim
        return tuple(slice(*span) for span in region)

    @property
    def boxes(self) -> list[Box]:
        """The non-empty boxes of all ranks, replicas included."""
        return boxes_in(self._share.tiling)

    @property
    def blocks(self) -> list[tuple[Box, Block]]:
        """This rank's non-empty boxes, each with a view of its values."""
        self._hand_out()
        pairs, rank = self._share.boxes(), self.mesh._rank
        if self.mesh.is_member and not self.has_values:
            pairs = [(box, None) for box in self._share.tiling.regions(rank) if size_of(box)]
        return [(box_at(box, rank), self._shown(block, shape_of(box))) for box, block in pairs]

    def _hand_out(self) -> None:
        """Before the program gets this rank's memory."""
        refuse_in_trace("looks at a block")
        before_look(self, "a look at a block")
        self._warn_if_stale()
        self._escape()

    def _escape(self) -> "DistArray":
        """Note that the memory may change unseen from now on, so that nothing reads it late."""
        storage = self._shared_storage()
        storage.has_escaped = True
        if storage.is_read_late:
            before_write(storage)
        return self

    def _shown(self, block: Block, shape: Shape) -> Block:
        if self._share.device.has_values:
            return self._guarded(block)
        if not self.mesh.is_member:
            shape = (0,) * (self.ndim or 1)
            if self.device != "meta":
                return np.empty(shape, self.dtype)
        access = Access.WRITABLE if self._access is Access.WRITABLE else Access.READ_ONLY
        return DistArray(
            Share.empty(replicated(Mesh.virtual(1), shape), self.dtype, META), None, access
        )

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    @property
    def strides(self) -> Strides:
        """Those that NumPy's whole array would have. A block has its own.

        An automatic array has those of `numpy.asarray` of it, which may be a dense copy: libraries
        pass them to `as_strided`, which would read past that copy with a view's own.
        """
        strides, share = self._strides, self._share
        if strides is not None and (self._whole is not None or not self._automatic):
            return strides
        if not share.tiling.is_replicated:
            return dense_strides(self.shape, self.itemsize, memory_order(self.shape, strides))
        if strides is not None and share.device is HOST:
            return share.blocks[0].strides
        return dense_strides(self.shape, self.itemsize)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """What `isinstance` asks last. Other modules might pass an `ndarray` to compiled code."""
        if self._automatic and sys._getframe(1).f_globals.get("__name__") in _TYPE_TESTERS:
            return np.ndarray
        kind = self._storage.stands_for if self._storage else None
        is_ours = kind and module_of(sys._getframe(1)).startswith("mpiarray.")
        return type(self) if kind is None or is_ours else kind

    @property
    def flags(self) -> Flags:
        """`c_contiguous`, `f_contiguous` and `writeable`, as NumPy's array would have them."""
        mirror = self._storage and self._storage.mirror
        strides = (
            self._extent().strides if mirror and mirror.follows else self._strides or self.strides
        )
        return Flags._of(self, strides, self._access is Access.WRITABLE)

    @property
    def base(self) -> "DistArray | None":
        """The array that owns the memory, if this one is a view; else None."""
        if self._storage is None or self._access is Access.SCALAR:
            return None
        storage = self._storage.leader
        owner = storage.owner()
        if owner is None or owner._storage.leader is not storage:  # an equal one takes its place
            owner = DistArray(storage.share, storage.strides, self._access)
            owner._storage, owner._automatic, storage.owner = storage, self._automatic, ref(owner)
            owner._origin = self._origin
            if self._whole is not None:
                owner._whole = owner._guarded(storage.share.blocks[0])
        return None if owner is self else owner

    def _shared_storage(self) -> Storage:
        if self._storage is None:
            self._storage = Storage(self, self._share, self._strides)
        return self._storage

    def _view(
        self, share: Share, strides: Strides | None, offset: int = 0, access: Access | None = None
    ) -> "DistArray":
        """An explicit array on this one's memory, `offset` nominal bytes further on."""
        view = _new(DistArray)  # a time step makes many, so it does without the constructor
        view._share, view._strides, view._access = share, strides, access or self._access
        view._storage, view._offset = self._storage or self._shared_storage(), self._offset + offset
        view._origin, view._automatic, view._whole = self._origin, False, None
        return view

    def _extent(self) -> Extent:
        """In the memory of the base, which for a mirror is not its own."""
        strides = self._strides or dense_strides(self.shape, self.itemsize)
        own, storage = Extent(self._offset, self.shape, strides, self.itemsize), self._storage
        if storage is None or storage.mirror is None or storage.mirror.is_base:
            return own
        memory = storage.mirror.extent
        return own.within(memory, storage.strides or dense_strides(memory.shape, memory.itemsize))

    def _warn_if_stale(self) -> None:
        """A look by one rank cannot bring the array up to date."""
        mirror = self._storage and self._storage.mirror
        if mirror and (missed := mirror.missed_in(self._extent())):
            remedy = "Use the array in an operation first." if missed[-1].source else COPY_OR_ASSIGN
            warn(missed[-1].warning(users_line(sys._getframe()), remedy))

    def _guarded(self, block: Block) -> Block:
        device = self._share.device
        return block[...] if self._access is Access.WRITABLE else device.read_only(block)


def replica(whole: NDArray[Any], mesh: Grid, base: DistArray | None = None) -> DistArray:
    """An automatic array on the memory of a NumPy array that every rank has, or on `base`'s."""
    access = _WRITABLE if whole.flags.num & _WRITEABLE_BIT else Access.READ_ONLY
    array = small_replica(whole, replicated(mesh, whole.shape), access, base)
    if whole.nbytes > settings.SMALL_BYTES and whole.ndim:
        array._whole = None
    return array


def small_replica(
    whole: NDArray[Any], tiling: Tiling, access: Access = _WRITABLE, base: DistArray | None = None
) -> DistArray:
    """Most arrays of a small program come this way, so it does without the constructors."""
    array, share = _new(DistArray), _new(TiledShare)
    share.block, share.tiling, share.device = whole, tiling, HOST
    array._share, array._strides, array._access = share, whole.strides, access
    array._automatic, array._whole, array._offset, array._origin = True, whole, 0, 0
    array._storage = None if base is None else base._storage or base._shared_storage()
    return array


def small_scalar(value: NDArray[Any], tiling: Tiling) -> DistArray:
    """An explicit scalar on the host, by the same short way."""
    scalar = small_replica(value, tiling, _SCALAR)
    scalar._automatic, scalar._strides, scalar._whole = False, None, None
    return scalar


def is_meta(value: Any) -> bool:
    return isinstance(value, DistArray) and value.device == "meta"
