"""Running a file as Python would, as `__main__`."""

import argparse
import builtins
import os
import sys
from collections.abc import Sequence
from importlib.machinery import SourceFileLoader
from types import CodeType, ModuleType


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--also",
        action="append",
        default=[],
        type=_package,
        metavar="PACKAGE",
        help="an installed package in which numpy is mpiarray.numpy too; may be repeated",
    )
    parser.add_argument("script", type=_file)
    parser.add_argument("args", nargs=argparse.REMAINDER, help="the script's own")


def _file(path: str) -> str:
    if not os.path.isfile(path):
        raise argparse.ArgumentTypeError(f"there is no file {path!r}")
    return path


def _package(name: str) -> str:
    parts = name.split(".")
    if not all(part.isidentifier() for part in parts) or parts[0] in ("mpiarray", "numpy"):
        raise argparse.ArgumentTypeError(
            f"{name!r} is not the name of a package that imports NumPy"
        )
    return name


def folder_of(path: str) -> str:
    return os.path.dirname(os.path.realpath(path))


def compiled(path: str) -> CodeType:
    loader = SourceFileLoader("__main__", path)
    return loader.source_to_code(loader.get_data(loader.path), loader.path)


def execute(code: CodeType, arguments: Sequence[str]) -> None:
    """Unlike `runpy`, this leaves the module in place, for threads and exit handlers."""
    main = ModuleType("__main__")
    vars(main).update(__file__=code.co_filename, __builtins__=builtins, __cached__=None)
    main.__loader__ = SourceFileLoader("__main__", code.co_filename)
    _replaced.append(sys.modules["__main__"])
    sys.modules["__main__"], sys.argv[:] = main, arguments
    sys.path.insert(0, folder_of(code.co_filename))
    exec(code, vars(main))


_replaced: list[ModuleType] = []
"""Kept, because its code is still running."""
