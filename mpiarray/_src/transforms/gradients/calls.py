"""What a call of a base operation reads and writes, found before it runs."""

import functools
import inspect
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from ...array.distarray import DistArray
from ...automatic.operands import mapped
from ...diagnostics.source import entry_point
from ...dispatch.arguments import stacked
from ...dispatch.operation import Operation
from ...ops import copying, creation, custom, indexing, random, views
from ...ops.elementwise.mapping import select_elements
from ...ops.elementwise.ufuncs import UfuncOperation
from ...ops.subscripts import assign_to
from .errors import no_gradient
from .places import extent_of

_WRITE_TO_THE_FIRST = {
    creation.fill_boxes, indexing.copy_where, indexing.scatter_entries, random.fill_with_samples,
}  # fmt: skip
CALLING_BACK = {copying.from_plain, custom.blockwise, custom.map_lines}
"""They call functions of the program, or convert its containers."""
_NO_VIEWS = {creation.allocate, *_WRITE_TO_THE_FIRST}
_NOTHING = slice(0)
_UNREAD = "like", "model"
_WITH_RESULTS = "mpiarray._src.ops.", "mpiarray._src.automatic."
"""The operations of files, halos and windows take values elsewhere."""


def gives_view(operation: Operation[..., Any]) -> bool:
    return operation.reads == _NOTHING and operation not in _NO_VIEWS


def with_lists_stacked(operation: Operation[..., Any], args: Sequence[Any]) -> Sequence[Any]:
    """The operation would do that itself, but unseen."""
    if operation is assign_to:
        return (*args[:2], stacked(args[2]))
    is_elementwise = operation is select_elements or isinstance(operation, UfuncOperation)
    return [stacked(x) if type(x) in (list, tuple) else x for x in args] if is_elementwise else args


class Call:
    def __init__(self, operation: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self._operation, self._targets = operation, _targets(operation, args, kwargs)
        self.written = [target for target in self._targets if type(target) is DistArray]
        self.read: list[DistArray] = []
        for value in *args[operation.reads], *(v for k, v in kwargs.items() if k not in _UNREAD):
            mapped(self.read.append, value)

    @property
    def changes_nothing(self) -> bool:
        """As the assignment at the end of ``u[key] += v``."""
        if self._operation is not assign_to or not self.read:
            return False
        target, value = self.written[0], self.read[-1]
        is_alike = target._storage is value._storage and target.dtype == value.dtype
        return is_alike and extent_of(target) == extent_of(value)

    def uses(self, array: DistArray) -> bool:
        """Whether its values matter: it is not only there as `out`."""
        times_read = sum(array is other for other in self.read)
        return self._operation.updates or times_read > sum(array is x for x in self.written)

    def check_targets(self, has_rule: bool) -> None:
        """Before a call with active operands."""
        if any(type(target) is not DistArray and is_inexact(target) for target in self._targets):
            raise no_gradient("a write to a NumPy array would take a value out of the gradient")
        name, module = self._operation.name, self._operation.function.__module__
        if name == "to_numpy" or not module.startswith(_WITH_RESULTS):
            raise no_gradient(f"{self._name()} would take a value out of the gradient")
        if not has_rule:
            self.check_constant(self.written)

    def check_constant(self, results: Sequence[Any]) -> None:
        """Without a rule, only integers and booleans may come of active operands."""
        if any(map(is_inexact, results)):
            raise self.no_rule()

    def no_rule(self) -> TypeError:
        return no_gradient(f"{self._name()} has no gradient")

    def _name(self) -> str:
        return entry_point(sys._getframe()) or self._operation.name


def _targets(operation: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Sequence[Any]:
    if operation is assign_to:
        return [views.index(args[0], args[1])]
    if operation in _WRITE_TO_THE_FIRST:
        return args[:1]
    position = _position_of_out(operation)
    out = args[position] if position < len(args) else kwargs.get("out")
    return [target for target in listed(out) if target is not None]


@functools.lru_cache(maxsize=1024)
def _position_of_out(operation: Operation[..., Any]) -> int:
    parameters = inspect.signature(operation.function).parameters.values()
    names = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
    return next((n for n, name in enumerate(names) if name in ("out", "outs")), sys.maxsize)


def listed(values: Any) -> Sequence[Any]:
    return values if isinstance(values, list | tuple) else [values]


def is_inexact(value: Any) -> bool:
    """Records may have such fields."""
    return hasattr(value, "dtype") and value.dtype.kind in "fcV"
