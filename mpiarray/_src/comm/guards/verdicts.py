"""What users are told of ranks that are out of step: who is where, and what to do."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from ...diagnostics.formatting import by_rank
from .ledger import KernelError
from .proofs import Cause, Proof, Reports
from .reports import Position, Report

_HEADINGS = {
    Cause.DIFFERENT_CALLS: "they have made different calls",
    Cause.EXIT: "some have exited without a call that others have made",
    Cause.CYCLE: "they wait for each other in different calls",
}
_GATHERS = frozenset({"to_numpy", "tolist", "tobytes", "__array__"})
_ELEMENTS = frozenset({"getitem", "item", "__getitem__"})
_FILES = frozenset({"load", "save", "savez", "savez_compressed", "savetxt", "tofile", "restore"})

_AFTER_AN_ERROR = (
    "An error in a computation is raised only on the ranks that hold the bad values. Test for "
    "those on all ranks instead, as `isfinite(x).all()` does, or run with MPIARRAY_CHECK=1, which "
    "raises the error on all."
)
_GATHER = "To look at a whole array, call `to_numpy(root=0)` on every rank, then plot on rank 0."
_ELEMENT = "To read an element, do `value = x[i]` on every rank, then use `value` on rank 0."
_FILE = "Save and load on every rank: together they write, or read, one file."
_SAME_LINE = (
    "The arrays, keys or shapes differ by rank. Compute an array by the same operations on all "
    "ranks, and use rank 0's key or shape, as in `i = mesh.comm.bcast(i)`."
)
_EXIT = (
    "If a clock or a test of one rank's values ends the work, let one rank decide for all, as in "
    "`stop = mesh.comm.bcast(stop)`."
)
_RULE = "Every rank of a mesh must make the same calls, in the same order."


def verdict(proof: Proof, reports: Reports, details: Mapping[int, str] | None = None) -> str:
    """`details` has the arguments of each rank's latest call."""
    places = {rank: _place(reports[rank], proof) for rank in proof.ranks}
    errors_differ = len({tuple(e.call for e in place.errors) for place in places.values()}) > 1
    texts = {}
    for rank, place in places.items():
        lines = [place.text]
        if details and details[rank] and reports[rank].positions[proof.key].calls == proof.number:
            lines.append(f"with {details[rank]}")
        if errors_differ:
            lines += [f"after {error.text}" for error in place.errors]
        texts[rank] = "\n".join(lines)
    _number_variants(texts, {rank: place.digest for rank, place in places.items()})
    calls = {(place.call, place.lines) for place in places.values()}
    remedy = _AFTER_AN_ERROR if errors_differ else _remedy(proof.cause, calls)
    heading = f"the ranks are out of step: {_HEADINGS[proof.cause]}."
    return f"{heading}\n{by_rank(texts)}\n{_RULE}\n{remedy}".rstrip()


def _number_variants(texts: dict[int, str], digests: Mapping[int, int]) -> None:
    """Calls that look alike, but are not, get a group each."""
    variants: dict[str, dict[int, int]] = defaultdict(dict)
    for rank, text in sorted(texts.items()):
        variants[text].setdefault(digests[rank], len(variants[text]) + 1)
    for rank, text in texts.items():
        if len(variants[text]) > 1:
            texts[rank] += f"\nvariant {variants[text][digests[rank]]} of its arguments"


class _Place(NamedTuple):
    call: str
    lines: tuple[int, ...]
    text: str
    errors: tuple[KernelError, ...]
    digest: int = 0


def _place(report: Report, proof: Proof) -> _Place:
    """Where the rank has made the call in question; if it has not, where it is now."""
    position = report.positions.get(proof.key, Position(0, {}, ()))
    step = position.steps.get(proof.number)
    if step is None or proof.cause is Cause.CYCLE:
        return _Place(report.call, (), report.activity, step.errors if step else position.errors)
    call, lines = step.site.call, tuple(scope.line.number for scope in step.site.scopes)
    return _Place(call, lines, f"{call} at {step.line}", step.errors, step.digest)


def _remedy(cause: Cause, calls: set[tuple[str, tuple[int, ...]]]) -> str:
    if cause is Cause.DIFFERENT_CALLS and len(calls) == 1:
        return _SAME_LINE
    names = {name.rpartition(".")[2] for name, _ in calls}
    for usual, remedy in (_GATHERS, _GATHER), (_FILES, _FILE), (_ELEMENTS, _ELEMENT):
        if names & usual:
            return remedy
    return _EXIT if cause is Cause.EXIT else ""
