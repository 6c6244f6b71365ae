import math
import re

import pytest

from .launch import ROOT, SIMULATED, output_of, run


def heat(png, ranks, *arguments):
    job = run("examples/heat.py", "--png", png, *arguments, ranks=ranks)
    assert job.returncode == 0, job.stderr
    error, field = re.search(r"solution: (\S+)\nfield (\w+)", job.stdout).groups()
    return float(error), field, job.stderr


def test_heat_is_the_same_on_every_mesh_and_converges(tmp_path):
    png, small = tmp_path / "heat.png", ["--size", "33", "--steps", "40"]
    results = [heat(png, ranks, *small) for ranks in (1, 2, 3, 4)]
    results.append(heat(png, 4, *small, "--mesh", "2x2"))
    assert len({(error, field) for error, field, _ in results}) == 1
    assert "40/40" in results[-1][2]
    assert png.read_bytes().startswith(b"\x89PNG")
    finer, *_ = heat(png, 2, "--size", "65", "--steps", "160")
    assert results[0][0] / finer == pytest.approx(4, rel=0.1)  # second order in space


def poisson(size, ranks, *arguments):
    report = output_of("examples/poisson_cg.py", "--size", size, *arguments, ranks=ranks)
    return float(re.search(r"solution: (\S+)", report)[1])


def test_conjugate_gradients_converge_in_second_order_on_any_mesh():
    assert poisson(17, 1) / poisson(33, 4, "--mesh", "2x2") == pytest.approx(4, rel=0.05)


def particles(steps, **options):
    """The final field energy and the largest error in charge."""
    arguments = ["--particles", "2000", "--cells", "32", "--steps", steps]
    report = output_of("examples/particles.py", *arguments, **options)
    return [float(number) for number in re.findall(r"\d\.\d+e[+-]\d+", report)[1:]]


def test_particles_conserve_charge_and_the_instability_grows_as_in_theory():
    (early, _), (late, drift) = particles(140, ranks=1), particles(180, ranks=3)
    assert drift < 1e-13
    assert math.log(late / early) / (2 * 4.0) == pytest.approx(1 / math.sqrt(8), rel=0.1)
    assert particles(140, ranks=2, env=SIMULATED | {"MPIARRAY_DEVICE": "cuda"})[0] == early


def test_the_climate_analysis_agrees_with_serial_xarray(tmp_path):
    arguments = "--size", 12, "--years", 2, "--png", tmp_path / "maps.png"
    report = output_of(ROOT / "examples/climate.py", *arguments, ranks=3, cwd=tmp_path)
    assert float(re.search(r"serial xarray: (\S+);", report)[1]) < 1e-8
    assert [path.name for path in tmp_path.iterdir()] == ["maps.png"]


PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", [p.name for p in PAGES if "```python" in p.read_text()])
def test_the_samples_in_the_docs_run(page):
    (path,) = (path for path in PAGES if path.name == page)
    samples = re.findall(r"```python\n(.*?)```", path.read_text(), re.DOTALL)
    assert samples
    output_of("-c", "\n".join(samples), ranks=4, env=SIMULATED)


def test_the_list_of_functions_is_current():
    assert output_of("docs/list_functions.py") == (ROOT / "docs/functions.md").read_text()
