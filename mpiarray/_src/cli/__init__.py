"""The `mpiarray` command."""

import argparse
from collections.abc import Sequence

from . import doctor, plan, run


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="mpiarray", description="NumPy across MPI ranks.")
    commands = parser.add_subparsers(required=True, metavar="command")
    for name, command in {"run": run, "plan": plan, "doctor": doctor}.items():
        summary = command.__doc__
        own = commands.add_parser(name, help=summary, description=summary)
        command.add_arguments(own)
        own.set_defaults(run=command.main, error=own.error)
    options = parser.parse_args(arguments)
    return options.run(options)
