"""The adjoint of a storage is one array, and that of a view is the same view of it.

For complex numbers it is the derivative by the real part, plus i times that by the imaginary one.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...array.distarray import Access, DistArray
from ...devices.base import DType
from ...dispatch.arguments import is_stretched
from ...dispatch.operands import model_tiling
from ...layout.extent import Extent
from ...layout.grid import same_members
from ...layout.layout import layout_of
from ...layout.plans.traffic import is_shift
from ...layout.region import Shape
from ...layout.tiling import Tiling, without_partials
from ...ops.creation import allocate
from ...ops.elementwise.ufuncs import ufunc_operation
from ...ops.subscripts import assign_to
from ...ops.views import broadcast
from .errors import no_gradient
from .places import Place, extent_of, owner_of, place_in

_add, _positive = ufunc_operation(np.add), ufunc_operation(np.positive)


class Node:
    """A storage whose values depend on the arguments. It holds none of them."""

    __slots__ = ("device", "dtype", "memory", "number", "tiling")

    def __init__(self, array: DistArray) -> None:
        owner = owner_of(array)
        if owner.dtype.kind == "V":
            raise no_gradient("an array of records has no gradient")
        self.tiling: Any = without_partials(model_tiling(owner))
        self.dtype, self.device, self.memory = owner.dtype, owner.device, extent_of(owner)
        self.number: float | complex | None = None
        """For a scalar that stands for one of Python's, which takes the precision of arrays."""

    def view(self, extent: Extent, dtype: DType) -> "View":
        is_part = dtype == self.dtype or dtype == np.empty(0, self.dtype).real.dtype
        if not is_part or (place := place_in(self.memory, extent)) is None:
            raise no_gradient(f"a view of {self.dtype} as {dtype} has no gradient")
        return View(self, place, dtype)

    def zeros(self) -> DistArray:
        return allocate(self.tiling, self.dtype, self.device, "C", True)

    def placed(self, values: DistArray) -> DistArray:
        """A copy in its own layout. It may be deferred."""
        if values.shape != self.memory.shape:
            values = broadcast(values, self.memory.shape)
        if values._share.tiling is self.tiling and not is_stretched(values):
            return _positive(values)
        return _positive(values, layout=layout_of(self.tiling))

    def is_near(self, values: DistArray) -> bool:
        tiling = values._share.tiling
        if is_stretched(values) or tiling.shape != self.tiling.shape:
            return False
        is_plain = type(tiling) is type(self.tiling) is Tiling and not tiling.partial_op
        return tiling is self.tiling or (is_plain and is_shift(tiling, self.tiling))  # type: ignore[arg-type]


class View(NamedTuple):
    node: Node
    place: Place
    dtype: DType


class Adjoints:
    """One that is absent is zero. One that is not *own* may be shared, and so is never written."""

    def __init__(self) -> None:
        self._arrays: dict[Node, DistArray] = {}
        self._own: set[Node] = set()

    def __contains__(self, node: Node) -> bool:
        return node in self._arrays

    def add(self, view: View, values: DistArray, is_fresh: bool = False) -> None:
        """`values` broadcast to the view, or are summed to it. Fresh ones may be taken over."""
        node, values = view.node, _fitted(values, view)
        if view.place.moves or node in self._own:
            self.update(view, lambda part: _add(part, values, out=(part,)), is_sum=True)
            return
        if node in self._arrays:
            values, is_fresh = _add(self._arrays[node], values), True
        if not node.is_near(values):
            values, is_fresh = node.placed(values), True
        self._arrays[node] = values
        if is_fresh and values.ndim and values._access is Access.WRITABLE:
            self._own.add(node)

    def update(self, view: View, change: Callable[[Any], Any], is_sum: bool = False) -> Any:
        """Let `change` write to the view of the adjoint."""
        node = view.node
        if node not in self._own:
            shared = self._arrays.get(node)
            whole = node.zeros() if shared is None else node.placed(shared)
            self._arrays[node] = whole if whole.ndim else whole[...].copy()
            self._own.add(node)
        return view.place.update(self._arrays[node], change, is_sum)

    def read(self, view: View) -> DistArray | None:
        """Later changes to the adjoint do not reach the result."""
        if (whole := self._arrays.get(view.node)) is None:
            return None
        if view.place.moves and view.node in self._own:
            return _positive(view.place.read(whole))
        self._own.discard(view.node)
        return view.place.read(whole)

    def clear(self, view: View) -> None:
        """The values that have been overwritten there had no effect."""
        if view.place.moves and view.node in self._arrays:
            self.update(view, lambda part: assign_to(part, ..., 0))
        else:
            self.pop(view)

    def take(self, view: View) -> DistArray | None:
        values = self.read(view)
        self.clear(view)
        return values

    def pop(self, view: View) -> DistArray | None:
        """Read the view, and forget all of the adjoint."""
        self._own.discard(view.node)
        whole = self._arrays.pop(view.node, None)
        return None if whole is None else view.place.read(whole)

    def is_own(self, node: Node) -> bool:
        return node in self._own


def _fitted(values: Any, view: View) -> DistArray:
    node, (shape, kept, _) = view.node, view.place
    if values.shape != shape:
        values = summed_to(values, shape)
    if kept != shape:
        values = summed_to(broadcast(values, shape), kept)
    if values.dtype != view.dtype:
        values = (values if view.dtype.kind == "c" else values.real).astype(view.dtype, copy=False)
    if values.mesh is not node.tiling.grid and not same_members(values.mesh, node.tiling.grid):
        values = broadcast(values, node.memory.shape).redistribute(layout_of(node.tiling))
    return values if values.device == node.device else values.to_device(node.device)


def summed_to(values: Any, shape: Shape) -> Any:
    """The reverse of broadcasting an array of this shape."""
    if (extra := values.ndim - len(shape)) > 0:
        values = values.sum(tuple(range(extra)))
    pairs = enumerate(zip(values.shape, shape[len(shape) - values.ndim :], strict=True))
    axes = tuple(axis for axis, (length, wanted) in pairs if wanted == 1 != length)
    return values.sum(axes, keepdims=True) if axes else values
