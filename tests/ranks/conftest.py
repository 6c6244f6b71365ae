import shutil
import tempfile
from pathlib import Path

import pytest

from mpiarray._src.devices.cuda import Cuda
from mpiarray._src.devices.host import Host
from mpiarray._src.primitives import route
from mpiarray._src.rules import engine, routing

from ..oracle import RANK, WORLD

METHODS = [routing.LOCAL, routing.ROUTED, routing.COMBINED]


@pytest.fixture
def prefer(monkeypatch):
    """Make the rules choose one method wherever it applies, as they would at other sizes."""

    def forget():
        routing.gather_rule.cache_clear()
        routing.scatter_rule.cache_clear()

    def choose(method):
        def price(candidate, usual=engine.price):
            return candidate.method not in ("", method), usual(candidate)

        monkeypatch.setattr(engine, "price", price)
        forget()

    yield choose
    forget()


@pytest.fixture
def short_rounds(monkeypatch):
    """Route three elements at a time, so that small arrays take many rounds."""
    monkeypatch.setattr(route, "MESSAGE_ELEMENTS", 0)
    monkeypatch.setattr(route, "INBOX_ROUNDS", 1)
    for device in (Host, Cuda):
        monkeypatch.setattr(device, "chunk_size", 3)


@pytest.fixture(params=[*METHODS, "rounds"])
def method(request, prefer):
    """Each way of reading and writing through indices."""
    if request.param == "rounds":
        request.getfixturevalue("short_rounds")
    prefer(routing.ROUTED if request.param == "rounds" else request.param)


@pytest.fixture
def folder():
    """One temporary folder for all ranks; with `tmp_path` they would clean up each other's."""
    path = Path(WORLD.bcast(tempfile.mkdtemp() if RANK == 0 else None))
    yield path
    WORLD.Barrier()
    if RANK == 0:
        shutil.rmtree(path)
