"""Predict a script's MPI calls, bytes and memory at any rank count, in this one process."""

import argparse
import contextlib
import json
import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from typing import Any

from ..comm.forecasting import Forecast, forecasting
from ..devices.base import NO_VALUES, NoValuesError
from ..diagnostics.source import Line, is_users
from .plan_report import as_text
from .running import script
from .running.imports import Program

Report = dict[str, Any]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ranks", type=int, required=True, help="the size of the job")
    parser.add_argument("--rank", type=int, default=0, help="whose branches to follow (default 0)")
    parser.add_argument("--json", action="store_true", help="give each rank's figures as JSON")
    parser.add_argument(
        "--numpy", action="store_true", help="take numpy for mpiarray.numpy, as `run` does"
    )
    script.add_arguments(parser)


def main(options: argparse.Namespace) -> int:
    if not 0 <= options.rank < options.ranks:
        options.error("--ranks must be at least 1, and --rank from 0 to one below it")
    with forecasting(options.ranks, options.rank) as forecast, _output_to_stderr():
        if options.numpy or options.also:
            os.environ["MPLBACKEND"] = "agg"  # a plan opens no window
            Program(options.script, options.also).redirect_numpy()
        stop = _run_script(options.script, options.args)
    report = {"script": options.script, "ranks": options.ranks, "rank": options.rank}
    report |= {**_figures(forecast), "left_out": forecast.is_left_out, "stopped": stop}
    print(json.dumps(report) if options.json else as_text(report))
    return int(stop is not None and not stop["needs_value"])


@contextlib.contextmanager
def _output_to_stderr() -> Iterator[None]:
    """Keep the report apart from what the script, its libraries and its children print."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def _run_script(path: str, args: Sequence[str]) -> Report | None:
    """Where and why it stopped, if it did not reach its end."""
    try:
        script.execute(script.compiled(path), [path, *args])
    except SystemExit as error:
        return _stop(error, path, f"exit({error.code!r})") if error.code else None
    except Exception as error:
        if lack := _lack_of_values(error):
            reason = "it needs a value" + ("" if str(lack) == NO_VALUES else f": {lack}")
            return {**_stop(error, path, reason), "needs_value": True}
        traceback.print_exc()
        return _stop(error, path, f"{type(error).__name__}: {error}")
    return None


def _lack_of_values(error: BaseException | None) -> NoValuesError | None:
    """Other libraries wrap some of the errors of a conversion in their own."""
    if error is None or isinstance(error, NoValuesError):
        return error
    return _lack_of_values(error.__cause__)


def _stop(error: BaseException, path: str, reason: str) -> Report:
    frames = traceback.walk_tb(error.__traceback__)
    lines = [Line(frame.f_code.co_filename, number) for frame, number in frames if is_users(frame)]
    own = [line for line in lines if not line.file.startswith((sys.prefix, sys.base_prefix, "<"))]
    last = (own or lines or [Line(path, getattr(error, "lineno", 1))])[-1]
    return {**_place(last), "reason": reason, "needs_value": False}


def _place(line: Line) -> Report:
    return {"file": line.file, "line": line.number, "source": line.source}


def _figures(forecast: Forecast) -> Report:
    lines = {
        line: {**_place(line), "peak_bytes": peak, "calls": []}
        for line, peak in sorted(forecast.peaks.items())
    }
    for call, sent in forecast.sent.items():
        names = {"call": call.operation, "routine": call.routine}
        figures = {"count": forecast.counts[call], "bytes": sent.tolist()}
        lines[call.line]["calls"].append(names | figures | {"estimate": call in forecast.estimated})
    total = sum(forecast.sent.values(), 0 * forecast.peak)
    return {
        "lines": [*lines.values()],
        "bytes": total.tolist(),
        "peak_bytes": forecast.peak.tolist(),
    }
