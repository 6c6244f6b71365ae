"""Messages that take many batches through pinned memory."""

import os

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray._src.comm import staging
from tests.matrix import ALL, layout, sample, spread
from tests.oracle import SIZE, check

IS_STAGED = os.environ.get("MPIARRAY_CUDA_AWARE") != "1" and SIZE > 1
pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not IS_STAGED, reason="nothing is staged")]


@pytest.fixture(autouse=True)
def small_slots(monkeypatch):
    monkeypatch.setattr(staging, "SLOT_BYTES", 64)


@pytest.mark.parametrize("kind", ALL)
def test_each_routine(kind):
    a = sample((13, 22))
    x = spread(a, kind)
    check(x.redistribute(layout("columns", a.shape)), a)
    check(x[1:] - x[:-1], a[1:] - a[:-1])
    check(x[-1].redistribute(layout("replicated", (22,))), a[-1])
    check(x.sum(axis=0), a.sum(axis=0), rounding=True)
    np.testing.assert_array_equal(x.to_numpy(), a)


def test_the_next_batch_is_copied_while_one_travels(monkeypatch):
    sent, is_in_flight = [], []
    download, run_together = staging._Slot.download, staging._run_together

    def noting_sends(sending):
        for requests in sending:
            sent.append(requests)
            yield requests

    def noting_download(slot, flat, parts):
        is_in_flight.append(len(sent))
        download(slot, flat, parts)

    monkeypatch.setattr(staging._Slot, "download", noting_download)
    monkeypatch.setattr(staging, "_run_together", lambda r, s: run_together(r, noting_sends(s)))
    x = mpa.ones((8 * SIZE, 8 * SIZE))
    x.redistribute(layout("columns", x.shape))
    # The sends of batch k are the entry k + 1 of `sent`, and are awaited only once they are there.
    assert is_in_flight == list(range(8 * (SIZE - 1))) and all(sent[1:]) and not sent[0]
