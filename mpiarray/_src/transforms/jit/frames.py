"""The variables of one replay, and how they become arrays again."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...array.distarray import Access, DistArray, small_scalar
from ...array.share import Share, TiledShare
from ...devices import HOST, Device
from ...dispatch.operation import Operation
from .statements import Variable

Views = tuple[tuple[Operation[..., Any], Any], ...]
"""Operations that give views, each with its second argument."""


class Frame:
    __slots__ = ("arrays", "devices", "is_dry", "subject", "values")

    def __init__(self, values: Sequence[Any], devices: Mapping[str, Device], is_dry: bool) -> None:
        self.values = [*values]
        """By a variable's number: its block, or its number. A dry run has no numbers."""
        self.arrays: dict[int, DistArray] = {}
        self.devices, self.is_dry = devices, is_dry
        self.subject = 0
        """A digest of the inputs, for the guard."""

    def enter(self, variables: Sequence[Variable], inputs: Sequence[Any]) -> None:
        for variable, value in zip(variables, inputs):  # noqa: B905, a keyword is slow
            if type(value) is DistArray:
                self.keep(variable, value)
                if not variable.tiling.is_replicated:
                    self.subject = hash((self.subject, value._origin, value._offset))
            elif variable.is_number:
                self.values[variable.number] = value
            elif not self.is_dry:
                self.values[variable.number] = self.devices[variable.device].from_host(value)

    def array(self, variable: Variable) -> DistArray:
        if variable.is_number:
            return self._scalar(variable)
        if variable.number not in self.arrays:
            device, block = self.devices[variable.device], self.values[variable.number]
            share = TiledShare(block, variable.tiling, device)
            if block is None:  # a constant in a dry run
                share = Share.empty(variable.tiling, variable.dtype, device)
            self.arrays[variable.number] = DistArray(share, variable.strides, variable.access)
        return self.arrays[variable.number]

    def _scalar(self, variable: Variable) -> DistArray:
        device, tiling = self.devices[variable.device], variable.tiling
        if self.is_dry:
            return DistArray(Share.empty(tiling, variable.dtype, device), None, Access.SCALAR)
        value = np.array(self.values[variable.number], variable.dtype)
        if device is HOST:
            return small_scalar(value, tiling)
        return DistArray(TiledShare(device.from_host(value), tiling, device), None, Access.SCALAR)

    def keep(self, variable: Variable, array: DistArray) -> None:
        share: Any = array._share
        assert share.tiling is variable.tiling, "an operation has chosen another layout than traced"
        if not variable.is_number:
            self.arrays[variable.number] = array
            self.values[variable.number] = share.block if isinstance(share, TiledShare) else None
        elif not self.is_dry:
            self.values[variable.number] = share.device.to_host(share.block)[()]


class Reference(NamedTuple):
    """Stands for an array among the arguments of a call, or among the function's results."""

    variable: Variable
    views: Views
    access: Access

    def array(self, frame: Frame) -> DistArray:
        """An explicit one."""
        array = frame.array(self.variable)
        for operation, how in self.views:
            array = operation(array, how)
        if array._access is self.access and not array._automatic:
            return array
        return array._view(array._share, array._strides, 0, self.access)
