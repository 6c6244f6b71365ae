"""The judge's reasoning, on reports that are made up."""

import random

import pytest

from mpiarray._src.comm.guards.ledger import Site
from mpiarray._src.comm.guards.proofs import Cause, find_proof
from mpiarray._src.comm.guards.reports import Position, Report, State, Step, Wait
from mpiarray._src.comm.guards.verdicts import verdict

SITE = Site("sum", (), 0)


def report(rank, calls, wait=None, state=State.RUNNING, digest=0):
    """`calls` has the count for each communicator's key."""
    positions = {
        key: Position(count, {count: Step(digest, SITE, "job.py:1", ())}, ())
        for key, count in calls.items()
    }
    return Report(rank, State.WAITING if wait else state, "", "somewhere", positions, wait, None)


def proof_in(*reports):
    return find_proof({report.rank: report for report in reports})


def test_a_finished_rank_is_proof_only_if_it_has_missed_a_call():
    waiting = report(0, {7: 3}, Wait(7, 3, None))
    assert proof_in(waiting, report(1, {7: 2}, state=State.FINISHED)).cause is Cause.EXIT
    assert proof_in(waiting, report(1, {7: 3}, state=State.FINISHED)) is None
    assert proof_in(waiting, report(1, {8: 0}, state=State.FINISHED)) is None
    assert proof_in(waiting, report(1, {7: 2}, state=State.IDLE)) is None


def test_a_rank_waits_only_for_its_neighbours():
    other = report(1, {7: 2, 8: 1}, Wait(8, 1, None))
    assert proof_in(report(0, {7: 3, 8: 0}, Wait(7, 3, (1,))), other).cause is Cause.CYCLE
    assert proof_in(report(0, {7: 3, 8: 0}, Wait(7, 3, (2,))), other) is None


@pytest.mark.parametrize("seed", range(20))
def test_reports_from_any_moments_of_a_correct_program_prove_nothing(seed):
    rng = random.Random(seed)
    groups = [rng.sample(range(6), rng.randint(2, 6)) for _ in range(5)]
    program = rng.choices(range(5), k=12)
    for _ in range(50):
        reports = []
        for rank in range(6):
            own = [key for key in program if rank in groups[key]]
            begun = own[: rng.randint(0, len(own))]
            calls = {key: begun.count(key) for key, group in enumerate(groups) if rank in group}
            if begun == own and rng.random() < 0.5:
                reports.append(report(rank, calls, state=State.FINISHED))
            else:
                wait = Wait(begun[-1], calls[begun[-1]], None) if begun else None
                reports.append(report(rank, calls, wait))
        assert proof_in(*reports) is None


def test_a_cycle_among_thousands_of_ranks_makes_a_short_message():
    reports = {rank: report(rank, {7: 3, 8: 0}, Wait(7, 3, None)) for rank in range(16_384)}
    assert find_proof(reports) is None
    reports[77] = report(77, {7: 2, 8: 1}, Wait(8, 1, None))._replace(activity="elsewhere")
    text = verdict(find_proof(reports), reports)
    assert "  rank 77: elsewhere\n  ranks 0-76, 78-16383: somewhere\n" in text and len(text) < 300
