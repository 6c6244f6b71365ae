"""A replay's steps in words, for `explain`."""

from collections.abc import Iterable

from ....compiler.program import Program
from ....diagnostics.recording import Schedule
from ..statements import Call, Variable
from .passes import PassStep
from .replay import Replay


def describe(replay: Replay) -> Schedule:
    lines, passes, kernels = [], 0, set[Program]()
    for step in replay.planned:
        if isinstance(step, PassStep):
            programs = {launch.program for launch in step.pass_.launches}
            passes, kernels = passes + 1, kernels | programs
            lines.append(_pass_line(step, len(programs)))
        elif not isinstance(step, Call):
            lines.append(f"combine  {_counted(len(step), 'reduction')}")
        elif step.name:
            lines.append(f"call     {step.name}")
    return Schedule(tuple(lines), passes, len(kernels))


def _pass_line(step: PassStep, kernels: int) -> str:
    reduced = sum(map(bool, step.writes.values()))
    written = [variable for variable, reducer in step.writes.items() if not reducer]
    parts = [_counted(kernels, "kernel"), f"reads {_arrays(step.reads)}"]
    if written:
        parts.append(f"writes {_arrays(written)}")
    if reduced:
        parts.append(_counted(reduced, "reduction"))
    if step.exchange:
        parts.append("during an exchange" if step.sends else "with the earlier exchange's borders")
    return f"pass     {', '.join(parts)}"


def _arrays(variables: Iterable[Variable]) -> str:
    return _counted(sum(not variable.is_number for variable in variables), "array")


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
