"""The variables of one replay, and how they become arrays again."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...array.distarray import Access, DistArray
from ...array.share import Share, TiledShare
from ...devices import Device
from ...dispatch.operation import Operation
from .statements import Variable

Views = tuple[tuple[Operation[..., Any], tuple[Any, ...]], ...]
"""Operations that give views, with their further arguments."""


class Frame:
    __slots__ = ("arrays", "devices", "is_dry", "values")

    def __init__(self, values: Sequence[Any], devices: Mapping[str, Device], is_dry: bool) -> None:
        self.values = list(values)
        """By a variable's number: its block, or its number. A dry run has no numbers."""
        self.arrays: dict[int, DistArray] = {}
        self.devices, self.is_dry = devices, is_dry

    def array(self, variable: Variable) -> DistArray:
        array = self.arrays.get(variable.number)
        if array is None:
            device, block = self.devices[variable.device], self.values[variable.number]
            if self.is_dry:
                share = Share.empty(variable.tiling, variable.dtype, device)
                share = (
                    share
                    if block is None or variable.is_number
                    else TiledShare(block, variable.tiling, device)
                )
            else:
                block = (
                    device.from_host(np.array(block, variable.dtype))
                    if variable.is_number
                    else block
                )
                share = TiledShare(block, variable.tiling, device)
            array = DistArray(share, variable.strides, variable.access)
            if not variable.is_number:
                self.arrays[variable.number] = array
        return array

    def keep(self, variable: Variable, array: DistArray) -> None:
        share = array._share
        assert share.tiling is variable.tiling, "an operation has chosen another layout than traced"
        if variable.is_number:
            self.values[variable.number] = None if self.is_dry else array._value()[()]
            return
        self.arrays[variable.number] = array
        if isinstance(share, TiledShare):
            self.values[variable.number] = share.block


class Reference(NamedTuple):
    """Stands for an array among the arguments of a call, or among the function's results."""

    variable: Variable
    views: Views
    access: Access

    def array(self, frame: Frame) -> DistArray:
        array = frame.array(self.variable)
        for operation, arguments in self.views:
            array = operation(array, *arguments)
        if array._access is self.access and not array._automatic:
            return array
        return array._view(array._share, array._strides, 0, self.access)
