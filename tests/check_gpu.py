"""All that is worth knowing from ten minutes on a GPU, in one report. It installs nothing."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
MODES = {"staged": {"MPIARRAY_CUDA_AWARE": "0"}, "direct": {"MPIARRAY_CUDA_AWARE": "1"}}
PYTEST = "-m pytest -q --with-mpi --device cuda --tb=short -p no:cacheprovider"
TESTS = {
    "staged": "devices/test_gpu.py devices/test_staging.py layout/test_redistribute.py",
    "direct": "devices/test_gpu.py layout/test_redistribute.py indexing/test_gather_scatter.py",
}
KERNELS = "devices/test_cupy_values.py devices/test_devices.py"


def tests(files):
    return f"{PYTEST} --percent 0:10 " + " ".join(f"tests/ranks/{file}" for file in files.split())


class Report:
    def __init__(self, options):
        self.options, self.verdicts, self.sections = options, [], []
        folders = [
            ROOT,
            ROOT / "build/offline",
            *[ROOT / "tests/emulated/startup"] * options.emulated,
        ]
        path = os.pathsep.join([*map(str, folders), os.environ.get("PYTHONPATH", "")])
        self.env = os.environ | {"PYTHONPATH": path, "TEST_DEADLOCK_SECONDS": "900"}

    def run(self, title, arguments, seconds, env, is_parallel=True):
        """What the step prints. The file is rewritten each time, in case the ten minutes end."""
        limit = ["timeout", "--kill-after=5", str(seconds * self.options.patience)]
        command = [
            *limit,
            *self.options.launcher.split() * is_parallel,
            sys.executable,
            *arguments.split(),
        ]
        started, streams = (
            time.monotonic(),
            {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT},
        )
        done = subprocess.run(
            command, cwd=ROOT, env=self.env | env, stdin=subprocess.DEVNULL, text=True, **streams
        )
        verdict = {0: "passed", 124: "OUT OF TIME"}.get(done.returncode, "FAILED")
        self.add(title, f"{verdict}, {time.monotonic() - started:.0f} s", done.stdout)
        return done.stdout

    def add(self, title, verdict, output=""):
        self.verdicts.append(f"{title}: {verdict}")
        self.sections.append(f"\n=== {title}\n{output}")
        print(self.verdicts[-1], flush=True)
        self.options.report.parent.mkdir(parents=True, exist_ok=True)
        self.options.report.write_text("\n".join([*self.verdicts, *self.sections]))


def check(report, shrink):
    told = {"MPIARRAY_CUDA_AWARE": "1"} if report.options.emulated else {}
    if told:
        report.add("a rehearsal", "the GPU is emulated, so the times mean nothing")
    doctor = f"-m mpiarray doctor --mib {max(64 // shrink, 1)}"
    said = report.run("doctor", doctor, 90, {"MPIARRAY_DEVICE": "cuda"} | told)
    if "self-test, cuda staged" not in said:
        return
    report.run("kernels", tests(KERNELS), 150, MODES["staged"])
    report.run("kernels' speed", f"benchmarks/gpu.py --shrink {shrink}", 40, {}, is_parallel=False)
    for mode, env in MODES.items():
        if f"bandwidth, cuda {mode}" not in said:
            report.add(mode, "left out, since the doctor could not use it")
            continue
        report.run(f"tests, {mode}", tests(TESTS[mode]), 90, env)
        bench = f"benchmarks/run.py --device cuda --no-tenfold --rounds 3 --shrink {shrink}"
        report.run(f"benchmarks, {mode}", bench, 60, env)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--launcher", default="mpiexec -n 2")
    parser.add_argument("--report", type=Path, default=ROOT / "build/gpu-report.txt")
    parser.add_argument("--patience", type=float, default=1, help="multiplies the time limits")
    parser.add_argument("--emulated", action="store_true", help="rehearse on small arrays")
    report = Report(options := parser.parse_args())
    check(report, shrink=64 if options.emulated else 1)
    print(f"The report is in {options.report}")
    return any("FAILED" in line or "OUT OF TIME" in line for line in report.verdicts)


if __name__ == "__main__":
    sys.exit(main())
