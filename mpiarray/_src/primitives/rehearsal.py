"""What a transfer would cost, for arrays without values."""

import numpy as np

from ..comm.predicting import predict
from ..devices import Device
from ..diagnostics.recording import Load
from ..layout.grid import position_of
from ..layout.plans.forecast import flow_between, sizes_by_rank
from ..layout.plans.packing import bytes_sent
from ..layout.plans.traffic import Routine
from ..layout.plans.transfer import Plan


def rehearse(plan: Plan, device: Device) -> None:
    if plan.routine is not Routine.LOCAL:
        own = position_of(plan.grid, plan.grid._coords, plan.mesh_axes)
        nbytes = bytes_sent(plan.sends.packed, plan.receives.packed, own)
        predict(device, plan.grid, plan.routine.value, nbytes, lambda: _load(plan))


def _load(plan: Plan) -> Load:
    """The bytes are exact. The other ranks are taken to need buffers where this one does."""
    flows = [np.array(flow_between(a, b, plan.grid)) * size for a, b, size in plan.ends]
    sent, received = np.sum(flows, axis=0)
    buffers = received * (plan.receives.in_place is None)
    if plan.sends.in_place is None and plan.routine not in (Routine.BCAST, Routine.ALLGATHERV):
        held = sum(sizes_by_rank(source, plan.grid) * size for source, _, size in plan.ends)
        buffers = buffers + np.minimum(sent, held)  # peers that get the same data share one copy
    return Load(sent, buffers)
