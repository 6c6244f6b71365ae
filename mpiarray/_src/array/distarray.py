"""`DistArray`: what an array is. What it can do is in `ops`."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from types import EllipsisType, NoneType
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from .. import settings
from ..comm.mesh import Mesh
from ..devices import HOST, Block
from ..devices.base import DType
from ..devices.meta import META
from ..diagnostics.recording import dry_runs
from ..diagnostics.source import is_called_by
from ..layout.grid import Grid
from ..layout.layout import Layout, boxes_in, layout_of
from ..layout.placements import Placement
from ..layout.region import Box, Shape, ShapeLike, box_at, shape_of, size_of
from ..layout.strides import Strides, dense_strides
from ..layout.tiling import Tiling, replicated
from ..methods.ndarray import Methods
from ..methods.operators import Operators
from .share import Share, TiledShare
from .table import OPERATIONS, has_automatic
from ..methods.values import Access, Values, borrow_attributes

__all__ = ["INTEGERS", "NUMBERS", "Access", "DistArray", "is_meta", "replica", "small_replica"]

INTEGERS = frozenset({int, *(np.dtype(code).type for code in np.typecodes["AllInteger"])})
_BASIC = frozenset({*INTEGERS, slice, NoneType, EllipsisType, str})
NUMBERS = frozenset({*INTEGERS, bool, float, complex, *(np.dtype(c).type for c in "?efdgFDG")})
_WRITEABLE_BIT = 0x400  # asked for by name, that flag warns for some broadcast views
_new, _NDARRAY, _WRITABLE = object.__new__, np.ndarray, Access.WRITABLE  # each lookup counts


class DistArray(Values, Operators, Methods):
    """A NumPy array whose blocks are spread over a mesh. Made by `asarray`, `zeros` and the like.

    Operations are collective: every rank of the mesh calls them, in the same order. Attributes,
    `repr`, views, and reading the values of a replicated array never communicate.

    One that comes from `mpiarray.numpy` is *automatic*: it is replicated if it is small, its
    scalars are NumPy's, and it is gathered, up to a limit, for code that needs a NumPy array.
    """

    # The operations read the slots directly; they are private to the package.
    __slots__ = ("__weakref__", "_strides")

    def __init__(
        self, share: Share, strides: Strides | None = None, access: Access = Access.WRITABLE
    ) -> None:
        if not isinstance(share, Share):
            raise TypeError("make a DistArray with mpiarray.asarray, empty, zeros or from_local")
        self._share = share
        self._strides = strides  # nominal; None for fresh memory in C order
        self._access = access
        self._automatic, self._whole = False, None

    @property
    def shape(self) -> Shape:
        """The lengths of the whole array. Setting it is a collective `reshape` in place."""
        return self._share.tiling.shape

    @shape.setter
    def shape(self, shape: ShapeLike) -> None:
        """`reshape` in place. Collective; where that copies, earlier views no longer follow."""
        OPERATIONS["set_automatic_shape" if self._automatic else "set_shape"](self, shape)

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
        pairs, rank = self._share.boxes(), self.mesh._rank
        if self.mesh.is_member and not self.has_values:
            pairs = [(box, None) for box in self._share.tiling.regions(rank) if size_of(box)]
        return [(box_at(box, rank), self._shown(block, shape_of(box))) for box, block in pairs]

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

    def window(self) -> AbstractContextManager[Any]:
        """Inside ``with x.window() as w:``, any rank reads any region alone with `w.get(key)`.

        Entering and leaving are collective. Each rank copies its part to the window, on the host.
        """
        return OPERATIONS["window"](self)

    @property
    def strides(self) -> Strides:
        """Those that NumPy's whole array would have. A block has its own.

        An automatic array has those of `numpy.asarray` of it, which may be a dense copy.
        """
        if self._strides is None:
            return dense_strides(self.shape, self.itemsize)
        is_copied = self._automatic and self._whole is None
        return OPERATIONS["strides_for_numpy"](self) if is_copied else self._strides

    @property
    def flags(self) -> Any:
        """`c_contiguous`, `f_contiguous` and `writeable`, as NumPy's array would have them."""
        return OPERATIONS["flags"](self)

    @property
    def flat(self) -> Any:
        """The elements by their position in C order, to read, write or iterate."""
        return OPERATIONS["automatic_flat" if self._automatic else "flat"](self)

    @flat.setter
    def flat(self, values: Any) -> None:
        self.flat[:] = values

    @property
    def T(self) -> "DistArray":
        """A view with the axes reversed. No communication."""
        whole = self._whole
        return self.transpose() if whole is None else replica(whole.T, self._share.tiling.grid)

    @property
    def mT(self) -> "DistArray":
        """A view with the last two axes exchanged. No communication."""
        if self.ndim < 2:
            raise ValueError("for a matrix transpose, the array must be at least 2-dimensional")
        return self.swapaxes(-1, -2)

    @property
    def real(self) -> "DistArray":
        """See `mpiarray.real`."""
        return (
            OPERATIONS["automatic_part"](np.real, self)
            if self._automatic
            else OPERATIONS["real"](self)
        )

    @real.setter
    def real(self, value: Any) -> None:
        OPERATIONS["set_component"](self, "real", value)

    @property
    def imag(self) -> "DistArray":
        """See `mpiarray.imag`."""
        return (
            OPERATIONS["automatic_part"](np.imag, self)
            if self._automatic
            else OPERATIONS["imag"](self)
        )

    @imag.setter
    def imag(self, value: Any) -> None:
        OPERATIONS["set_component"](self, "imag", value)

    def redistribute(self, layout: Layout, out: "DistArray | None" = None) -> "DistArray":
        """A copy in `layout`, in fresh memory or in `out`.

        Collective. The elements that change rank travel in one exchange.
        """
        return OPERATIONS["redistribute"](self, layout, out)

    def rebalance(self) -> "DistArray":
        """A copy with the same axes sharded, in even blocks and rank order. Collective."""
        return OPERATIONS["rebalance"](self)

    def to_numpy(self, root: int | None = None) -> Any:
        """The whole array on every rank, or on `root` alone (None elsewhere). Collective."""
        if self._automatic and is_called_by("matplotlib"):  # its way to convert any array
            return self.__array__()
        return OPERATIONS["to_numpy"](self, root)

    def to_device(self, device: str, /, *, stream: None = None) -> "DistArray":
        """The array on `device`, in the same layout; itself if it is there.

        No data is sent, but a device's first use on a mesh is collective, here as in the creators.
        """
        return OPERATIONS["to_device"](self, device, stream)

    def __getitem__(self, key: Any) -> "DistArray":
        whole = self._whole
        if whole is not None and (
            type(key) in _BASIC or (type(key) is tuple and _BASIC.issuperset(map(type, key)))
        ):
            found = whole[key]
            if type(found) is not _NDARRAY:
                return found
            return small_replica(
                found, replicated(self._share.tiling.grid, found.shape), self._access
            )
        return OPERATIONS["automatic_getitem" if self._automatic else "getitem"](self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        whole = self._whole
        if (
            whole is not None
            and not dry_runs
            and (type(key) in _BASIC or (type(key) is tuple and _BASIC.issuperset(map(type, key))))
        ):
            if type(value) in NUMBERS:
                whole[key] = value
                return
            if type(value) is DistArray and value._whole is not None:
                whole[key] = value._whole
                return
        OPERATIONS["automatic_setitem" if self._automatic else "setitem"](self, key, value)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __iter__(self) -> "Iterator[DistArray]":
        if not self.ndim:
            raise TypeError("iteration over a 0-d array")
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def __copy__(self) -> "DistArray":
        return self.copy("K")

    def __deepcopy__(self, memo: object) -> "DistArray":
        return self.copy("K")

    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        return OPERATIONS["array_namespace"](api_version, self._automatic)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if has_automatic(inputs) or (options and has_automatic(options.values())):
            return OPERATIONS["automatic_ufunc"](ufunc, method, inputs, options)
        return OPERATIONS["array_ufunc"](ufunc, method, inputs, options)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        is_automatic = self._automatic or has_automatic([*args, *kwargs.values()])
        name = "automatic_function" if is_automatic else "array_function"
        return OPERATIONS[name](self, function, types, args, kwargs)


borrow_attributes(DistArray)


def replica(whole: NDArray[Any], mesh: Grid) -> DistArray:
    """An automatic array on the memory of a NumPy array that every rank has."""
    access = _WRITABLE if whole.flags.num & _WRITEABLE_BIT else Access.READ_ONLY
    array = small_replica(whole, replicated(mesh, whole.shape), access)
    if whole.nbytes > settings.SMALL_BYTES and whole.ndim:
        array._whole = None
    return array


def small_replica(whole: NDArray[Any], tiling: Tiling, access: Access = _WRITABLE) -> DistArray:
    """Most arrays of a small program come this way, so it does without the constructors."""
    array, share = _new(DistArray), _new(TiledShare)
    share.block, share.tiling, share.device = whole, tiling, HOST
    array._share, array._strides, array._access = share, whole.strides, access
    array._automatic, array._whole = True, whole
    return array


def is_meta(value: Any) -> bool:
    return isinstance(value, DistArray) and value.device == "meta"
