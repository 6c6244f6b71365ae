import re

import pytest

from .launch import ROOT, SIMULATED, run


def taylor_green(png, ranks, *arguments, env=None):
    path = {"PYTHONPATH": f"{ROOT}:{SIMULATED['PYTHONPATH']}"}
    small = ["--size", "12", "--steps", "10", "--png", png]
    return run("examples/taylor_green.py", *small, *arguments, ranks=ranks, env=path | (env or {}))


def test_the_vortex_passes_its_checks_and_decays_alike_on_pencils_and_slabs(tmp_path):
    png = tmp_path / "decay.png"
    pencils = taylor_green(png, 4)
    slabs = taylor_green(png, 2, "--mesh", "2", env={"MPIARRAY_DEVICE": "cuda"})
    assert pencils.returncode == slabs.returncode == 0, pencils.stderr + slabs.stderr
    assert "mesh (2, 2)" in pencils.stdout
    first, second = (float(re.search(r" to (\S+)", job.stdout)[1]) for job in (pencils, slabs))
    assert first == pytest.approx(second, abs=2e-12)
    assert png.read_bytes().startswith(b"\x89PNG")


def test_too_long_a_time_step_fails_the_checks(tmp_path):
    job = taylor_green(tmp_path / "decay.png", 1, "--dt", "1.5", "--steps", "4")
    assert job.returncode != 0
    assert "failed: energy budget" in job.stderr
