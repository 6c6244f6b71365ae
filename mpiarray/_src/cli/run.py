"""Run a NumPy script as it is, with its large arrays sharded over the ranks."""

import argparse
import functools
import math
import os
import random
import sys
import traceback
from collections.abc import Callable
from contextlib import ExitStack

from .. import settings
from ..comm.ending import Ending
from ..comm.lockstep import lockstep
from ..comm.mesh import Mesh, alone
from ..dispatch.polling import from_first_rank
from ..dropin.generators import GLOBAL
from ..import_hooks import after_import
from .running import figures, once, script, seeds
from .running.imports import Program
from .running.windows import Screen

_OUR_FRAMES = ("mpiarray._src.cli", "importlib")
"""A traceback begins after these, at the script."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--all-ranks", action="store_true", help="show every rank's standard output"
    )
    script.add_arguments(parser)


def main(options: argparse.Namespace) -> int:
    mesh, program, ending = Mesh(), Program(options.script, options.also), Ending()
    _keep_output(is_shown=options.all_ranks or mesh.rank == 0)
    random.setstate(from_first_rank(random.getstate))
    GLOBAL.agree()
    lockstep.append(True)
    program.watch_meshes()
    _detach_forked_children()
    if mesh.size > 1:
        _imitate_one_process(program)
    program.redirect_numpy()

    def run() -> None:
        code = script.compiled(os.path.abspath(options.script))
        program.watch_code(code)
        script.execute(code, [options.script, *options.args])

    process = os.getpid()
    status, report = _outcome(run)
    lockstep.clear()
    sys.stdout.closed or sys.stdout.flush()
    if os.getpid() != process:  # the script has forked, and this is no rank
        sys.stderr.write(report)
        os._exit(status)
    return ending.finish(status, report)


def _keep_output(is_shown: bool) -> None:
    """Show or drop standard output, also that of compiled code and child processes."""
    sys.stdout.flush()
    if is_shown:  # at once, so that a job that is aborted loses none of it
        sys.stdout.reconfigure(line_buffering=True, write_through=False)  # type: ignore[union-attr]
    else:
        with open(os.devnull, "wb") as nothing:
            os.dup2(nothing.fileno(), 1)


def _detach_forked_children() -> None:
    """A forked worker is no rank: the arrays that it makes are its own, and whole."""

    def in_child() -> None:
        never_closed.enter_context(alone())
        settings.SMALL_BYTES = math.inf

    with alone():  # which makes its mesh now, while MPI may still be called
        never_closed = ExitStack()
    os.register_at_fork(after_in_child=in_child)


def _imitate_one_process(program: Program) -> None:
    screen = Screen()
    screen.share_input()
    once.share_files(program)
    seeds.share_entropy()
    seeds.share_pythons_seeds(program)
    after_import("matplotlib.animation", figures.save_movies_once)
    after_import("matplotlib.animation", screen.change_animations)
    after_import("matplotlib.backend_bases", figures.save_figures_once)
    after_import("matplotlib.backends.backend_pdf", figures.save_pages_once)
    after_import("matplotlib.image", figures.save_images_once)
    after_import("matplotlib.pyplot", screen.change_pyplot)
    after_import("numba", functools.partial(seeds.seed_numba, seeds.common_seed(32)))


def _outcome(run: Callable[[], None]) -> tuple[int, str]:
    """The exit status that Python would give, and what it would print."""
    try:
        run()
    except SystemExit as exit:
        if exit.code is None or isinstance(exit.code, int):
            return (exit.code or 0) % 256, ""
        return 1, f"{exit.code}\n"
    except BaseException as error:
        trace = error.__traceback__
        while trace and trace.tb_frame.f_globals.get("__name__", "").startswith(_OUR_FRAMES):
            trace = trace.tb_next
        status = 130 if isinstance(error, KeyboardInterrupt) else 1
        return status, "".join(traceback.format_exception(type(error), error, trace))
    return 0, ""
