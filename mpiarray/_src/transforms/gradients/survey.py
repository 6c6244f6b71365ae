"""The first run of a loop's steps. It records nothing, but finds what they read and write."""

from collections.abc import Iterable, Sequence
from typing import Any
from weakref import WeakSet

from ...array.distarray import DistArray
from ...array.storage import Storage
from .calls import Call
from .errors import not_repeatable
from .places import owner_of
from .steps import Entry
from .tape import Tape


class Survey(Tape):
    """An array is *outside* unless it is in the state, or a step has made it."""

    def __init__(self, nodes: Any, reachable: Iterable[Any] = ()) -> None:
        super().__init__()
        self.nodes.update(nodes)
        self.inside: WeakSet[Storage] = WeakSet()
        self.written: WeakSet[Storage] = WeakSet()
        self.outside: dict[Storage, DistArray] = {}
        """Those that the steps have read, whole."""
        self._named = {x._shared_storage() for x in reachable if type(x) is DistArray}
        self._named.update(nodes)

    def keep(self, values: Any) -> None:
        pass

    def append(self, entry: Entry) -> None:
        pass

    def before_draw(self) -> None:
        raise not_repeatable("draws random numbers")

    def before_look(self, array: Any, how: str) -> None:
        super().before_look(array, how)
        self.note_reads([array])

    def before(self, call: Call) -> None:
        if any(map(self._is_outside, call.written)):
            raise not_repeatable("writes to an array outside its state")
        self.written.update(array._shared_storage() for array in call.written)
        self.note_reads(call.read)

    def note_reads(self, arrays: Iterable[DistArray]) -> None:
        for array in filter(self._is_outside, arrays):
            if array._storage not in self.outside:
                self.outside[array._shared_storage()] = owner_of(array)

    def after(self, call: Call, results: Sequence[Any]) -> None:
        self.inside.update(x._shared_storage() for x in results if type(x) is DistArray)

    def _is_outside(self, array: DistArray) -> bool:
        """NumPy makes small arrays unseen, so a replica is outside only if the step can name it."""
        storage = array._shared_storage()
        if array._share.tiling.is_replicated:
            return storage in self._named
        return storage not in self.inside
