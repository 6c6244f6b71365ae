"""Saves that are killed, and files in a dry run."""

import os

import numpy as np
import pytest

from .launch import output_of, run

KILLED = """
import os, signal, sys
import mpiarray as mpa
from mpiarray._src.io import streaming

path, dataset = sys.argv[1], sys.argv[2] or None
mpa.save(path, mpa.arange(5), dataset=dataset)
usual = streaming._on_host

def dying(block, share):
    if mpa.Mesh().rank == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    return usual(block, share)

streaming._on_host = dying
mpa.save(path, mpa.ones(2**16), dataset=dataset)
"""


@pytest.mark.parametrize(("name", "dataset"), [("a.npy", ""), ("a.h5", "u"), ("a.zarr", "g/u")])
def test_a_killed_save_leaves_the_old_array(tmp_path, name, dataset):
    assert run("-c", KILLED, tmp_path / name, dataset, ranks=2).returncode
    assert any(entry.suffix == ".tmp" for entry in tmp_path.iterdir()), "it was not under way"
    script = "import sys, mpiarray as mpa; print(mpa.load(sys.argv[1]).to_numpy())"
    assert output_of("-c", script, tmp_path / name) == "[0 1 2 3 4]\n"


PLANNED = """
import mpiarray as mpa

x = mpa.load("in.npy")
mpa.save("out.h5", mpa.tile(x, (1000, 1000)))
mpa.save("small", [1, 2])
assert mpa.load("out.h5").shape == (8000, 100000)
"""


def test_a_plan_reads_headers_and_writes_nothing(tmp_path):
    np.save(tmp_path / "in.npy", np.ones((8, 100)))
    (tmp_path / "job.py").write_text(PLANNED)
    report = output_of("-m", "mpiarray", "plan", "--ranks", 64, "job.py", cwd=tmp_path)
    assert "save" in report and "Alltoallv" in report
    assert sorted(os.listdir(tmp_path)) == ["in.npy", "job.py"]
