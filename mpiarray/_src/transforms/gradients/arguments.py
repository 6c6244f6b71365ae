"""The arguments by which a function is differentiated.

The function gets a copy of each. So the same array counts as a constant where it has another name,
as in ``grad(lambda x: (x - start) @ x)(start)``.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...array.distarray import Access, DistArray
from ...array.taping import is_taped
from ...automatic.results import automatic, conceal, explicit, placed
from ...comm.mesh import default_mesh
from ...devices.selection import is_gpu_array
from ...diagnostics.recording import dry_runs
from ...dispatch.placing import largest_operand
from ...layout.extent import overlap
from ...layout.layout import layout_of
from ...layout.tiling import replicated
from ...ops.arrays import as_array, as_scalar, as_scratch
from ...ops.copying import converted, from_plain
from ...ops.creation import allocate
from ...ops.subscripts import assign_to
from ...ops.views import with_access
from .adjoints import Adjoints, View
from .calls import Call
from .places import extent_of
from .tape import Tape

_PYTHONS = float, complex


def is_plain_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) or is_gpu_array(value)


def as_operand(value: Any) -> Any:
    """An array as an operation would get it; anything else as it is."""
    if type(value) is not DistArray:
        return value
    conceal(value)
    if dry_runs:  # a trace takes a small array for a constant only within an automatic call
        token = largest_operand.set(None if value._whole is None else 0)
        value = dry_runs[-1].substituted(value)
        largest_operand.reset(token)
    return explicit(value) if value._automatic else value


def up_to_date(value: Any) -> Any:
    """On the tape. A mirror may have missed a write."""
    mirror = value._storage and value._storage.mirror if type(value) is DistArray else None
    return value.copy("K") if mirror and mirror.missed else value


def as_explicit(value: Any, like: DistArray | None) -> DistArray:
    """Any array or number. What is no `DistArray` goes where `like` is."""
    if type(value) is DistArray:
        return as_operand(value)
    mesh, device = (default_mesh(), None) if like is None else (like.mesh, like.device)
    if is_gpu_array(value):
        return from_plain(value, None, None, None, None)
    if np.ndim(value):
        return explicit(placed(np.asarray(value), mesh, device))
    return as_scalar(from_plain(value, None, None, layout_of(replicated(mesh, ())), device))


def as_adjoint(value: Any, view: View) -> DistArray:
    """A weight or a gradient that the program has given for this view."""
    if type(value) is DistArray:
        return as_array(as_operand(value))
    tiling = replicated(view.node.tiling.grid, np.shape(value))
    is_whole = not view.place.moves and tiling.shape == view.node.tiling.shape
    layout = layout_of(view.node.tiling if is_whole else tiling)
    return as_scalar(from_plain(value, None, None, layout, view.node.device))


def copy_of(array: DistArray) -> DistArray:
    """With memory of its own, even for a scalar."""
    if array._access is Access.SCALAR:
        return +array  # by this operator, one that stands for a Python number still does
    return converted(array, array.dtype, "K")


def constant_copy(array: DistArray, among: Sequence[Any]) -> Any:
    """Made on these tapes, so that they see the use, and then taken off them."""
    numbers = (tape.number_of(array) for tape in among)
    copy = copy_of(as_operand(array))
    if (number := next((n for n in numbers if n is not None), None)) is not None:
        return number
    for tape in among:
        tape.nodes.pop(copy._shared_storage(), None)
    return automatic(copy) if array._automatic else copy


class Form:
    """What a value is like, so that its adjoint can be given in the same way."""

    def __init__(self, value: Any, array: DistArray) -> None:
        self._kind, self.tiling, self._device = type(value), array._share.tiling, array.device
        self._is_automatic = type(value) is DistArray and value._automatic
        self._is_scalar, self._dtype = array._access is Access.SCALAR, array.dtype

    def given(self, adjoint: DistArray | None, is_own: bool = False) -> Any:
        """In fresh memory. None stands for zeros."""
        if adjoint is None:
            adjoint = allocate(self.tiling, self._dtype, self._device, "C", True)
        elif not (is_own and adjoint._share.tiling is self.tiling and adjoint._strides is None):
            adjoint = converted(adjoint, self._dtype, "C", layout_of(self.tiling))
        adjoint = as_scalar(adjoint) if self._is_scalar else as_scratch(adjoint)
        if self._kind is DistArray or not adjoint._share.device.has_values or is_taped(adjoint):
            return automatic(adjoint) if self._is_automatic else adjoint
        whole = adjoint.to_numpy()
        return self._kind(whole) if self._is_scalar else whole


class Argument:
    def __init__(self, tape: Tape, value: Any, like: DistArray | None) -> None:
        if not (isinstance(value, _PYTHONS) or getattr(value, "dtype", np.dtype(int)).kind in "fc"):
            kind = value.dtype if hasattr(value, "dtype") else type(value).__name__
            raise TypeError(f"a gradient is taken by floats and complex numbers, not by {kind}")
        self.value, self.original = value, as_explicit(value, like)
        self.copy = copy_of(self.original)
        if self.original._access is Access.READ_ONLY:
            self.copy = with_access(self.copy, Access.READ_ONLY)
        tape.activate(self.copy, value if type(value) in _PYTHONS else None)
        self.form, self.view = Form(value, self.copy), tape.view_of(self.copy)
        self.is_changed = False
        """Whether the copy has values that the original lacks."""

    def handed_in(self) -> DistArray:
        """While the tape is open."""
        is_automatic = (
            self.value._automatic if type(self.value) is DistArray else np.ndim(self.value)
        )
        return automatic(explicit(self.copy)) if is_automatic else self.copy

    def overlaps(self, array: DistArray) -> bool:
        is_alike = self.original._storage is array._storage is not None
        return is_alike and overlap(extent_of(self.original), extent_of(array))


def gradient(adjoints: Adjoints, form: Form, view: View | None) -> Any:
    is_own = view is not None and adjoints.is_own(view.node)
    return form.given(view and adjoints.pop(view), is_own)


class ArgumentTape(Tape):
    """Once an argument is written, by any name, it and its copy are kept equal."""

    def __init__(self, values: Sequence[Any], like: DistArray | None) -> None:
        super().__init__()
        self.arguments = [Argument(self, value, like) for value in values]
        self._originals = {argument.original._shared_storage() for argument in self.arguments}
        self._copies = {argument.copy._storage: argument for argument in self.arguments}
        self._is_copying = False

    def follows(self, array: Any) -> bool:
        is_original = array._storage in self._originals and array._access is not Access.SCALAR
        return (is_original and array._automatic) or super().follows(array)

    def settle(self, arrays: Sequence[DistArray]) -> None:
        super().settle(arrays)
        with self.paused():
            self._write_back_changes(list(map(as_operand, arrays)))

    def before(self, call: Call) -> None:
        for argument in self._touched(call.written):
            self._write_back(argument)
        self._write_back_changes(call.read)

    def _write_back_changes(self, arrays: Sequence[DistArray]) -> None:
        for argument in self._touched(arrays):
            if argument.is_changed:
                self._write_back(argument)

    def after(self, call: Call, results: Sequence[Any]) -> None:
        stale = self._touched(call.written)
        for array in () if self._is_copying else call.written:
            if (argument := self._copies.get(array._storage)) is not None:
                argument.is_changed = True
                others = [x for x in self._touched([argument.original]) if x is not argument]
                for other in [*others, argument] if others else ():
                    self._write_back(other)
                stale += others
        for argument in stale:
            self._assign(argument.copy, argument.original)

    def _touched(self, arrays: Sequence[DistArray]) -> list[Argument]:
        arrays = [x for x in arrays if x._storage in self._originals and not self._is_copying]
        return [a for a in self.arguments if any(map(a.overlaps, arrays))] if arrays else []

    def _write_back(self, argument: Argument) -> None:
        self._assign(argument.original, argument.copy)
        argument.is_changed = False

    def _assign(self, target: DistArray, value: DistArray) -> None:
        self._is_copying = True
        try:
            self.run(assign_to, (with_access(target, Access.WRITABLE), ..., value), {})
        finally:
            self._is_copying = False

    def finish(self) -> None:
        """After the tape has been left: the arguments end as the function has left them."""
        for argument in self.arguments:
            mirror = argument.copy._shared_storage().mirror
            if argument.is_changed or (mirror and any(write.source for write in mirror.missed)):
                self._write_back(argument)
                if is_plain_array(argument.value):
                    argument.value[...] = argument.original.to_numpy()
