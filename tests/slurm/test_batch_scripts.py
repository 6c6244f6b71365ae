"""The shipped batch scripts on a real Slurm. `make test-slurm` starts one for them."""

import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from mpiarray._src.comm.runtime import library_name

from ..jobs.launch import ROOT, output_of

PATIENCE = 90
# The two nodes talk TCP, on loopback.
TRANSPORTS = {
    "MPICH": {
        "MPI_PLUGIN": "pmi2",
        "MPIR_CVAR_CH4_NETMOD": "ofi",
        "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1",
    },
    "Open": {"MPI_PLUGIN": "pmix", "OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"},
}
ENVIRONMENT = {
    **os.environ,
    **TRANSPORTS[library_name().split()[0]],
    "FI_PROVIDER": "tcp",
    "FI_TCP_IFACE": "lo",
    "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
}
HAS_ONLY_LOOPBACK = [name for _, name in socket.if_nameindex()] == ["lo"]
HEAT = ("--size", 33, "--steps", 40)


def output(*command):
    options = {"cwd": ROOT, "env": ENVIRONMENT, "capture_output": True, "text": True}
    done = subprocess.run([*map(str, command)], timeout=PATIENCE, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


class Job:
    def __init__(self, log, *arguments):
        self.log = log
        self.id = output("sbatch", "--parsable", f"--output={log}", *arguments).strip()

    def __getitem__(self, field):
        return re.search(rf"\b{field}=(\S+)", output("scontrol", "show", "job", self.id))[1]

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (found := condition()):
            assert time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.2)
        return found

    def wait_for(self, pattern):
        """The match of `pattern`, once the job has printed it."""

        def search():
            has_failed = self["JobState"] == "FAILED"
            found = self.log.exists() and re.search(pattern, self.log.read_text(), re.DOTALL)
            assert found or not has_failed, self.log.read_text()
            return found

        return self.wait_until(search)

    def ended(self, state="COMPLETED"):
        self.wait_until(lambda: self["JobState"] not in ("PENDING", "RUNNING", "COMPLETING"))
        assert self["JobState"] == state, self.log.read_text()
        return self.log.read_text()


@pytest.fixture
def submit(tmp_path):
    configuration = os.environ.get("SLURM_CONF")
    if not (configuration and "ClusterName=local\n" in Path(configuration).read_text()):
        pytest.fail("these tests use no Slurm but their own: run `make test-slurm`")
    if ENVIRONMENT["MPI_PLUGIN"] == "pmix" and not HAS_ONLY_LOOPBACK:
        pytest.fail("Open MPI would listen on every interface: see docs/slurm.md")
    jobs = []

    def start(*arguments):
        jobs.append(Job(tmp_path / f"job-{len(jobs)}.log", *arguments))
        return jobs[-1]

    yield start
    output("scancel", "--quiet", *(job.id for job in jobs))


def fields(log):
    return re.findall(r"field (\w+) drawn", log)


def listening_addresses(job):
    """Those of the cluster's daemons, and of everything that the job has started."""
    marks = (os.environ["SLURM_CONF"].encode(), f"SLURM_JOB_ID={job.id}\0".encode())
    addresses = set()
    for line in output("ss", "--no-header", "--listening", "-tunp").splitlines():
        for process in re.findall(r"pid=(\d+)", line):
            traits = [Path("/proc", process, name) for name in ("cmdline", "environ")]
            if marks[0] in traits[0].read_bytes() or marks[1] in traits[1].read_bytes():
                addresses.add(line.split()[4])
    return addresses


def test_the_cpu_script_and_the_sweep_give_the_serial_answer(submit, tmp_path):
    heat = (*HEAT, "--png", tmp_path / "heat.png")
    serial = fields(output_of("examples/heat.py", *heat))
    job = submit("slurm/cpu.sbatch", *heat)
    log = job.ended()
    assert job["NumNodes"] == "2" and "mesh (4,)" in log and fields(log) == serial != []

    log = submit("slurm/scaling.sbatch", *heat).ended()
    assert re.findall(r"mesh \((\d),\)", log) == ["1", "2", "4"] and fields(log) == serial * 3
    rows = re.findall(r"^ +(\d) +(\d)(?: +\d+\.\d\d){3}$", log, re.MULTILINE)
    assert rows == [("1", "1"), ("2", "1"), ("4", "2")]


def test_a_long_run_saves_when_warned_requeues_and_ends_as_if_uninterrupted(submit, tmp_path):
    def arguments(folder, steps):
        return "--folder", tmp_path / folder, "--size", 48, "--steps", steps, "--every", 10**9

    job = submit("slurm/long_run.sbatch", *arguments("parts", 10**9))
    job.wait_for("starting from step 0 on 4 ranks")
    addresses = listening_addresses(job)
    assert len(addresses) > 3
    assert HAS_ONLY_LOOPBACK or all(a.startswith("127.") for a in addresses), addresses

    # Slurm itself now sends the warning, at its next look at the time limits: within 30 seconds.
    output("scontrol", "update", f"JobId={job.id}", "TimeLimit=4")
    first = int(job.wait_for(r"stopped at step (\d+)")[1])
    job.wait_until(lambda: job["JobState"] == "PENDING")
    output("scontrol", "update", f"JobId={job.id}", "TimeLimit=60")
    job.wait_for(f"starting from step {first} on 4 ranks")
    assert job["Restarts"] == "1"

    output("scancel", "--signal=USR1", job.id)
    second = int(job.wait_for(r"stopped at.*stopped at step (\d+)")[1])
    job.wait_until(lambda: job["JobState"] == "PENDING")
    output("scancel", job.id)
    assert 0 < first < second

    fewer = ("--nodes=1", "--ntasks-per-node=3")
    last = submit(*fewer, "slurm/long_run.sbatch", *arguments("parts", second + 20))
    log, whole = last.ended(), output_of("examples/long_run.py", *arguments("whole", second + 20))
    assert f"starting from step {second} on 3 ranks" in log and last["Restarts"] == "0"
    assert whole.splitlines()[-1] in log.splitlines()
    ends = [max(tmp_path.glob(f"{name}/*/0-u.npy")).read_bytes() for name in ("parts", "whole")]
    assert ends[0] == ends[1]


def test_a_long_run_that_fails_is_not_requeued(submit):
    job = submit("slurm/long_run.sbatch", "--size", 0)
    assert "must be at least 1" in job.ended("FAILED")
    assert (job["Restarts"], job["ExitCode"]) == ("0", "2:0")
