"""The workloads in mpi4py-fft. Plans and buffers are made beforehand, as its users do."""

from contextlib import nullcontext
from typing import Any

import numpy as np
from by_hand import COMM
from measuring import Call
from mpi4py_fft import PFFT
from mpi4py_fft.pencil import Pencil, Subcomm

from . import inputs

session = nullcontext


def whole(result: Any) -> Any:
    """Both results are split on their last axis."""
    return np.concatenate(COMM.allgather(np.asarray(result)), axis=-1)


def rows_to_columns(n: int) -> Call:
    source = Pencil(Subcomm(COMM, [0, 1]), (n, n), axis=1)
    target = source.pencil(0)
    transfer = source.transfer(target, float)
    block, columns = inputs.rows((n, n)), np.empty(target.subshape)

    def step() -> Any:
        transfer.forward(block, columns)
        return columns

    return step


def real_transform(n: int) -> Call:
    plan = PFFT(COMM, (n, n, n), dtype=float, grid=(-1,), collapse=True)
    plan.forward.input_array[...] = inputs.rows((n, n, n))
    return lambda: plan.forward(normalize=False)
