"""Run a function on stand-ins without values, and note its base operations as statements."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...array.distarray import Access, DistArray
from ...array.share import Share
from ...automatic.operands import mapped
from ...comm.opening import open_device
from ...compiler.indices import Index, whole
from ...devices.base import NoValuesError
from ...devices.meta import allocation_hooks
from ...diagnostics.recording import DryRun, Load, Untraceable, dry_run, dry_runs
from ...dispatch.mirrors import is_mirrored
from ...dispatch.operation import Operation, interceptors
from ...dispatch.placing import is_automatic_call, is_small, largest_operand
from ...layout.grid import Grid
from ...layout.tiling import replicated
from .frames import Frame, Reference, Views
from .statements import Call, Statement, Variable

Proceed = Callable[[Sequence[Any], Mapping[str, Any]], Any]
Rule = Callable[..., Any]
"""It gets the trace, `Proceed`, the operation, and its arguments as stand-ins. It returns the
operation's result, or `NotImplemented` if that is to be an ordinary call.
"""

_KNOW_PYTHONS_NUMBERS = frozenset(
    {"clip", "copyto", "fill", "full", "full_like", "setitem", "where"}
)
"""These functions let a stand-in for a Python float take the precision of the arrays."""
_REPLAYABLE = "mpiarray._src.ops.", "mpiarray._src.automatic."


class Traced(NamedTuple):
    """What a stand-in is: a view of a variable."""

    variable: Variable
    index: Index  # type: ignore[assignment]
    views: Views = ()


class Trace(DryRun):
    is_trace = True

    def __init__(self, rule_for: Callable[[Operation[..., Any]], Rule | None]) -> None:
        super().__init__(dry_runs[-1].device if dry_runs else None)
        self.variables: list[Variable] = []
        self.statements: list[Statement] = []
        self.found: list[tuple[Variable, DistArray]] = []
        """The real arrays that the function has reached through attributes."""
        self.origins: dict[Variable, frozenset[Variable]] = {}
        """For a Python number, the inputs that it is computed from."""
        self.frozen: set[Variable] = set()
        """The inputs whose present values the trace depends on."""
        self.errors = np.geterr()
        self._rule_for, self._is_within, self._is_dry = rule_for, False, bool(dry_runs)
        self._traced: dict[Share, Traced] = {}
        self._stand_ins: dict[Share, DistArray] = {}

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        hooks, allocation_hooks[:] = allocation_hooks[:], []  # a stand-in takes no memory
        interceptors.append(self._intercept)
        try:
            with dry_run(self):
                yield
        finally:
            interceptors.remove(self._intercept)
            allocation_hooks[:] = hooks

    def refuse(self, action: str) -> None:
        if not self._is_within:
            raise Untraceable(action)

    def add_call(self, grid: Grid, routine: str, load: Callable[[], Load]) -> None:
        self.refuse("communicates outside an array operation")

    def on_copy(self, copy: Any, source: Any) -> None:
        """A plain array, or a small automatic one, has become a stand-in."""
        if not self._is_within and source.tiling.is_replicated and source.device.has_values:
            self.declare(DistArray(copy), constant=as_constant(source.block), is_plain=True)

    def arguments_for(self, name: str, values: Sequence[Any]) -> Sequence[Any]:
        """A function that might take a Python float for a double gets its present value."""
        if self._is_within or name in _KNOW_PYTHONS_NUMBERS:
            return values
        return [mapped(self._frozen, value) for value in values]

    def _frozen(self, array: DistArray) -> Any:
        if (number := python_number(array)) is None:
            return array
        self.frozen |= self.origins[self[array].variable]
        return number

    def __contains__(self, array: DistArray) -> bool:
        return array._share in self._traced

    def __getitem__(self, array: DistArray) -> Traced:
        if array not in self:
            raise Untraceable("uses an array that no operation has made, as from a file")
        return self._traced[array._share]

    def variable(self, tiling: Any, dtype: Any, device: str, **fields: Any) -> Variable:
        self.variables.append(Variable(len(self.variables), tiling, dtype, device, **fields))
        return self.variables[-1]

    def declare(self, array: DistArray, **fields: Any) -> Variable:
        """The variable of a stand-in with memory of its own."""
        tiling = array._share.tiling
        fields.setdefault(
            "is_number", not tiling.ndim and tiling.is_replicated and "constant" not in fields
        )
        variable = self.variable(
            tiling,
            array.dtype,
            array.device,
            strides=array._strides,
            access=array._access,
            **fields,
        )
        self._traced[array._share] = Traced(variable, whole(array.shape))
        return variable

    def declare_view(self, view: DistArray, traced: Traced) -> DistArray:
        self._traced[view._share] = traced
        return view

    def stand_in(self, real: DistArray) -> DistArray:
        """It has no variable yet."""
        tiling, device = real._share.tiling, open_device(real.mesh, real.device)
        return DistArray(Share.empty(tiling, real.dtype, device), real._strides, real._access)

    def number(self, value: Any, mesh: Grid, device: str | None, **fields: Any) -> DistArray:
        """A stand-in for a scalar of this type."""
        share = Share.empty(
            replicated(mesh, ()), np.asarray(value).dtype, open_device(mesh, device)
        )
        array = DistArray(share, None, Access.SCALAR)
        if type(value) in (bool, int, float, complex):
            array._shared_storage().number = value
        self.declare(array, **fields)
        return array

    def capture(self, real: DistArray) -> Variable:
        """Let a stand-in take its place wherever the function uses it."""
        self._stand_ins[real._share] = array = self.stand_in(real)
        return self.declare(array, is_number=False)

    def substituted(self, array: DistArray) -> DistArray:
        """A stand-in, or a scalar that has a value."""
        share = array._share
        if share in self._traced or (array._access is Access.SCALAR and share.device.has_values):
            return array
        if share not in self._stand_ins:
            self._adopt(array)
        known = self._stand_ins[share]
        return known._view(known._share, array._strides, 0, array._access)

    def _adopt(self, real: DistArray) -> None:
        share = real._share
        if not (
            share.device.has_values
            or self._is_dry
            or not real.mesh.is_member
            or real.device == "meta"
        ):
            raise Untraceable("uses an array that no operation has made, as from a file")
        is_whole = share.tiling.is_replicated and share.device.has_values
        if is_automatic_call() and is_whole and is_small(real.shape, real.nbytes):
            array = self.stand_in(real)
            self.declare(array, constant=as_constant(share.blocks[0]), is_plain=True)
            self._stand_ins[share] = array
        else:
            self.found.append((self.capture(real), real))

    def reference(self, array: DistArray) -> Any:
        if array._share.device.has_values:
            return array
        variable, _, views = self[array]
        return Reference(variable, views, array._access)

    def _intercept(
        self,
        proceed: Proceed,
        operation: Operation[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
    ) -> Any:
        given: dict[int, DistArray] = {}
        arrays: list[DistArray] = []

        def substitute(array: DistArray) -> DistArray:
            arrays.append(stand_in := self.substituted(array))
            given[id(stand_in)] = array
            return stand_in

        args = [mapped(substitute, value) for value in args]
        kwargs = {name: mapped(substitute, value) for name, value in kwargs.items()}
        arrays = [array for array in arrays if not array._share.device.has_values]
        writes = [array._shared_storage().writes for array in arrays]
        self._is_within = True
        try:
            result = self._note(proceed, operation, args, kwargs, arrays)
        finally:
            self._is_within = False
        for array, before in zip(arrays, writes, strict=True):
            if array._shared_storage().writes != before:
                self._check_write(array)
        return given.get(id(result), result)

    def _check_write(self, array: DistArray) -> None:
        if is_mirrored(array):
            raise Untraceable("writes to an array of which a reshape has made a copy")
        if self[array].variable.root.constant is not None:
            raise Untraceable("writes a traced value to a small array that is not an argument")

    def _note(
        self,
        proceed: Proceed,
        operation: Operation[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        arrays: list[DistArray],
    ) -> Any:
        rule = self._rule_for(operation)
        result = NotImplemented if rule is None else rule(self, proceed, operation, *args, **kwargs)
        if result is not NotImplemented:
            return result
        if not operation.function.__module__.startswith(_REPLAYABLE):
            raise Untraceable(f"calls {operation.name}")
        writes = [array._shared_storage().writes for array in arrays]
        result = proceed(args, kwargs)
        written = [
            a for a, n in zip(arrays, writes, strict=True) if a._shared_storage().writes != n
        ]
        self.call(operation, args, kwargs, arrays, written, result)
        return result

    def call(
        self,
        operation: Any,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        arrays: Sequence[DistArray],
        written: Sequence[DistArray],
        result: Any,
        name: str | None = None,
    ) -> None:
        """Note an ordinary call, which has given `result` for stand-ins."""
        made = result if isinstance(result, list | tuple) else [] if result is None else [result]
        if not all(type(array) is DistArray for array in made):
            raise NoValuesError
        if any(array._share.device.has_values for array in made):
            return
        reads, writes = ([self[a].variable for a in group] for group in (arrays, written))
        if any(variable.is_number for variable in writes):
            raise Untraceable("changes an array without axes in place")
        results = [None if array in self else self._result(array, arrays) for array in made]
        held = [mapped(self.reference, value) for value in args]
        options = {name: mapped(self.reference, value) for name, value in kwargs.items()}
        held = mapped(as_constant, held, np.ndarray)
        run = functools.partial(
            _run, operation, held, options, results, largest_operand.get(), np.geterr()
        )
        is_view = all(variable and variable.base for variable in results) and results
        name = ("" if is_view else operation.name) if name is None else name
        self.statements.append(Call(run, reads, writes, list(filter(None, results)), name))

    def _result(self, array: DistArray, operands: Sequence[DistArray]) -> Variable:
        is_plain = bool(operands) and all(self[other].variable.is_plain for other in operands)
        viewed = [self[x].variable for x in operands if x._storage is array._storage]
        if viewed and viewed[0].is_number:
            if array._access is Access.WRITABLE and viewed[0].access is Access.WRITABLE:
                raise Untraceable("takes a view of an array without axes")
            viewed = []
        if viewed:
            return self.declare(array, is_plain=is_plain, is_number=False, base=viewed[0].root)
        return self.declare(array, is_plain=is_plain or (is_automatic_call() and not array.ndim))


def python_number(value: Any) -> Any:
    """The present value of a stand-in for one of Python's numbers; else None."""
    return value._storage and value._storage.number if type(value) is DistArray else None


def as_constant(array: Any) -> Any:
    """A copy, as the function may go on to change it. A large one is read at each call instead."""
    return array.copy() if is_small(array.shape, array.nbytes) else array


def _run(
    operation: Operation[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    results: Sequence[Variable | None],
    largest: int | None,
    errors: Mapping[str, Any],
    frame: Frame,
) -> None:
    def resolved(value: Any) -> Any:
        if type(value) is Variable:  # one of Python's numbers, which takes the arrays' precision
            return value.dtype.type().item() if frame.is_dry else frame.values[value.number]
        return mapped(lambda reference: reference.array(frame), value, Reference)

    token = largest_operand.set(largest)
    try:
        with np.errstate(**errors):
            result = operation(*map(resolved, args), **{k: resolved(v) for k, v in kwargs.items()})
    finally:
        largest_operand.reset(token)
    made = result if isinstance(result, list | tuple) else [result]
    for variable, array in zip(results, made, strict=False):
        if variable is not None:
            frame.keep(variable, array)
