"""Reshaping, and the repetitions that are reshaped broadcast views."""

from collections.abc import Callable

from ..array.distarray import DistArray
from ..array.share import TiledShare
from ..dispatch.arguments import is_stretched
from ..dispatch.mirrors import as_mirror, is_following
from ..dispatch.operands import reduce_partials, signature_of, tiled
from ..dispatch.operation import operation
from ..dispatch.placing import is_automatic_call
from ..dispatch.results import destination, tiled_target
from ..layout.caching import cached
from ..layout.extent import Extent
from ..layout.layout import Layout
from ..layout.region import Shape
from ..layout.split import Split
from ..layout.strides import Strides, inverse, memory_order, reshaped_strides
from ..layout.tiling import Tiling
from ..primitives.redistribute import aligned, write_partial
from ..primitives.reshape import reshape_into
from ..rules.default import default_tiling
from ..rules.joining import repetition_rule, without_owners
from ..rules.reshaping import copy_tiling, matching_groups, merged_evenly, view_tiling
from .views import index


def view_or_mirror(a: DistArray, shape: Shape, copy: bool | None) -> DistArray:
    """`a` in C order and another shape. Where NumPy gives a view and we cannot, it is a mirror."""
    if shape == a.shape:
        return a[...]
    if not a.size:  # a copy is as good as a view
        return reshaped_copy(a, shape, None)
    extent = a._extent()
    strides = _reshaped_strides(a.shape, extent.strides, shape)
    view = None if strides is None and is_following(a) else reshaped_view(a, shape)
    if view is not None:
        return view
    if copy is False and (strides is None or not is_automatic_call()):
        raise ValueError(f"reshaping {a!r} to {shape} needs a copy, but copy=False")
    result = reshaped_copy(a, shape, None)
    if strides is None:
        return result
    return _in_numpys_order(result, a, Extent(extent.offset, shape, strides, extent.itemsize))


def _in_numpys_order(copy: DistArray, a: DistArray, extent: Extent) -> DistArray:
    """A mirror. An automatic one has the order in memory of NumPy's view, for ``order="K"``."""
    order = memory_order(extent.shape, extent.strides)
    if order is None or not is_automatic_call():
        return as_mirror(copy, a, extent)
    copy, strides = copy.transpose(order).copy(), tuple(extent.strides[axis] for axis in order)
    mirror = as_mirror(copy, a, extent._replace(shape=copy.shape, strides=strides))
    return mirror.transpose(inverse(order))


@cached
def _reshaped_strides(old: Shape, strides: Strides, new: Shape) -> Strides | None:
    """None if NumPy would copy."""
    long = tuple(stride for stride, length in zip(strides, old, strict=True) if length != 1)
    found = reshaped_strides(long, *matching_groups(_without_units(old), _without_units(new)))
    steps = iter(found or ())
    return None if found is None else tuple(0 if length == 1 else next(steps) for length in new)


def reshaped_view(a: DistArray, shape: Shape) -> DistArray | None:
    """None if elements would have to move."""
    core = index(a, (*(0 if length == 1 else slice(None) for length in a.shape), ...))
    lengths = _without_units(shape)
    if core.shape != lengths:
        held, strides = core._share.tiling, _reshaped_strides(core.shape, core.strides, lengths)
        groups = matching_groups(core.shape, lengths)
        tiling = view_tiling(held, *groups) if isinstance(held, Tiling) else None
        if tiling is None or strides is None:
            return None
        core = _reshaped_view(core, tiling, strides)
    return index(core, (*(None if length == 1 else slice(None) for length in shape), ...))


@operation("reshape", reads=slice(0))
def _reshaped_view(a: DistArray, tiling: Tiling, strides: Strides) -> DistArray:
    return a._view(
        a._share.mapped(tiling, lambda block: block.reshape(tiling.local_shape)), strides
    )


def _without_units(shape: Shape) -> Shape:
    return tuple(length for length in shape if length != 1)


def _squeezed(share: TiledShare) -> TiledShare:
    return share.indexed(tuple(0 if len(whole) == 1 else whole for whole in share.tiling.ranges))


@operation("reshape")
def reshaped_copy(a: DistArray, shape: Shape, layout: Layout | None) -> DistArray:
    device = a._share.device
    if not a.size:
        return destination(default_tiling(a.mesh, shape), a.dtype, device, None, layout).result
    source = _squeezed(tiled((a.copy() if is_stretched(a) else a)._share))
    old, new = matching_groups(source.tiling.shape, _without_units(shape))
    core = copy_tiling(source.tiling, old, new)
    splits = iter(core.splits)
    natural = core.with_splits(
        [Split.whole(1) if length == 1 else next(splits) for length in shape]
    )

    def fill(terms: TiledShare, target: TiledShare) -> None:
        reshape_into(terms, old, _squeezed(target), new)

    return _filled_from(source, natural, layout, fill)


def _filled_from(
    source: TiledShare,
    natural: Tiling,
    layout: Layout | None,
    fill: Callable[[TiledShare, TiledShare], None],
) -> DistArray:
    """A fresh array that `fill` makes of `source` by moving elements, and so term by term."""
    share = destination(natural, source.dtype, source.device, None, layout).share
    with tiled_target(share, keeps_values=False) as target:
        if target.tiling is natural:
            fill(source.as_replicas(), target.as_replicas())
        elif target.tiling.partial_op:
            write_partial(target, lambda first: fill(reduce_partials(source), first))
        else:
            fill(reduce_partials(source), target)
    return DistArray(share)


@operation("repeat")
def repeated(a: DistArray, reps: Shape, layout: Layout | None, interleaved: bool) -> DistArray:
    """Merge into each axis a broadcast one, which comes first unless the copies are interleaved."""
    step = -1 if interleaved else 1
    old = tuple((n,) if r == 1 else (r, n)[::step] for n, r in zip(a.shape, reps, strict=True))
    key = [entry for group in old for entry in (None, slice(None))[-len(group) :][::step]]

    def stretched(share: TiledShare) -> TiledShare:
        return tiled(DistArray(share)[(*key, ...)]._share).broadcast_to(sum(old, ()))

    def fill(source: TiledShare, target: TiledShare) -> None:
        if target.tiling.size:
            choice = repetition_rule(signature_of([source])[0], reps, interleaved, target.tiling)
            source = stretched(aligned(source, choice.operands[0]))
            new = tuple((length,) for length in target.tiling.shape)
            reshape_into(source, old, target, new, stretched=True)

    source = tiled(a._share)
    natural = without_owners(merged_evenly(stretched(source).tiling, old))
    return _filled_from(source, natural, layout, fill)
