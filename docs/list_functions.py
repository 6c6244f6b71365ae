"""Print docs/functions.md, the list of what mpiarray supports, from the package itself."""

import inspect
import textwrap
from collections.abc import Iterable, Iterator
from types import ModuleType

import numpy as np

import mpiarray as mpa
from mpiarray import sparse

INTRODUCTION = """\
# Supported functions

`python docs/list_functions.py` writes this page from the code. The [reference](reference.md) says
what the functions communicate, and where they differ from NumPy's.

Besides these names there are every ufunc, with its methods `at`, `reduce`, `reduceat`,
`accumulate` and `outer`, and NumPy's scalar types, constants, dtype helpers and settings.
[`mpiarray.numpy`](automatic.md) has all of NumPy's names, and distributes these."""


def section(title: str, names: Iterable[str]) -> str:
    listed = ", ".join(f"`{name}`" for name in sorted(names, key=str.lower))
    return f"## {title}\n\n{textwrap.fill(listed, 100)}"


def _is_had(kind: type, name: str) -> bool:
    return name[0] != "_" and hasattr(kind, name)


def _is_listed(name: str) -> bool:
    value = getattr(mpa, name)
    return not (isinstance(value, mpa.typing.Ufunc) or value is getattr(np, name, ...))


def sections() -> Iterator[str]:
    own = {name: getattr(mpa, name) for name in mpa.__all__ if _is_listed(name)}
    modules = {name: value for name, value in own.items() if isinstance(value, ModuleType)}
    modules["lib.stride_tricks"] = modules.pop("lib").stride_tricks
    yield section("`mpiarray`", (name for name, v in own.items() if not inspect.ismodule(v)))
    modules |= {"sparse": sparse, "sparse.linalg": sparse.linalg}
    for name, module in sorted(modules.items()):
        yield section(f"`mpiarray.{name}`", module.__all__)
    for kind in (mpa.DistArray, mpa.random.Generator, sparse.csr_array):
        yield section(f"`{kind.__name__}`", (name for name in dir(kind) if _is_had(kind, name)))


if __name__ == "__main__":
    print(INTRODUCTION, *sections(), sep="\n\n")
