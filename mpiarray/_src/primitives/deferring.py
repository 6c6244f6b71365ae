"""Exchanges whose pieces are parts of expressions, and end up as parts of expressions.

They make the MPI calls of `blockwise`, `transfer` and `join`. Only what is sent is computed.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..array.deferred import Held, evaluating
from ..compiler.evaluation import evaluate, store
from ..compiler.expressions import Expression, Join, Load, View, cast, part_of
from ..compiler.indices import box_of, of_parts
from ..compiler.program import Errors
from ..devices import Block, Device
from ..devices.base import DType
from ..layout.plans.transfer import Plan, plan_transfer
from ..layout.region import Key, Region, intersection, relative_to, shape_of
from ..layout.tiling import Tiling
from ..rules.elementwise import operand_tiling
from .blockwise import cutting_for
from .exchange import Exchange

Part = tuple[Region, Expression]


class Operand(NamedTuple):
    """This rank's block of an array."""

    value: Expression
    tiling: Tiling


class _Source:
    """Stands for a block in an exchange."""

    def __init__(self, value: Expression, device: Device) -> None:
        self._value, self._device, self.dtype = value, device, value.dtype
        self.sent: list[Part] = []

    def __getitem__(self, key: Key) -> Block:
        value = self._value
        if type(value) is Held and value.is_stored:
            return value.arguments[0].source[key]  # type: ignore[attr-defined]
        with evaluating():
            block = evaluate(_viewed(value, key), self._device)
        self.sent.append((_box(key), Held(Load(block))))
        return block


def _box(key: Key) -> Region:
    return tuple((cut.start, cut.stop) for cut in key if type(cut) is slice)


def _viewed(value: Expression, key: Key) -> Expression:
    cuts = (cut for cut in key if type(cut) is slice)
    parts = [range(n)[cut] for n, cut in zip(value.shape, cuts, strict=True)]
    return View(value, of_parts(parts), tuple(map(len, parts)))


def _received(
    plan: Plan, sources: Sequence[Any], dtype: DType | None, device: Device
) -> list[tuple[Any, Expression]]:
    """Each piece of `plan.receives`, and its values. Collective."""
    exchange = Exchange(plan._replace(sends=plan.sends.buffered), sources, None, dtype, device)
    exchange.start()
    pairs = zip(plan.receives.slots, exchange.finish(), strict=True)
    return [(piece, Held(Load(block))) for (piece, _), block in pairs]


def _joined(parts: Sequence[Part], region: Region) -> Expression:
    return parts[0][1] if len(parts) == 1 else Join(parts, shape_of(region))


def aligned_values(operands: Sequence[Any], result: Tiling, device: Device) -> list[Any]:
    """For each `Operand`, which is at most shifted, what broadcasts to this rank's result.

    Other operands are passed on as they are. Collective.
    """
    held = [(x.tiling, x.value.dtype.itemsize) if type(x) is Operand else None for x in operands]
    values = [x.value if type(x) is Operand else x for x in operands]
    if (cutting := cutting_for(result, *held)) is None:
        return values
    sources = [_Source(x.value, device) if type(x) is Operand else None for x in operands]
    received = _received(cutting.plan, sources, None, device)
    for number, operand in enumerate(operands):
        if type(operand) is Operand:
            own, wanted = operand.tiling.region, operand_tiling(result, operand.tiling.shape).region
            assert wanted is not None
            parts = [(relative_to(p.region, wanted), v) for p, v in received if p.block == number]
            if own is not None and (kept := intersection(own, wanted)) is not None:
                part = part_of(operand.value, relative_to(kept, own))
                parts.insert(0, (relative_to(kept, wanted), part))
            values[number] = _joined(parts, wanted)
    return values


def joined_values(
    plan: Plan, value: Expression, keys: Sequence[Key], result: Tiling, device: Device
) -> Expression:
    """`join_as_planned` of the views ``value[key]``. Collective."""
    views = [_viewed(value, key) for key in keys]
    sources = [_Source(view, device) for view in views]
    if type(value) is Held and value.is_stored:
        sources = [_Source(value, device)[key] for key in keys]
    received = _received(plan, sources, value.dtype, device)
    kept = [(_box(wanted.key), _viewed(views[held.block], held.key)) for held, wanted in plan.kept]
    parts = kept + [(_box(piece.key), values) for piece, values in received]
    return _joined(parts, box_of(result.local_shape))


def transfer_values(
    source: Operand, target: Block, tiling: Tiling, device: Device, errors: Errors
) -> tuple[list[tuple[Region, Region]], list[Part]]:
    """`transfer` to a block whose tiling is at most shifted. Collective.

    Returns each box of the source that has stayed, with its place in `target`; and the other parts.
    """
    value, sent = source.value, _Source(source.value, device)
    kept = [(box_of(value.shape),) * 2]
    if source.tiling is not tiling:
        plan = plan_transfer(source.tiling, tiling, value.dtype.itemsize, tiling.grid._rank)
        kept = [(_box(held.key), _box(wanted.key)) for held, wanted in plan.kept]
        parts = [(wanted, part_of(value, held)) for held, wanted in kept]
        parts += [(_box(p.key), v) for p, v in _received(plan, [sent], value.dtype, device)]
        value = _joined(parts, box_of(target.shape)) if parts else value
    if target.size:
        with evaluating():
            store(target, cast(value, target.dtype, errors), device)
    return kept, sent.sent
