"""The shape of the package. The order of its layers is a contract in pyproject.toml."""

import ast
import graphlib
from collections import Counter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import mpiarray

PACKAGE = Path(mpiarray.__file__).parent
MOST_MODULES = 20
# It declares the methods of DistArray to type checkers, and so must name what they return.
FOR_TYPES_ONLY = {
    "mpiarray._src.array.methods": {"mpiarray._src.array.distarray", "mpiarray.typing"},
}


def name_of(path, package):
    parts = path.relative_to(package.parent).with_suffix("").parts
    return ".".join(parts).removesuffix(".__init__")


def imports_of(path, package, modules):
    """Also those inside functions, and those for type checkers."""
    folder = name_of(path.with_name("__init__.py"), package)
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), folder)
            for alias in node.names:
                yield f"{source}.{alias.name}" if f"{source}.{alias.name}" in modules else source


def check_for_cycles(package):
    modules = {name_of(path, package): path for path in package.rglob("*.py")}
    graph = {
        name: set(imports_of(path, package, modules)) - FOR_TYPES_ONLY.get(name, set())
        for name, path in modules.items()
    }
    graphlib.TopologicalSorter(graph).prepare()


def test_modules_import_each_other_in_no_cycle():
    check_for_cycles(PACKAGE)


@pytest.mark.parametrize(
    "closing", ["from .. import a", "def f():\n    from ..a import x", "if T:\n    import top.a"]
)
def test_a_cycle_would_be_found(closing, tmp_path):
    (tmp_path / "top/inner").mkdir(parents=True)
    (tmp_path / "top/a.py").write_text("from .inner import b")
    (tmp_path / "top/inner/b.py").write_text(closing)
    with pytest.raises(graphlib.CycleError):
        check_for_cycles(tmp_path / "top")


def test_no_folder_has_too_many_modules():
    counts = Counter(path.parent for path in PACKAGE.rglob("*.py") if path.stem != "__init__")
    assert counts[PACKAGE]
    assert {folder: count for folder, count in counts.items() if count > MOST_MODULES} == {}
