"""Whole NumPy programs, with only their import changed."""

from pathlib import Path

import numpy as np
import pytest

import mpiarray as mpa

from ..matrix import grid

PROGRAMS = sorted((Path(__file__).parents[1] / "programs").glob("[a-z]*.py"))


def results_of(source):
    namespace = {}
    exec(source, namespace)
    return namespace["main"]()


def assert_same(actual, expected):
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        actual, expected = list(actual.values()), list(expected.values())
    if isinstance(expected, list | tuple):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, str):
        assert actual == expected
    else:
        assert isinstance(actual, mpa.DistArray) == hasattr(expected, "dtype")
        actual = actual.to_numpy() if hasattr(expected, "dtype") else actual
        np.testing.assert_allclose(actual, expected, rtol=1e-8, atol=1e-11, strict=True)


@pytest.mark.parametrize("mesh", [mpa.Mesh, grid])
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_only_the_import_changes(program, mesh):
    source = program.read_text()
    assert source.count("import numpy as np\n") == 1
    with mesh():
        actual = results_of(source.replace("import numpy as np", "import mpiarray as np"))
    assert_same(actual, results_of(source))
