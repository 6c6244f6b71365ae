"""The private modules that pickles made by version 0.1.0 name, served from the public ones."""

import functools
import operator
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_PACKAGES = frozenset({"comm", "core", "devices", "io", "layout", "ops"})
_SUBMODULES = {"ops.fourier": "fft", "ops.linalg": "linalg", "ops.random": "random"}
_PRIVATE_CLASSES = {
    "Methods": "DistArray",
    "Values": "DistArray",
    "_EitherArray": "ndarray.__class__",
    "_Grid": "mgrid.__class__",
    "_Joiner": "r_.__class__",
}


def install() -> None:
    """The finder goes last, and so hides no real module."""
    sys.meta_path.append(_OldModules())


class _OldModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        top, _, rest = name.partition(".")
        if top != "mpiarray" or rest.partition(".")[0] not in _PACKAGES:
            return None
        return ModuleSpec(name, self, is_package=True)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = functools.partial(_successor, module.__name__)


def _successor(old_module: str, name: str) -> object:
    top = sys.modules["mpiarray"]
    if name in _PRIVATE_CLASSES:
        return operator.attrgetter(_PRIVATE_CLASSES[name])(top)
    submodule = _SUBMODULES.get(".".join(old_module.split(".")[1:3]))
    public = name.removeprefix("linalg_")
    for module in (getattr(top, submodule),) if submodule else (top, top.typing):
        if public in module.__all__ and not isinstance(getattr(module, public), ModuleType):
            return getattr(module, public)
    raise AttributeError(f"module {old_module!r} has no attribute {name!r}")
