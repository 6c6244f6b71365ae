"""What a traced function has returned, made anew at each call."""

import copy
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...array.distarray import Access, DistArray
from ...automatic.results import automatic
from ...diagnostics.recording import Untraceable
from ...dispatch.mirrors import is_mirrored
from .frames import Frame, Reference
from .signatures import is_sequence
from .tracing.selections import Selection
from .tracing.trace import Trace

Maker = Callable[[Sequence[Any]], Any]
"""It gets a call's inputs, followed by the values of its `Result`s."""


class Result(NamedTuple):
    reference: Reference
    is_automatic: bool
    origin: int

    def value(self, frame: Frame) -> Any:
        variable, views, access = self.reference
        is_plain = variable.is_plain and variable.tiling.is_replicated and not frame.is_dry
        if is_plain and variable.is_number and access is Access.SCALAR:
            return frame.values[variable.number]
        array = self.reference.array(frame)
        if is_plain and not self.is_automatic:
            return array._share.device.to_host(array._share.blocks[0])
        if not views:
            array._origin = self.origin
        return automatic(array) if self.is_automatic else array


class Returned:
    """`inputs` are as the function has had them: stand-ins, or the arrays that it captures."""

    def __init__(self, trace: Trace, inputs: Sequence[Any], returned: Any) -> None:
        self.results: list[Result] = []
        self._places = {id(array): place for place, array in enumerate(inputs)}
        self._count = len(inputs)
        self.make = self._maker(trace, returned)

    def _maker(self, trace: Trace, value: Any) -> Maker:
        if type(value) is dict:
            names, items = list(value), self._maker(trace, list(value.values()))
            return lambda values: dict(zip(names, items(values), strict=True))
        if is_sequence(value):
            makers = [self._maker(trace, item) for item in value]
            join = getattr(type(value), "_make", type(value))
            return lambda values: join(map(operator.call, makers, itertools.repeat(values)))
        if id(value) in self._places or (type(value) is DistArray and value in trace):
            return operator.itemgetter(self._place_of(trace, value))
        parts = getattr(value, "__dict__", {}).values()
        if type(value) is Selection or any(type(x) is DistArray and x in trace for x in parts):
            raise Untraceable(f"returns a {type(value).__name__}")
        if type(value) is np.ndarray or (type(value) is DistArray and value._whole is not None):
            return _copies_of(value)
        return lambda values: value

    def _place_of(self, trace: Trace, array: DistArray) -> int:
        if id(array) not in self._places:
            if is_mirrored(array):
                raise Untraceable("returns an array of which a reshape has made a copy")
            self._places[id(array)] = self._count + len(self.results)
            self.results.append(Result(trace.reference(array), array._automatic, array._origin))
        return self._places[id(array)]


def _copies_of(array: Any) -> Maker:
    """The caller may change what it gets."""
    kept = copy.copy(array)
    return lambda values: copy.copy(kept)
