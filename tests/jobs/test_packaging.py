import shutil
import subprocess
import zipfile

import pytest

from .launch import ROOT, output_of

USE = """
import sys, mpiarray as mpa
assert mpa.__file__.startswith(sys.argv[1])
assert mpa.linalg.norm(mpa.ones(9)) == 3
"""


@pytest.fixture
def source(tmp_path):
    """What a package is built from, away from the checkout's leftovers."""
    copy = tmp_path / "source"
    shutil.copytree(
        ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build")
    )
    return copy


def install_and_use(requirement, site):
    output_of("-m", "pip", "install", "--no-deps", "--target", site, requirement)
    assert (site / "mpiarray" / "py.typed").exists()
    output_of("-c", USE, site, ranks=2, cwd=site)


def test_a_wheel_runs_outside_the_checkout(source, tmp_path):
    output_of("-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
    (wheel,) = tmp_path.glob("mpi_distarray-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        folders = {name.split("/")[0] for name in archive.namelist()}
    assert {name for name in folders if not name.endswith(".dist-info")} == {"mpiarray"}
    install_and_use(wheel, tmp_path / "site")


def test_a_git_url_runs_outside_the_checkout(source, tmp_path):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-C", source]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "source", "--no-gpg-sign"]):
        subprocess.run([*git, *command], check=True)
    install_and_use(f"git+{source.as_uri()}", tmp_path / "site")
