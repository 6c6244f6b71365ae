"""The steps that turn the ranks' terms of reductions into their results."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ....array.share import TiledShare
from ....comm.predicting import predict
from ....devices import HOST, Device
from ....dispatch.results import finish_result
from ....primitives.combine import sum_in_place, sum_number
from ..frames import Frame
from ..statements import Combine


def is_plain_sum(combine: Combine) -> bool:
    """Whether it is one real number, to which every rank of the mesh has a term."""
    terms = combine.terms.tiling
    is_total = not terms.ndim and len(terms.partial_axes) == terms.grid.ndim
    return is_total and terms.partial_op == "sum" and combine.terms.dtype.kind == "f"


def combining(combines: Sequence[Combine], device: Device) -> Callable[[Frame], None]:
    """For plain sums on one mesh, or for one reduction of another kind. Collective."""
    if is_plain_sum(combines[0]):
        return functools.partial(_sum, combines, device)
    return functools.partial(_combine, combines[0], device)


def _sum(combines: Sequence[Combine], device: Device, frame: Frame) -> None:
    """As doubles on the host, which ride in the guard's handshake."""
    first, values = combines[0].terms, frame.values
    tiling, is_divided = first.tiling, first.tiling.grid.size > 1
    if frame.is_dry:
        if is_divided:
            predict(device, tiling.grid, "Allreduce", 8 * len(combines))
        return
    totals: Any = [float(device.to_host(values[terms.number])) for terms, _ in combines]
    if is_divided and len(totals) == 1:
        totals = [sum_number(totals[0], tiling, hash((frame.subject, tiling.digest)))]
    elif is_divided:
        sum_in_place(totals := np.array(totals), tiling, HOST)
    for (_, result), total in zip(combines, totals, strict=True):
        values[result.number] = result.dtype.type(total)


def _combine(combine: Combine, device: Device, frame: Frame) -> None:
    terms, result = combine
    share = TiledShare(frame.values[terms.number], terms.tiling, device)
    frame.keep(result, finish_result(share, result.dtype))
