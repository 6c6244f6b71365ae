"""Run the tests, and hold their failures against `expected.toml`. An argument selects by name."""

import faulthandler
import os
import random
import re
import sys
import tempfile
import tomllib
import types
from collections import Counter, defaultdict
from contextlib import redirect_stdout, suppress
from pathlib import Path

import hypothesis
import numpy as np
import pytest

from mpiarray._src.comm.guards.ledger import forget_errors

from .twins import BUILTINS, COMM, RUN, Enough, Run, meet

NUMPY = Path(np.__file__).parent
MODULES = {
    "_core": "einsum indexing numeric shape_base",
    "fft": "helper pocketfft",
    "lib": "arraypad arraysetops function_base histograms index_tricks nanfunctions shape_base "
    "twodim_base",
    "linalg": "linalg",
}  # fmt: skip
SETTINGS = tomllib.loads(Path(__file__).with_name("expected.toml").read_text())
MOST_CASES = 8
"""Of one parametrised test."""


class TestModule(pytest.Module):
    def _getobj(self):
        name = f"numpys_{self.path.parents[1].name}_{self.path.stem}"
        module = sys.modules[name] = types.ModuleType(name)
        vars(module).update(__file__=str(self.path), __builtins__=BUILTINS)
        seed()
        exec(compile(self.path.read_bytes(), self.path, "exec"), vars(module))
        return module


def seed():
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002


def name_of(item):
    """Such as ``lib/function_base::TestDiff::test_n``, for all its parameters."""
    inner = item.nodeid.partition("::")[2].partition("[")[0]
    return f"{item.path.parents[1].name}/{item.path.stem.removeprefix('test_')}::{inner}"


class Plugin:
    def __init__(self, selection):
        self._selection, self._failure, self._is_skipped = selection, None, False
        self.outcomes = []
        """The name of each case in which a `DistArray` took part, and its failure or None."""

    def pytest_pycollect_makemodule(self, module_path, parent):
        return TestModule.from_parent(parent, path=module_path)

    def pytest_collection_modifyitems(self, items):
        cases = defaultdict(list)
        for item in items:
            if self._selection in name_of(item) and not re.search(
                "|".join(SETTINGS["left_out"]), item.nodeid
            ):
                cases[item.nodeid.partition("[")[0]].append(item)
        chosen = (
            random.Random(name).sample(c, min(len(c), MOST_CASES)) for name, c in cases.items()
        )
        items[:] = [item for group in chosen for item in group]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item):
        faulthandler.dump_traceback_later(100, exit=True, file=sys.__stderr__)
        seed()
        vars(RUN).update(vars(Run(is_live=True)))
        self._failure, self._is_skipped = None, False
        try:
            return (yield)
        finally:
            RUN.is_live = False
            self._conclude(name_of(item))

    def _conclude(self, name):
        failures, own = (
            None,
            f"WRONG VALUE: {RUN.disagreements[0]}" if RUN.disagreements else self._failure,
        )
        while failures is None:  # until the other ranks have left the test too
            with suppress(RuntimeError):
                failures = meet("end", own)
        forget_errors(range(COMM.size))  # one that some ranks have raised ends with its test
        failure = min(filter(None, failures), key=lambda text: "have parted" in text, default=None)
        if failure or (RUN.has_met_ours and not self._is_skipped):
            self.outcomes.append((name, failure))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self):
        with suppress(Enough):
            return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call):
        report = yield
        self._is_skipped |= report.skipped
        if report.failed and not self._failure:
            text = f"{call.excinfo.typename}: {call.excinfo.value}" if call.excinfo else "it passed"
            self._failure = " ".join(text.split())
        return report


def reason_for(name, failure):
    """None for a failure that is not expected. A wrong value never is."""
    for reason, rule in {} if failure.startswith("WRONG") else SETTINGS["failures"].items():
        if name in rule.get("tests", ()) or any(text in failure for text in rule.get("errors", ())):
            return reason
    return None


def report(outcomes, is_complete):
    """Print the counts, and whatever is amiss. Whether all is as expected."""
    failures = [(name, failure, reason_for(name, failure)) for name, failure in outcomes if failure]
    listed = {name for rule in SETTINGS["failures"].values() for name in rule.get("tests", ())}
    stale = (listed & {name for name, _ in outcomes}) - {name for name, *_ in failures}
    amiss = [f"FAILED {name}: {failure[:300]}" for name, failure, reason in failures if not reason]
    amiss += [f"PASSED, but is listed as failing: {name}" for name in sorted(stale)]
    passed = len(outcomes) - len(failures)
    if is_complete and passed < SETTINGS["least_percent"] / 100 * max(
        len(outcomes), SETTINGS["fewest_cases"]
    ):
        amiss.append(f"FEWER than {SETTINGS['least_percent']}% pass")
    counts = Counter(reason for *_, reason in failures if reason)
    print(*amiss, *(f"{count:5} {reason}" for reason, count in counts.most_common()), sep="\n")
    print(f"{passed} of {len(outcomes)} pass, with NumPy {np.__version__} at {COMM.size} ranks")
    return not amiss


def main(selection=""):
    phases, checks = [hypothesis.Phase.generate], list(hypothesis.HealthCheck)
    hypothesis.settings.register_profile(
        "alike",
        deadline=None,
        database=None,
        derandomize=True,
        max_examples=10,
        phases=phases,
        suppress_health_check=checks,
    )
    hypothesis.settings.load_profile("alike")
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    files = [
        NUMPY / f"{p}/tests/test_{name}.py"
        for p, names in MODULES.items()
        for name in names.split()
    ]
    options = [
        "--capture=no",
        "--tb=no",
        "--assert=plain",
        "--noconftest",
        f"--rootdir={NUMPY}",
        "-c",
        os.devnull,
    ]
    plugin = Plugin(selection)
    with (
        tempfile.TemporaryDirectory() as folder,
        open(os.devnull, "w") as sink,
        redirect_stdout(sink),
    ):
        hypothesis.configuration.set_hypothesis_home_dir(folder)
        code = pytest.main(
            [*map(str, files), *options, "-pno:cacheprovider", "-pno:faulthandler"], [plugin]
        )
    faulthandler.cancel_dump_traceback_later()
    if code not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        return f"pytest has ended with {code!r}"
    return int(COMM.rank == 0 and not report(plugin.outcomes, is_complete=not selection))


sys.exit(main(*sys.argv[1:]))
