"""What an operation would do, without doing it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..array.distarray import DistArray
from ..array.share import Share
from ..devices.meta import stand_in
from ..diagnostics.recording import DryRun, Event, dry_run
from ..dispatch.arguments import unwrap_scalars
from ..layout.layout import Layout, describe, geometry_for

_DEVICE = stand_in("meta")


@dataclass(frozen=True, repr=False)
class Explanation:
    """What `explain` returns: a call's bound layouts, and this rank's MPI calls."""

    call: str
    """The function's name."""
    inputs: tuple[Layout, ...]
    """The layout of each `DistArray` among the arguments."""
    outputs: tuple[Layout, ...]
    """The layout of each `DistArray` in the result."""
    events: tuple[Event, ...]
    """An `Event` for each MPI call that this rank would make."""
    schedule: tuple[str, ...] = ()
    """For functions under `jit`, a line for each pass over memory and each ordinary call."""
    passes: int = 0
    """How many of those lines are passes."""
    kernels: int = 0
    """How many loop programs those have on this rank."""

    @property
    def bytes_sent(self) -> int:
        """The sum of the bytes of `events`."""
        return sum(event.bytes for event in self.events)

    def __repr__(self) -> str:
        calls: dict[tuple[str, str], list[int]] = {}
        for event in self.events:
            calls.setdefault((event.call, event.routine), []).append(event.bytes)
        lines = [self.call, *_rows("in", self.inputs), *_rows("out", self.outputs)]
        lines += [f"  {line}" for line in self.schedule]
        for (call, routine), sizes in calls.items():
            lines.append(f"  MPI  {len(sizes)} x {routine} in {call}, {sum(sizes):,} bytes")
        total = f"this rank sends {self.bytes_sent:,} bytes" if calls else "no communication"
        return "\n".join([*lines, f"  {total}"])


def _rows(label: str, layouts: tuple[Layout, ...]) -> Iterator[str]:
    for layout in layouts:
        tiling = geometry_for(layout, layout.shape or ())
        yield f"  {label:<4} {layout.shape} as {describe(tiling)} on {layout.mesh}"


def explain(func: Callable[..., Any], *args: Any, **kwargs: Any) -> Explanation:
    """The layouts, MPI calls and bytes of ``func(*args, **kwargs)``. Not collective.

    `func` runs on stand-ins without values, so nothing moves or changes. Index arrays are taken
    to point at all ranks alike. What depends on values otherwise, such as a mask's result, raises.
    """
    args, kwargs = _stand_ins(args), {name: _stand_ins(value) for name, value in kwargs.items()}
    with dry_run(run := DryRun(_DEVICE)) as log:
        result = func(*args, **kwargs)
    inputs = tuple(_layouts_in([*args, *kwargs.values()]))
    name = getattr(func, "__name__", repr(func))
    steps = tuple(line for schedule in run.schedules for line in schedule.lines)
    passes = sum(schedule.passes for schedule in run.schedules)
    kernels = sum(schedule.kernels for schedule in run.schedules)
    outputs = tuple(_layouts_in([result]))
    return Explanation(name, inputs, outputs, tuple(log.events), steps, passes, kernels)


def _stand_ins(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_stand_ins, value))
    if type(value) is dict:
        return {name: _stand_ins(item) for name, item in value.items()}
    if isinstance(value, np.ndarray):
        return value.copy()  # it may be written to
    if not isinstance(value, DistArray) or unwrap_scalars(value) is not value:
        return unwrap_scalars(value)
    share = Share.empty(value._share.tiling, value.dtype, _DEVICE)
    array = DistArray(share, value._strides, value._access)
    array._automatic = value._automatic
    return array


def _layouts_in(values: Any) -> Iterator[Layout]:
    for value in values:
        if isinstance(value, DistArray):
            yield value.layout
        elif type(value) in (list, tuple):
            yield from _layouts_in(value)
