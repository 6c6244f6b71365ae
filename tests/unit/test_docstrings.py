"""Whatever the API reference lists has something to say."""

import inspect
import re

import numpy as np
import numpy.typing

import mpiarray as mpa
from mpiarray import sparse


def public(path, value):
    """`value`, and the public names and members below it."""
    yield path, value
    if inspect.ismodule(value) and value.__name__.startswith("mpiarray"):
        for name in value.__all__:
            yield from public(f"{path}.{name}", getattr(value, name))
    elif inspect.isclass(value) and value.__module__.startswith("mpiarray"):
        for name, member in inspect.getmembers(value):
            if name[0] != "_" and (callable(member) or isinstance(member, property)):
                yield f"{path}.{name}", member


def is_ours(path, value):
    name = path.split(".")[-1]
    return not any(value is getattr(module, name, ...) for module in (np, np.typing))


def has_docstring(value):
    text = (value.__doc__ or "").strip()
    is_made_by_dataclass = inspect.isclass(value) and text.startswith(f"{value.__name__}(")
    return text and not is_made_by_dataclass


def test_every_public_name_has_a_docstring():
    found = dict(public("mpiarray", mpa)) | dict(public("mpiarray.sparse", sparse))
    assert {"mpiarray.Mesh.virtual", "mpiarray.random.Generator.normal"} <= set(found)
    lacking = {
        path for path, value in found.items() if is_ours(path, value) and not has_docstring(value)
    }
    assert not lacking


def test_docstrings_point_to_names_that_exist():
    found = dict(public("mpiarray", mpa))
    for path, value in found.items():
        named = re.findall(r"`(mpiarray\.[\w.]+)`", value.__doc__ or "")
        assert set(named) <= {*found, "mpiarray.numpy"}, path
