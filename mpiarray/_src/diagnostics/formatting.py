"""Tables, sizes and lists of ranks, in a form that stays readable for thousands of ranks."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

_SOURCE_LENGTH = 60
_MOST_RUNS = 12
_MOST_GROUPS = 8


def table(rows: Sequence[Sequence[str]], alignments: str) -> list[str]:
    """`alignments` has a ``<`` or ``>`` for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{alignment}{width}" for alignment, width in zip(alignments, widths, strict=True)]
    return ["  ".join(map(format, row, formats)).rstrip() for row in rows]


def shortened(source: str) -> str:
    return source if len(source) <= _SOURCE_LENGTH else source[: _SOURCE_LENGTH - 3] + "..."


def size(nbytes: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB", "TiB"):
        if nbytes < 1024 or unit == "TiB":
            break
        nbytes /= 1024
    return f"{nbytes:.0f} B" if unit == "B" else f"{nbytes:.1f} {unit}"


def some_ranks(ranks: Iterable[int]) -> str:
    """Such as ``rank 3``, or ``ranks 0-2, 4``."""
    ordered = sorted(ranks)
    groups = itertools.groupby(enumerate(ordered), lambda pair: pair[1] - pair[0])
    runs = [[rank for _, rank in group] for _, group in groups]
    words = [f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs[:_MOST_RUNS]]
    if len(runs) > _MOST_RUNS:
        words.append(f"... ({len(ordered):,} in all)")
    return f"rank{'s' * (len(ordered) > 1)} {', '.join(words)}"


def by_rank(texts: Mapping[int, str]) -> str:
    """An indented entry for each text. Those of the fewest ranks, the likely culprits, lead."""
    groups = defaultdict(list)
    for rank, text in sorted(texts.items()):
        groups[text].append(rank)
    entries = sorted(groups.items(), key=lambda entry: len(entry[1]))
    if rest := entries[_MOST_GROUPS:-1]:
        others = [rank for _, ranks in rest for rank in ranks]
        entries[_MOST_GROUPS:-1] = [(f"{len(rest):,} more variant(s)", others)]
    return "\n".join(
        f"  {some_ranks(ranks)}: " + text.replace("\n", "\n      ") for text, ranks in entries
    )
