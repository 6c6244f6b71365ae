"""Writing through index arrays."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..array.share import Share, TiledShare
from ..devices import Block, Device
from ..devices.base import Indices
from ..devices.monoids import OPS, UFUNCS, can_merge, commutes
from ..layout.split import Split
from ..layout.tiling import Tiling, without_partials
from ..rules.engine import Candidate
from ..rules.routing import COMBINED, ROUTED, Lookup, index_tiling, is_uniform, scatter_rule
from .blockwise import blockwise
from .lookup import as_rows, expanded, router_for
from .redistribute import aligned, copy_into
from .reshape import merged_first
from .route import Delivery, Router


def scatter_rows(
    lookup: Lookup,
    table: TiledShare,
    indices: Sequence[TiledShare],
    values: TiledShare | None,
    ufunc: np.ufunc | None,
) -> None:
    """``ufunc.at(table, indices, values)`` or, without a ufunc, assignment."""
    # Early writes must not change what is read later.
    indices = [index.apart_from(table) for index in indices]
    update = _Update(lookup, indices, values and values.apart_from(table), ufunc)
    given = None if values is None else (values.tiling, values.dtype.itemsize)
    choice = scatter_rule(lookup, given, update.combiner(table))
    if choice.operands[0] is table.tiling:  # if that is Partial, each rank adds to its own term
        update.write(table, choice)
        return
    is_combined = choice.method == COMBINED
    target = aligned(table, without_partials(table.tiling) if is_combined else choice.operands[0])
    if is_combined:
        assert ufunc is not None
        terms = Share.empty(choice.operands[0], table.dtype, device := table.device)
        terms.fill_with_identity()
        update.write(terms, choice)
        blockwise(lambda b, out: device.apply(ufunc, b, out, {}), [target, terms], [target])
    else:
        update.write(target, choice)
    if target is not table:
        copy_into(target, table)


class _Update(NamedTuple):
    lookup: Lookup
    indices: Sequence[TiledShare]
    values: TiledShare | None
    ufunc: np.ufunc | None

    def combiner(self, table: TiledShare) -> str | None:
        """The operation by which the values can be combined before they meet the table."""
        if self.values is None or self.ufunc is None or self.ufunc not in UFUNCS.values():
            return None
        return OPS[self.ufunc] if can_merge(self.ufunc, self.values.dtype, table.dtype) else None

    def write(self, target: TiledShare, choice: Candidate) -> None:
        update, tiling = self, choice.result
        is_routed = choice.method == ROUTED and target.tiling.grid.size > 1
        if is_routed and self._needs_order(target) and len(self.lookup.listed) > 1:
            update, tiling = self._in_one_axis(tiling, target)
        router = router_for(update.lookup, target, tiling, update.indices)
        if not (is_routed and router.group.size > 1):
            update._write_own(router)
        elif update.values is None or is_uniform(update.lookup, update.values.tiling):
            update._write_uniform(router)
        else:
            update._write_routed(router)

    def _needs_order(self, target: TiledShare) -> bool:
        if self.values is None or is_uniform(self.lookup, self.values.tiling):
            return False
        return self.ufunc is None or not commutes(self.ufunc, self.values.dtype, target.dtype)

    def _in_one_axis(self, entries: Tiling, target: TiledShare) -> "tuple[_Update, Tiling]":
        """The ranks' entries come one after the other only along a single axis."""
        assert self.values is not None
        listed, count = index_tiling(entries, self.lookup), len(self.lookup.shape)
        indices = [merged_first(expanded(i, listed, target.device), count) for i in self.indices]
        values = merged_first(expanded(self.values, entries, target.device), count)
        lookup = self.lookup._replace(shape=indices[0].tiling.shape)
        return _Update(lookup, indices, values, self.ufunc), values.tiling

    def _rows(self, entries: Tiling, device: Device) -> Block:
        """A row of values for each of this rank's `entries`; None for a unary ufunc."""
        values = self.values and expanded(self.values, entries, device)
        return values and as_rows(values, len(self.lookup.shape))

    def _write_own(self, router: Router) -> None:
        """Each rank has all entries that can concern it, and perhaps others."""
        table, rows = router.table, self._rows(router.entries, router.device)
        for part, places in router.in_own_block():
            own = _inside(table, places)
            mine = tuple(place[own] for place in places)
            self._apply(table, mine, None if rows is None else rows[part][own])

    def _write_routed(self, router: Router) -> None:
        rows, latest = self._rows(router.entries, router.device), None
        in_turn = self.ufunc is not None and self._needs_order(router.table)
        for delivery in router.deliveries(rows.itemsize, in_turn):
            places, arrived = delivery.places, router.to_owners(delivery, rows[delivery.entries])
            if self.ufunc is None and not router.is_one_delivery:
                latest = latest or _LatestWriters(router)
                places, arrived = latest.filter(delivery, arrived)
            self._apply(router.table, places, arrived)

    def _write_uniform(self, router: Router) -> None:
        """The owners have the one row of values already, so only the indices travel."""
        entries, device, count = router.entries, router.device, len(self.lookup.shape)
        one = entries.with_splits([Split.whole(1)] * count + [*entries.splits[count:]])
        row = self._rows(one, device)
        for delivery in router.deliveries(0):
            shape = (delivery.places[0].size, *router.row_shape)
            rows = None if row is None else device.xp.broadcast_to(row, shape)
            self._apply(router.table, delivery.places, rows)

    def _apply(self, table: TiledShare, places: Indices, rows: Block | None) -> None:
        if self.ufunc is None:
            table.device.put(table.block, places, rows)
        else:
            repeatable = bool(table.tiling.replica_axes)
            table.device.apply_at(self.ufunc, table.block, places, rows, repeatable)


class _LatestWriters:
    """Keeps the last duplicate the winner, although an earlier one may arrive in a later round."""

    def __init__(self, router: Router) -> None:
        self.device, self.senders = router.device, router.group.senders
        dtype = np.min_scalar_type(len(self.senders))
        self.turns = self.device.zeros(router.table.block.shape[: len(router.indices)], dtype)

    def filter(self, delivery: Delivery, rows: Block) -> tuple[Indices, Block]:
        xp, counts = self.device.xp, delivery.incoming[self.senders, 2].tolist()
        ends = self.device.from_host(np.cumsum(counts))
        turns = xp.searchsorted(ends, xp.arange(sum(counts)), side="right").astype(self.turns.dtype)
        wins = xp.flatnonzero(self.turns[delivery.places] <= turns)
        places = tuple(place[wins] for place in delivery.places)
        self.device.put(self.turns, places, turns[wins])
        return places, rows[wins]


def _inside(table: TiledShare, places: Indices) -> Any:
    """Which of `places` are in this rank's block, as a key."""
    inside = None
    for place, held, length in zip(places, table.block.shape, table.tiling.shape, strict=False):
        if held != length:
            here = (place >= 0) & (place < held)
            inside = here if inside is None else inside & here
    return ... if inside is None else table.device.xp.flatnonzero(inside)
