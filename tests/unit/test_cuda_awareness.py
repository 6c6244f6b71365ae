from types import SimpleNamespace

import pytest

from mpiarray._src.comm.cuda_awareness import Verdict, agreed, decide, local_verdict

MPICH, OPEN_MPI_4, OPEN_MPI_5 = ("MPICH", (3, 4)), ("Open MPI", (4, 1, 4)), ("Open MPI", (5, 0, 1))


def must_not_be_called():
    raise AssertionError("this call can abort")


def mpich(answer, status=0):
    def query(kind, flag):
        flag.contents.value = answer
        return status

    return SimpleNamespace(MPIX_GPU_query_support=query, MPIX_Query_cuda_support=must_not_be_called)


def open_mpi(answer):
    return SimpleNamespace(MPIX_Query_cuda_support=lambda: answer)


@pytest.mark.parametrize(
    ("environment", "version", "vendor", "library", "aware", "reason"),
    [
        ({}, "", MPICH, mpich(1), True, "MPIX_GPU_query_support says yes"),
        ({}, "", MPICH, mpich(0), False, "says no"),
        ({}, "", MPICH, mpich(1, status=5), False, "says no"),
        ({}, "", OPEN_MPI_5, open_mpi(1), True, "MPIX_Query_cuda_support says yes"),
        ({}, "", OPEN_MPI_5, open_mpi(0), False, "says no"),
        ({}, "", OPEN_MPI_4, open_mpi(1), False, "only how it was built"),
        ({}, "", MPICH, SimpleNamespace(), False, "no way to ask"),
        ({}, "CRAY MPICH 8", MPICH, mpich(1), False, "MPICH_GPU_SUPPORT_ENABLED is not 1"),
        ({"MPICH_GPU_SUPPORT_ENABLED": "1"}, "CRAY MPICH 8", MPICH, mpich(0), True, "ENABLED=1"),
        ({"MPICH_GPU_SUPPORT_ENABLED": "1"}, "", MPICH, mpich(0), False, "says no"),
        ({"MV2_USE_CUDA": "1"}, "MVAPICH2", MPICH, None, True, "MV2_USE_CUDA=1"),
        ({"MVP_ENABLE_GPU": "1"}, "MVAPICH 4", MPICH, None, True, "MVP_ENABLE_GPU=1"),
        ({"MPIARRAY_CUDA_AWARE": "1"}, "", OPEN_MPI_4, open_mpi(0), True, "MPIARRAY_CUDA_AWARE=1"),
        ({"MPIARRAY_CUDA_AWARE": "0"}, "", MPICH, mpich(1), False, "MPIARRAY_CUDA_AWARE=0"),
        ({"CUPY_ENABLE_UMP": "1"}, "", MPICH, mpich(1), False, "CUPY_ENABLE_UMP"),
    ],
)
def test_detection(environment, version, vendor, library, aware, reason):
    verdict = decide(environment, version, vendor, library)
    assert verdict.aware == aware
    assert reason in verdict.reason


def test_a_bad_override():
    with pytest.raises(ValueError, match="must be 0 or 1, not 'yes'"):
        decide({"MPIARRAY_CUDA_AWARE": "yes"}, "", MPICH, None)


def test_one_no_decides():
    yes, no = Verdict(True, "because"), Verdict(False, "why not")
    assert agreed([yes, yes]) == yes
    assert agreed([yes, no, yes]) == (False, "on rank 1, why not")


def test_the_wheels_answer_no(monkeypatch):
    monkeypatch.delenv("MPIARRAY_CUDA_AWARE", raising=False)
    aware, reason = local_verdict()
    assert (aware, reason.startswith("MPIX_")) == (False, True)
