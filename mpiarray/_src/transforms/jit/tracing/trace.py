"""The stand-ins of a function that is being traced, and the variables that they are views of."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from ....array.distarray import Access, DistArray
from ....array.share import Share
from ....automatic.operands import Operands, mapped
from ....comm.opening import open_device
from ....compiler.indices import Index, whole
from ....diagnostics.recording import DryRun, Load, Untraceable, current_call, dry_runs
from ....dispatch.placing import is_automatic_call, is_small
from ....layout.grid import Grid
from ....layout.tiling import replicated
from ..frames import Reference, Views
from ..statements import Statement, Variable
from .selections import Selection

Proceed = Callable[[Sequence[Any], Mapping[str, Any]], Any]
PYTHONS_NUMBERS = bool, int, float, complex

_KEEP_NUMBERS_WEAK = {"clip", "copyto", "fill", "full", "full_like", "setitem", "where"}
"""These functions let a stand-in for a Python float take the precision of the arrays."""
ALLOCATIONS = "<small arrays>"
"""In `Trace.freezing`, it gives small arrays that the function allocates stand-ins too."""
_ALLOCATORS = {"copy", "empty", "full", "ones", "zeros"}
_OF_NO_OPERATION = "uses an array that no operation has made, as from a file"


class Traced(NamedTuple):
    variable: Variable
    index: Index  # type: ignore[assignment]
    views: Views = ()


class Trace(DryRun):
    is_trace = True

    def __init__(self, freezing: frozenset[str]) -> None:
        super().__init__(dry_runs[-1].device if dry_runs else None)
        self.freezing = freezing
        """The functions that get the present values of Python's numbers."""
        self.suspect = ""
        """The latest other one that has had their stand-ins."""
        self.refusal: Untraceable | None = None
        self.handed_out: WeakValueDictionary[int, DistArray] = WeakValueDictionary()
        """The stand-ins that the function has had, and that are still alive."""
        self.copies: set[Variable] = set()
        """Numbers, and arrays that stand for views of them. A write would not reach the other."""
        self.variables: list[Variable] = []
        self.statements: list[Statement] = []
        self.found: list[tuple[Variable, DistArray]] = []
        """The real arrays that the function has reached in other ways than by their names."""
        self.origins: dict[Variable, frozenset[Variable]] = {}
        """For each of Python's numbers, the inputs that it is computed from."""
        self.frozen: set[Variable] = set()
        """The inputs whose present values the trace depends on."""
        self.definitions: dict[Variable, Any] = {}
        """For a ufunc's result, what it has been computed from."""
        self.writes, self.errors = 0, np.geterr()
        self.is_within_operation, self._is_dry = False, bool(dry_runs)
        self._traced: dict[Share, Traced] = {}
        self._captured: dict[Share, DistArray] = {}

    def refuse(self, action: str) -> None:
        if not self.is_within_operation:
            self.refusal = Untraceable(action)
            raise self.refusal

    def hand_out(self, array: DistArray) -> DistArray:
        if array in self:
            self.handed_out[id(array)] = array
        return array

    def add_call(self, grid: Grid, routine: str, load: Callable[[], Load]) -> None:
        self.refuse("communicates outside an array operation")

    def on_copy(self, copy: Any, source: Any) -> None:
        is_plain = source.tiling.is_replicated and source.device.has_values
        if is_plain and not self.is_within_operation:
            self._declare_constant(DistArray(copy), source.block)

    def arguments_for(self, name: str, values: Sequence[Any]) -> Sequence[Any]:
        """A function that might take a Python float for a double gets its present value."""
        arrays = Operands(values, {}).arrays
        numbers = [array for array in arrays if python_number(array) is not None]
        if self.is_within_operation or current_call() or not numbers:
            return values
        is_narrow = any(array.dtype.char in "efF" for array in arrays)
        if name in self.freezing or (is_narrow and name not in _KEEP_NUMBERS_WEAK):
            return [mapped(self._frozen, value) for value in values]
        self.suspect = name
        return values

    def stands_in_for(self, name: str) -> bool:
        return ALLOCATIONS in self.freezing and name.removesuffix("_like") in _ALLOCATORS

    def _frozen(self, array: DistArray) -> Any:
        if (number := python_number(array)) is None:
            return array
        self.frozen |= self.origins[self[array].variable]
        return number

    def selection(self, array: Any, key: Any) -> Selection | None:
        is_mask = type(key) is DistArray and key.dtype == bool and key.ndim and key._whole is None
        if is_mask and key.shape == array.shape:
            return Selection(array.copy(), key, self.spelling)
        return None

    def spelling(self, value: Any) -> Any:
        """Equal for two operands only if they have the same values."""
        value = self.substituted(value) if type(value) is DistArray else value
        if type(value) is not DistArray or value not in self:
            return repr(value) if np.isscalar(value) else object()
        (variable, index, _), writes = self[value], value._shared_storage().writes
        definition = self.definitions.get(variable)
        source = definition if definition and not writes else (variable, self.writes)
        return source, index, value.shape

    def __contains__(self, array: DistArray) -> bool:
        return array._share in self._traced

    def __getitem__(self, array: DistArray) -> Traced:
        if array not in self:
            raise Untraceable(_OF_NO_OPERATION)
        return self._traced[array._share]

    def variable(self, tiling: Any, dtype: Any, device: str, **fields: Any) -> Variable:
        self.variables.append(Variable(len(self.variables), tiling, dtype, device, **fields))
        return self.variables[-1]

    def declare(self, array: DistArray, **fields: Any) -> Variable:
        """The variable of a stand-in with memory of its own. One without axes is a number."""
        tiling = array._share.tiling
        fields = {"is_number": not tiling.ndim and tiling.is_replicated, **fields}
        fields |= {"strides": array._strides, "access": array._access}
        variable = self.variable(tiling, array.dtype, array.device, **fields)
        self._traced[array._share] = Traced(variable, whole(array.shape))
        return variable

    def _declare_constant(self, array: DistArray, block: Any) -> None:
        self.declare(array, constant=as_constant(block), is_plain=True, is_number=False)

    def declare_view(self, view: DistArray, traced: Traced) -> DistArray:
        self._traced[view._share] = traced
        return view

    def number(self, value: Any, mesh: Grid, device: str | None, is_plain: bool) -> DistArray:
        """A stand-in for a scalar of this type."""
        array = stand_in(replicated(mesh, ()), np.asarray(value).dtype, device, None, Access.SCALAR)
        if type(value) in PYTHONS_NUMBERS:
            array._shared_storage().number = value
        if is_plain:
            array._shared_storage().stands_for = type(value)
        self.declare(array, is_plain=is_plain)
        return array

    def capture(self, real: DistArray) -> Variable:
        """Let a stand-in take its place in each operation."""
        self._captured[real._share] = array = stand_in_for(real)
        return self.declare(array, is_number=False)

    def substituted(self, array: DistArray) -> DistArray:
        """A stand-in, or else a scalar that has a value."""
        share, has_values = array._share, array._share.device.has_values
        if share in self._traced or (has_values and array._access is Access.SCALAR):
            return array
        if share not in self._captured:
            is_whole = has_values and share.tiling.is_replicated and is_automatic_call()
            if is_whole and is_small(array.shape, array.nbytes):
                self._declare_constant(constant := stand_in_for(array), share.blocks[0])
                return constant
            if share.device.is_stand_in and array.mesh.is_member and not self._is_dry:
                raise Untraceable(_OF_NO_OPERATION)
            self.found.append((self.capture(array), array))
        known = self._captured[share]
        return known._view(known._share, array._strides, 0, array._access)

    def reference(self, array: DistArray) -> Any:
        """For a replay. A scalar that has a value stays as it is."""
        if array._share.device.has_values:
            return array
        variable, _, views = self[array]
        return Reference(variable, views, array._access)


def stand_in(
    tiling: Any, dtype: Any, device: str | None, strides: Any, access: Access
) -> DistArray:
    return DistArray(Share.empty(tiling, dtype, open_device(tiling.grid, device)), strides, access)


def stand_in_for(real: DistArray) -> DistArray:
    return stand_in(real._share.tiling, real.dtype, real.device, real._strides, real._access)


def python_number(value: Any) -> Any:
    """The present value of a stand-in for one of Python's numbers; else None."""
    return value._storage and value._storage.number if type(value) is DistArray else None


def as_constant(array: Any) -> Any:
    """A copy, as the function may go on to change it. A large one is read at each call instead."""
    return array.copy() if is_small(array.shape, array.nbytes) else array
