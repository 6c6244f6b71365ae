import importlib
import os
import sys
import zlib
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.oracle")
pytest_plugins = ["tests.lockstep"]

TESTS = Path(__file__).parent
DEVICES = {
    "cpu": {"MPIARRAY_DEVICE": "cpu"},
    "direct": {"MPIARRAY_DEVICE": "cuda", "MPIARRAY_CUDA_AWARE": "1", "SIMULATED_CUDA_AWARE": "1"},
    "staged": {"MPIARRAY_DEVICE": "cuda", "MPIARRAY_CUDA_AWARE": "", "SIMULATED_CUDA_AWARE": "0"},
    "cuda": {"MPIARRAY_DEVICE": "cuda"},
    "emulated-direct": {"MPIARRAY_DEVICE": "cuda", "MPIARRAY_CUDA_AWARE": "1"},
    "emulated-staged": {"MPIARRAY_DEVICE": "cuda", "MPIARRAY_CUDA_AWARE": "0"},
}


def pytest_addoption(parser):
    parser.addoption(
        "--device",
        choices=DEVICES,
        default="cpu",
        help="the default device; direct and staged are the simulated GPU in its two modes",
    )
    parser.addoption("--defer", action="store_true", help="let blocks of any size wait")
    parser.addoption("--bands", action="store_true", help="pack as for very many peers")
    parser.addoption("--scalapack", action="store_true", help="use the library, if there is one")
    parser.addoption(
        "--percent", default="0:100", help="run only this range of the cases, such as 0:25"
    )


def pytest_configure(config):
    device = config.getoption("device")
    os.environ.update(DEVICES[device])
    if not config.getoption("scalapack"):
        os.environ["MPIARRAY_SCALAPACK"] = "0"
    if device in ("direct", "staged"):
        sys.path.insert(0, str(TESTS / "simulated"))
    elif device.startswith("emulated"):
        importlib.import_module("tests.emulated").install()
    if config.getoption("bands"):
        importlib.import_module("mpiarray._src.layout.plans.columns").FEW_PIECES = 0
    if config.getoption("defer"):
        importlib.import_module("tests.deferral").for_any_size(pytest.MonkeyPatch())


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    device = config.getoption("device")
    unfit = {
        "host_only": device != "cpu",
        "gpu": device == "cpu",
        "simulated": device not in ("direct", "staged"),
        "emulated": not device.startswith("emulated"),
        "cusparse": device.startswith("emulated"),
        "real_cupy": device != "cuda" and not device.startswith("emulated"),
    }
    items[:] = [item for item in items if not any(unfit.get(m.name) for m in item.iter_markers())]
    items[:] = [item for item in items if _is_among(item, config.getoption("percent"))]
    for item in items:
        if item.path.is_relative_to(TESTS / "ranks"):
            item.add_marker(pytest.mark.mpi)


def _is_among(item, percent):
    if _is_in_every_range(item):
        return True
    # A checksum, because taking every nth case would always drop the same layouts.
    low, high = map(int, percent.split(":"))
    return low <= zlib.crc32(item.nodeid.encode()) % 100 < high


def _is_in_every_range(item):
    """A case that some runs skip, or one about the GPU, whose two modes differ."""
    least = max((mark.kwargs.get("min_size", 1) for mark in item.iter_markers("mpi")), default=1)
    always = ("skipif", "gpu", "simulated", "emulated", "real_cupy")
    return least > 2 or any(mark.name in always for mark in item.iter_markers())
