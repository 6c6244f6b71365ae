"""What the functions that load have in common."""

from collections.abc import Callable
from typing import Any

from ..array.distarray import DistArray
from ..array.share import Share
from ..comm.local_errors import on_each_rank
from ..comm.mesh import parent_of
from ..comm.opening import open_device
from ..devices import HOST
from ..devices.meta import META
from ..diagnostics.recording import dry_runs
from ..dispatch.placing import mesh_of, tiling_of
from ..dispatch.polling import can_poll, poll_members
from ..dispatch.results import axis_order, new_array
from ..layout.layout import Layout
from .paths import Place, agreed
from .stored import Header, Result


class Loader:
    """It makes arrays in one layout and on one device. Its methods are collective.

    The ranks outside the layout's mesh take part, to learn each array's shape and dtype.
    """

    def __init__(self, layout: Layout | None, device: str | None) -> None:
        self.layout = layout
        self.mesh: Any = mesh_of(layout)
        self.device, self.everyone = open_device(self.mesh, device), parent_of(self.mesh)
        self._communicates = can_poll(self.mesh) and self.device is not META and not dry_runs

    def agreed(self, find: Callable[[], Place]) -> Place:
        return agreed(HOST if self._communicates else self.device, self.everyone, find)

    def ask(self, question: Callable[[], Result]) -> Result:
        """The answer of the mesh's rank 0, or this rank's own if there is no communication."""
        if not self._communicates:
            return question()
        answers: Any = poll_members(self.mesh, lambda: None if self.mesh.rank else question())
        return answers[0]

    def new_array(self, header: Header, fill: Callable[[Share], None]) -> DistArray:
        """`fill` gets the array's share, with the axes in the order of the file."""
        with self.mesh:
            tiling = tiling_of(header.shape, self.layout)
        is_cuda = self.device.name.startswith("cuda")  # which has only the machine's byte order
        dtype = header.dtype.newbyteorder("=") if is_cuda else header.dtype
        order = axis_order("F" if header.is_fortran else "C", tiling.ndim)
        array = on_each_rank(
            self.device, tiling.grid, lambda: new_array(tiling, dtype, self.device, order)
        )
        target = (array.T if header.is_fortran else array)._share
        if self._communicates and self.everyone.size > self.mesh.size:
            on_each_rank(HOST, self.everyone, lambda: fill(target))  # all hear of an error
        else:
            fill(target)
        return array
