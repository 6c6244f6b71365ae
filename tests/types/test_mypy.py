"""What mypy shows to a user of the installed package. All tests share one run of it."""

import importlib
import inspect
import os
import pkgutil
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

import mpiarray as mpa

ROOT = Path(__file__).parents[2]
SETTINGS = """\
[mypy]
strict = True
[mypy-matplotlib.*,tqdm]
follow_imports = skip
ignore_missing_imports = True
"""

MAY_BE_ANY = {
    "DistArray.item": "a Python scalar of the dtype's kind",
    "DistArray.tolist": "lists as deep as the array has axes",
    "DistArray.local": "NumPy's array, CuPy's, or a meta array",
    "Halo.local": "the same",
    "grad": "a function whose result is like the arguments that argnums picks",
    "load": "an array or an archive, by the file",
    "typing.Window.get": "NumPy's array or scalar, by the key",
    "vectorize.__call__": "one array or several, by the function",
}
TWINS = ("", ".fft", ".lib", ".lib.stride_tricks", ".linalg", ".random", ".testing")


def expressions(module):
    """One for each public name, and for each public member of our classes."""
    for name in module.__all__:
        value, path = getattr(module, name), f"{module.__name__}.{name}"
        if inspect.ismodule(value) and value.__name__ == path:
            yield from expressions(value)
        else:
            yield path, path
        if inspect.isclass(value) and is_ours(value) and value is not mpa.ndarray:
            for member in members(value):
                yield f"{path}.{member}", f"cast({path}, 0).{member}"
        elif is_ours(type(value)) and hasattr(value, "__getitem__"):
            yield f"{path}[]", f"{path}.__getitem__"


def is_ours(value):
    return value.__module__.startswith("mpiarray")


def members(cls):
    for name in dir(cls):
        is_public = name[0] != "_" or name in ("__call__", "__getitem__")
        is_borrowed = issubclass(cls, tuple | Exception) and hasattr(cls.__base__, name)
        if is_public and hasattr(cls, name) and not is_borrowed:
            yield name


def functions(paths):
    """Our functions among `paths`, without the methods."""
    values = {path: pkgutil.resolve_name(path) for path in paths if paths[path] == path}
    return {path: f for path, f in values.items() if inspect.isfunction(f) and is_ours(f)}


def twin_names():
    for twin in TWINS:
        for name in importlib.import_module(f"mpiarray.numpy{twin}").__all__:
            if name[0] != "_":
                yield f"numpy{twin}.{name}"


class Report:
    def __init__(self, folder):
        self.ours = dict(expressions(mpa))
        self.asked = [*self.ours.values(), *(f"{path}.__call__" for path in functions(self.ours))]
        self.asked += [top + name for name in twin_names() for top in ("", "mpiarray.")]
        modules = [f"{top}numpy{twin}" for twin in TWINS for top in ("", "mpiarray.")]
        head = f"from typing import cast; import {', '.join(modules)}"
        lines = [head, *(f"reveal_type({expression})" for expression in self.asked)]
        (folder / "names.py").write_text("\n".join(lines))
        (folder / "starred.py").write_text(f"from mpiarray import *\n[{', '.join(mpa.__all__)}]")
        self.types, self.errors = {}, defaultdict(list)
        for line in run_mypy(folder):
            self._read(*line.split(":", 2))
        for path in functions(self.ours):
            if not self.errors[call := f"{path}.__call__"]:  # its type is a protocol
                self.types[path] = self.types[call]

    def _read(self, file, number, text):
        subject = self.asked[int(number) - 2] if file == "names.py" else file
        if revealed := re.fullmatch(r' note: Revealed type is "(.*)"', text):
            self.types[subject] = revealed[1]
        elif text.startswith(" error:"):
            self.errors[subject].append(f"{number}:{text}")


def run_mypy(folder):
    """Mypy takes what is on Python's path for installed: it needs py.typed, and is not checked."""
    files = sorted(path.name for path in folder.glob("*.py"))
    shutil.copytree(ROOT / "mpiarray", folder / "site" / "mpiarray")
    (folder / "mypy.ini").write_text(SETTINGS)
    command = [sys.executable, "-m", "mypy", "--no-error-summary", *files]
    environment = os.environ | {"PYTHONPATH": str(folder / "site")}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode < 2 and not done.stderr, done.stdout + done.stderr
    return done.stdout.splitlines()


PROGRAMS = [*sorted(ROOT.glob("examples/*.py")), Path(__file__).with_name("usage.py")]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("user")
    for program in PROGRAMS:
        shutil.copy(program, folder)
    return Report(folder)


@pytest.mark.parametrize("file", [*(program.name for program in PROGRAMS), "starred.py"])
def test_a_program_passes_strict_checking(report, file):
    assert not report.errors[file], "\n".join(report.errors[file])


def test_every_public_name_is_seen(report):
    assert len(report.ours) > 600
    assert not {
        path: report.errors[asked] for path, asked in report.ours.items() if report.errors[asked]
    }


def is_vague(revealed):
    """Of overloads the first counts: a later one may be for plain operands."""
    first = re.split(r", def (?=[(\[])", revealed.removeprefix("Overload("))[0]
    return bool(re.search(r"(^|-> )Any\)?$|^def \(\*Any, \*\*Any\)", first))


def test_nothing_of_ours_is_any_or_returns_any(report):
    vague = [path for path, asked in report.ours.items() if is_vague(report.types[asked])]
    names = {path.removeprefix("mpiarray.") for path in vague}
    numpys = {name for name in mpa.__all__ if getattr(mpa, name) is getattr(np, name, ...)}
    assert names - numpys == set(MAY_BE_ANY)


def keywords(function):
    parameters = inspect.signature(function).parameters.values()
    return {p.name for p in parameters if p.kind in (p.KEYWORD_ONLY, p.POSITIONAL_OR_KEYWORD)}


def test_every_keyword_of_a_function_is_seen(report):
    unseen = {
        path: keywords(function) - set(re.findall(r"(\w+):", report.types[path]))
        for path, function in functions(report.ours).items()
    }
    assert len(unseen) > 250
    assert not {path: names for path, names in unseen.items() if names}


def test_the_drop_in_has_the_types_of_numpy(report):
    def seen(expression):
        return report.types[expression], bool(report.errors[expression])

    assert report.types["mpiarray.numpy.sum"].startswith("Overload(")
    assert not [name for name in twin_names() if seen(f"mpiarray.{name}") != seen(name)]
