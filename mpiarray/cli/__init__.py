"""The `mpiarray` command."""

import argparse
from collections.abc import Sequence

from . import doctor


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="mpiarray", description="NumPy across MPI ranks.")
    commands = parser.add_subparsers(required=True, metavar="command")
    doctor.register(commands.add_parser("doctor", help=doctor.__doc__, description=doctor.__doc__))
    options = parser.parse_args(arguments)
    return options.run(options)
