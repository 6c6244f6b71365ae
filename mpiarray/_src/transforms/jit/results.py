"""What a traced function has returned, made anew at each call."""

import copy
import dataclasses
import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...array.distarray import Access, DistArray
from ...automatic.results import automatic
from ...automatic.shortcuts import unwrap_small
from ...diagnostics.recording import Untraceable
from ...dispatch.mirrors import is_mirrored
from ..trees import is_sequence
from .frames import Frame, Reference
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
    """`inputs` are as the function has had them: stand-ins, or what it captures."""

    def __init__(self, trace: Trace, inputs: Sequence[Any], value: Any) -> None:
        self.results: list[Result] = []
        self._places = {id(array): place for place, array in enumerate(inputs)}
        self._count = len(inputs)
        self._plain = [x for x in map(unwrap_small, inputs) if type(x) is np.ndarray]
        self.make = self._maker(trace, value)

    def _maker(self, trace: Trace, value: Any) -> Maker:
        if id(value) in self._places or (type(value) is DistArray and value in trace):
            return operator.itemgetter(self._place_of(trace, value))
        if type(value) is dict:
            names, items = list(value), self._maker(trace, list(value.values()))
            return lambda values: dict(zip(names, items(values), strict=True))
        if is_sequence(value):
            makers = [self._maker(trace, item) for item in value]
            join = getattr(type(value), "_make", type(value))
            return lambda values: join(map(operator.call, makers, itertools.repeat(values)))
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            names = [*getattr(value, "__dict__", {}), *(f.name for f in dataclasses.fields(value))]
            fields = self._maker(trace, {name: getattr(value, name) for name in names})
            return functools.partial(_instance, type(value), fields)
        if type(whole := unwrap_small(value)) is np.ndarray and not self._is_captured(whole):
            return _copies_of(value)
        return lambda values: value

    def _is_captured(self, array: Any) -> bool:
        return any(np.may_share_memory(array, other) for other in self._plain)

    def _place_of(self, trace: Trace, array: DistArray) -> int:
        if id(array) not in self._places:
            if is_mirrored(array):
                raise Untraceable("returns an array of which a reshape has made a copy")
            self._places[id(array)] = self._count + len(self.results)
            self.results.append(Result(trace.reference(array), array._automatic, array._origin))
        return self._places[id(array)]


def _instance(kind: type, fields: Maker, values: Sequence[Any]) -> Any:
    instance: Any = object.__new__(kind)
    for name, value in fields(values).items():
        object.__setattr__(instance, name, value)
    return instance


def _copies_of(array: Any) -> Maker:
    """The caller may change what it gets."""
    kept = copy.copy(array)
    return lambda values: copy.copy(kept)
