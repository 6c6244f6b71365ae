"""One rank's part in a group of stores: its launches, and the exchange that feeds them."""

import functools
from collections import defaultdict
from typing import Any

import numpy as np

from ....compiler.expressions import Expression, Join, Load
from ....compiler.indices import box_of, compose, of_box, whole, within
from ....compiler.lowering import Store, lower
from ....compiler.passes import Pass
from ....compiler.program import Buffer, Launch, Window, copy_launch
from ....devices import Block, Device
from ....devices.base import DType
from ....layout.region import Region, relative_to, size_of
from ....layout.tiling import Tiling
from ....primitives.borders import RECEIVED, SENT, Borders, Footprint
from ..frames import Frame
from ..statements import Variable
from .scheduling import Group, MayOverlap

_BYTE = np.dtype(np.uint8)
_NOTHING = np.empty(0, _BYTE)
_FIRST = RECEIVED + 1
"""The blocks of a pass are the two buffers, the constants, and then the variables."""
_MOST_KEPT_BYTES = 2**15


class Exchange:
    """The borders of a pass, and of later ones whose arrays are ready by then."""

    def __init__(self, number: int, device: Device) -> None:
        self.number = number
        """In a frame, that of its two buffers."""
        self._device = device
        self.footprints: list[Footprint] = []
        self.variables: dict[int, Variable] = {}

    @functools.cached_property
    def borders(self) -> Borders:
        return Borders(list(dict.fromkeys(self.footprints)), self._device)

    @functools.cached_property
    def kept(self) -> tuple[Block, ...] | None:
        """Small buffers serve every call."""
        if not self._device.has_values:
            return _NOTHING, _NOTHING
        return self._new_buffers() if max(self._sizes()) <= _MOST_KEPT_BYTES else None

    def allocate(self, frame: Frame) -> None:
        frame.values[self.number] = self._new_buffers()

    def _sizes(self) -> tuple[int, int]:
        return self.borders.sends.buffer_size, self.borders.receives.buffer_size

    def _new_buffers(self) -> tuple[Block, ...]:
        return tuple(self._device.empty((size,), _BYTE) for size in self._sizes())


class PassStep:
    """What it reads and writes is the same on every rank. `prepare` finds this rank's launches."""

    def __init__(self, group: Group, device: Device) -> None:
        self.device = device
        self._nests: dict[Tiling, list[Store]] = defaultdict(list)
        for tiling, store in group.stores:
            self._nests[tiling].append(store)
        self.reads: dict[Variable, None] = {}
        self.writes: dict[Variable, np.ufunc | None] = {}
        """Each with its reducer."""
        self.remote: dict[Footprint, Variable] = {}
        self.exchange: Exchange | None = None
        self.sends = False
        """Whether the exchange is its own, and not an earlier pass's."""
        self._numbers_at: dict[tuple[DType, bytes], Load] = {}
        self._constants: list[Any] = []
        for tiling, stores in self._nests.items():
            for cell, launch in lower(stores, box_of(tiling.shape), self._numbered):
                self._survey(launch, cell, tiling)

    def _numbered(self, load: Load) -> Load:
        """A constant number becomes a block of the pass. Equal ones share theirs."""
        if type(number := load.source) is not np.ndarray:
            return load
        if (key := (number.dtype, number.tobytes())) not in self._numbers_at:
            self._numbers_at[key] = Load(Buffer(_FIRST + len(self._constants), (), load.dtype))
            self._constants.append(number)
        return self._numbers_at[key]

    def _survey(self, launch: Launch, cell: Region, loops: Tiling) -> None:
        written = (window.source for window in launch.outputs)
        self.writes.update(zip(written, launch.program.reducers, strict=True))
        for variable, index in (w for w in launch.inputs if type(w.source) is Variable):
            self.reads[variable] = None
            if not variable.tiling.is_replicated:
                held = variable.number, variable.tiling, variable.dtype.itemsize
                footprint = Footprint(*held, compose(index, within(cell)), cell, loops)
                if footprint.is_remote():
                    self.remote[footprint] = variable

    def prepare(self, may_overlap: MayOverlap) -> None:
        sent = self.exchange.variables.values() if self.exchange and self.sends else ()
        variables = list(dict.fromkeys([*self.writes, *self.reads, *sent]))
        self.variables = variables
        self._numbers = [variable.number for variable in variables]
        self._buffers = {
            v: Buffer(n, v.tiling.local_shape, v.dtype)
            for n, v in enumerate(variables, _FIRST + len(self._constants))
        }
        place = functools.cache(self._placed)
        launches = [
            launch
            for tiling, stores in self._nests.items()
            if tiling.region is not None
            for _, launch in lower(stores, tiling.region, place)
        ]
        aliases = [
            (self._buffers[written].number, self._buffers[other].number)
            for written in self.writes
            for other in self.reads
            if other is not written and may_overlap(written, other)
        ]
        self.borders = self.exchange.borders if self.exchange and self.sends else None
        self._received = self.exchange.number if self.exchange else -1
        self._fixed = self.exchange.kept if self.exchange else (_NOTHING, _NOTHING)
        packs = self._packs() if self.borders else []
        self.pass_ = Pass(launches, aliases, packs, RECEIVED if self.borders else None, eager=True)

    def _placed(self, load: Load) -> Expression:
        """A variable is this rank's block, and the borders that it has received."""
        variable = load.source
        if type(variable) is not Variable:
            return self._numbered(load)
        region, parts = variable.tiling.region, []
        if region is not None and size_of(region) and variable in self._buffers:
            parts.append((region, Load(self._buffers[variable])))
        for piece, where in self.exchange.borders.receives.slots if self.exchange else ():
            if piece.block == variable.number:
                buffer = Buffer(RECEIVED, piece.shape, variable.dtype, where.start)
                parts.append((piece.region, Load(buffer)))
        return Join(parts, variable.shape) if parts else load

    def _packs(self) -> list[Launch]:
        assert self.exchange is not None
        launches = []
        for piece, where in self.exchange.borders.sends.slots:
            variable = self.exchange.variables[piece.block]
            slot = Buffer(SENT, piece.shape, variable.dtype, where.start)
            own = of_box(relative_to(piece.region, variable.tiling.region))
            source = Window(self._buffers[variable], own)
            launches.append(copy_launch(Window(slot, whole(piece.shape)), source, piece.shape))
        return launches

    def run(self, frame: Frame) -> None:
        values, borders = frame.values, self.borders
        if frame.is_dry:
            if borders:
                borders.predict()
            return
        if borders:
            borders.subject = frame.subject
        exchanged = self._fixed or values[self._received]
        blocks = [*exchanged, *self._constants, *map(values.__getitem__, self._numbers)]
        self.pass_.run(blocks, self.device, borders)
