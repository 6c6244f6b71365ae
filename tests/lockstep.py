"""A pytest plugin that keeps the ranks in step, so that one's failure fails all and hangs none."""

import faulthandler
import io
import os
import sys
import time

import pytest
from mpi4py import MPI

PATIENCE = 5
"""Seconds that a failed rank waits for the others, which may be waiting for it."""
DEADLOCK = float(os.environ.get("TEST_DEADLOCK_SECONDS", "150"))

COMM = MPI.COMM_WORLD.Dup()
STDERR = pytest.StashKey[int]()


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    config.stash[STDERR] = os.dup(2)
    if COMM.rank:  # rank 0 reports for all
        sys.stdout = io.StringIO()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    faulthandler.dump_traceback_later(DEADLOCK, exit=True, file=item.config.stash[STDERR])
    try:
        return (yield)
    finally:
        faulthandler.cancel_dump_traceback_later()


def pytest_collection_finish(session):
    collected = COMM.allgather(([item.nodeid for item in session.items], session.testsfailed))
    if any(other != collected[0] for other in collected):
        pytest.exit("the ranks collected different tests", returncode=2)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    report = yield
    if COMM.size > 1:
        _wait_for_all(item, report)
        _share_verdict(report)
    return report


def _wait_for_all(item, report):
    arrival = COMM.Ibarrier()
    deadline = time.monotonic() + PATIENCE
    while not report.passed and not arrival.Test():
        if time.monotonic() > deadline:
            message = f"\n{item.nodeid} {report.outcome} on rank {COMM.rank}:\n{report.longrepr}\n"
            os.write(item.config.stash[STDERR], message.encode())
            time.sleep(0.2)
            MPI.COMM_WORLD.Abort(1)
        time.sleep(0.0005)
    arrival.Wait()


def _share_verdict(report):
    failures = COMM.allgather(str(report.longrepr) if report.failed else None)
    if not report.failed and any(failures):
        rank = next(rank for rank, failure in enumerate(failures) if failure)
        report.outcome, report.longrepr = "failed", f"on rank {rank}:\n{failures[rank]}"
