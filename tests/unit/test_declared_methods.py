"""The declarations that type checkers read agree with the methods that run."""

import functools
import inspect
import re
from pathlib import Path

import pytest

import mpiarray as mpa
from mpiarray._src.array import methods

FORWARDING = {"sort": mpa.sort, "partition": mpa.partition}
"""They hand their ``*args`` and ``**kwargs`` to these."""


@functools.cache
def declared():
    source = Path(methods.__file__).read_text().replace("if TYPE_CHECKING:", "if True:")
    module = vars(methods).copy()
    exec(source, module)
    return {name: v for name, v in vars(module["Methods"]).items() if is_member(v)}


def is_member(value):
    return inspect.isfunction(value) or isinstance(value, property)


def parameters(function):
    _, *others = inspect.signature(function).parameters.values()
    return [p.replace(annotation=p.empty) for p in others]


@pytest.mark.parametrize("name", declared())
def test_a_declaration_has_the_parameters_of_its_method(name):
    ours, real = declared()[name], vars(mpa.DistArray)[name]
    if isinstance(ours, property):
        assert (ours.fset is None) == (real.fset is None)
    else:
        assert parameters(ours) == parameters(FORWARDING.get(name, real))


def test_every_method_is_declared():
    in_the_class = re.findall(
        r"def (\w+)", Path(methods.__file__).with_name("distarray.py").read_text()
    )
    members = {name for name, value in vars(mpa.DistArray).items() if is_member(value)}
    public = {name for name in members if not re.match("_[^_]", name)}
    missing = public - {*declared(), *in_the_class, *dir(object)}
    assert missing == {"__array_interface__"}  # only Pillow finds it
