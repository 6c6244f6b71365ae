"""Which rank holds what, as text and as a picture, both of a size that does not grow."""

import html
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .boxes.conversion import as_box_tiling
from .boxes.hyperslab import UNCUT, Hyperslab, overlaps, run
from .boxes.tiling import BoxTiling, Table
from .region import Span
from .tiling import Tiling

_FIRST, _LAST = 4, 3
"""Of an axis with many pieces, so many are drawn at its two ends."""
_GAP = "..."
_NAME_LENGTH = 12
_CELL_HEIGHT, _CHARACTER_WIDTH = 30, 8


class _Cell(NamedTuple):
    label: str
    ranks: Sequence[int] = ()


def as_text(geometry: Tiling | BoxTiling, caption: str) -> str:
    header, *body = rows = [[cell.label for cell in row] for row in _cells(geometry)]
    margin, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    rule = " " * (margin + 1) + "+" + "".join("-" * (width + 2) + "+" for width in widths)

    def line(labels: Sequence[str], wall: str) -> str:
        cells = "".join(f" {text:^{n}} {wall}" for text, n in zip(labels[1:], widths, strict=True))
        return f"{labels[0]:>{margin}} {wall}{cells}".rstrip()

    lines = [text for row in body for text in (line(row, "|"), rule)]
    return "\n".join([caption, line(header, " "), rule, *lines])


def as_html(geometry: Tiling | BoxTiling, caption: str) -> str:
    rows = _cells(geometry)
    longest = (max(len(cell.label) for cell in column) for column in zip(*rows, strict=True))
    edges = list(itertools.accumulate((_CHARACTER_WIDTH * (n + 3) for n in longest), initial=0))
    shapes = "".join(
        _drawn(cell, left, right - left, number * _CELL_HEIGHT)
        for number, row in enumerate(rows)
        for cell, (left, right) in zip(row, itertools.pairwise(edges), strict=True)
    )
    return (
        f"<div><code>{html.escape(caption)}</code><br/>"
        f'<svg width="{edges[-1]}" height="{len(rows) * _CELL_HEIGHT}" font-family="monospace" '
        f'font-size="13" text-anchor="middle">{shapes}</svg></div>'
    )


def _drawn(cell: _Cell, left: int, width: int, top: int) -> str:
    colour = "black" if cell.ranks else "currentColor"
    text = (
        f'<text x="{left + width // 2}" y="{top + _CELL_HEIGHT // 2 + 4}" fill="{colour}">'
        f"{html.escape(cell.label)}</text>"
    )
    if not cell.ranks:
        return text
    hue = round(cell.ranks[0] * 137.5) % 360  # the golden angle keeps near ranks apart
    return (
        f'<rect x="{left}" y="{top}" width="{width}" height="{_CELL_HEIGHT}" '
        f'fill="hsl({hue},65%,80%)" stroke="white"/>{text}'
    )


def _cells(geometry: Tiling | BoxTiling) -> list[list[_Cell]]:
    """A table with headings, of two axes. A cell lists the ranks along all others."""
    table = as_box_tiling(geometry).table
    table = table.taken(table.sizes() > 0)
    pieces = [_pieces(hyperslabs) for hyperslabs in table.columns()]
    by_interest = sorted(range(len(pieces)), key=lambda axis: len(pieces[axis]) < 2)
    down, across = [None, None, *sorted(by_interest[:2])][-2:]
    rows, columns = (list(_stripes(table, axis, pieces)) for axis in (down, across))
    names = geometry.grid.rank_names
    corner = " \\ ".join(str(axis) for axis in (down, across) if axis is not None)
    lines = [[_Cell(corner and f"axis {corner}"), *(_Cell(title) for title, _ in columns)]]
    in_column = [reached for _, reached in columns]
    for title, in_row in rows:
        held = (None if c is None or in_row is None else table.ranks[c & in_row] for c in in_column)
        lines.append([_Cell(title), *(_labelled(ranks, names) for ranks in held)])
    return lines


def _stripes(
    table: Table, axis: int | None, pieces: Sequence[Sequence[Span | None]]
) -> Iterator[tuple[str, np.ndarray | None]]:
    """The heading of each row or column, and which parts reach into it."""
    if axis is None:
        yield "", np.ones(len(table.ranks), bool)
        return
    for span in pieces[axis]:
        if span is None:
            yield _GAP, None
        else:
            reached = overlaps(run(span, table.shape[axis]), table.hyperslabs(axis)) > 0
            yield f"{span[0]}:{span[1]}", reached


def _pieces(hyperslabs: Hyperslab) -> list[Span | None]:
    """The spans between the parts' edges, with None for those left out in the middle."""
    length, period, most = hyperslabs.length, hyperslabs.period, _FIRST + _LAST + 1
    edges = np.unique(np.append(*hyperslabs.span)) if period != UNCUT else np.zeros(0, np.int64)
    if not hyperslabs.is_one_run:
        turns = np.arange(-1, most + 1)
        edges = np.add.outer(edges, np.append(turns, length // period - turns) * period)
    edges = np.unique(np.append(edges, (0, length)).clip(0, length))
    spans = list(itertools.pairwise(edges.tolist()))
    if len(spans) > most:
        return [*spans[:_FIRST], None, *spans[-_LAST:]]
    return [*spans] or [(0, 0)]


def _labelled(holders: np.ndarray | None, names: Sequence[str] | None) -> _Cell:
    if holders is None:
        return _Cell(_GAP)
    ranks = np.unique(holders).tolist()
    shown = [str(r) if names is None else _printable(names[r]) for r in ranks[:3] + ranks[3:][-1:]]
    if len(ranks) > 4:
        return _Cell(f"{shown[0]}..{shown[-1]} ({len(ranks)})", ranks)
    return _Cell(",".join(shown), ranks)


def _printable(name: str) -> str:
    name = repr(name)[1:-1]
    return name if len(name) <= _NAME_LENGTH else f"{name[: _NAME_LENGTH - 5]}~{name[-4:]}"
