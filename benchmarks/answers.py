"""Compare an answer with the hand-written version's."""

from typing import Any

import numpy as np
from by_hand import COMM, Device
from mpi4py import MPI
from workloads import ROWS, Rivals

import mpiarray as mpa

TOLERANCE = 1e-13
"""Relative to the largest element: enough for another order of summation."""


def is_close(found: Any, expected: Any) -> bool:
    """On every rank. It goes piece by piece, because the largest answers fill the machine."""
    same = np.shape(found) == np.shape(expected)
    if same and np.size(expected):
        pieces = [np.array_split(np.atleast_1d(array), 16) for array in (found, expected)]
        error = np.max([np.abs(a - b).max(initial=0) for a, b in zip(*pieces, strict=True)])
        same = error <= TOLERANCE * max(np.abs(piece).max(initial=0) for piece in pieces[1])
    return COMM.allreduce(bool(same), MPI.LAND)


def rivals_agree(device: Device, rivals: Rivals) -> bool:
    ours, by_hand = rivals.ours(), rivals.by_hand()
    if isinstance(ours, mpa.DistArray):
        if ours.ndim == 1:  # a sort by hand leaves other block sizes
            by_hand = mpa.from_local(by_hand, ROWS).redistribute(ours.layout).local
        block = ours._share.block  # after `.local`, no result of the array would be deferred
        ours, by_hand = device.to_host(block), device.to_host(by_hand)
    return is_close(ours, by_hand)


def joins_to(whole: Any, block: Any) -> bool:
    """Whether the ranks' blocks, joined along the axis on which they are short, are `whole`."""
    if np.ndim(block) and np.ndim(block) == np.ndim(whole):
        axis = np.argmax(np.not_equal(block.shape, whole.shape))
        block = np.concatenate(COMM.allgather(block), axis)
    return is_close(whole, block)
