"""Device names, and which GPU is this rank's. Nothing here is collective."""

import contextlib
import os
import re
import sys
from typing import Any

import numpy as np

from .base import Block, Device, host_array
from .cuda import Cuda
from .host import HOST
from .meta import META
from .pinned import Pinned

# The launcher's before Slurm's, which describes the launcher's own process.
_LOCAL_RANKS = (
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "PALS_LOCAL_RANKID",
    "FLUX_TASK_LOCAL_ID",
    "SLURM_LOCALID",
)
_NAME = re.compile(r"cpu|pinned|meta|cuda(:(0|[1-9][0-9]*))?")
_DLPACK_CUDA = (2, 13)  # device and managed memory

_loaded: dict[str, Device] = {"cpu": HOST, "meta": META}
rank_in_job_on_node: list[int] = []
"""As MPI tells it, once a mesh of all ranks has been made."""


def device_name(name: object) -> str:
    """`name` checked, or for None the default device's."""
    origin = ""
    if name is None:
        name, origin = os.environ.get("MPIARRAY_DEVICE") or "cpu", " in MPIARRAY_DEVICE"
    if isinstance(name, str) and _NAME.fullmatch(name):
        return name
    raise ValueError(
        f"unknown device {name!r}{origin}: use 'cpu', 'pinned', 'cuda', 'cuda:N' or 'meta'"
    )


def available_devices() -> tuple[str, ...]:
    """The kinds of device that this rank can use, except "meta"."""
    try:
        _cupy_and_gpu_count("cuda")
    except RuntimeError:
        return ("cpu",)
    return ("cpu", "pinned", "cuda")


def load_device(name: str, rank_on_node: int = 0) -> Device:
    """The device with this checked name. `rank_on_node`, within a mesh, is the last resort."""
    if name not in _loaded:
        cupy, count = _cupy_and_gpu_count(name)
        if name == "pinned":
            gpu = load_device("cuda", rank_on_node)
            assert isinstance(gpu, Cuda)
            _loaded[name] = Pinned(gpu)
        elif name == "cuda":
            known = (_launcher_local_rank(), *rank_in_job_on_node, rank_on_node)
            adopt_gpu(next(rank for rank in known if rank is not None) % count)
        elif (index := int(name.removeprefix("cuda:"))) < count:
            _loaded[name] = Cuda(name, cupy, index)
        else:
            raise RuntimeError(
                f"device {name!r} does not exist: the GPUs here are 0 to {count - 1}"
            )
    return _loaded[name]


def adopt_gpu(index: int) -> None:
    """Let "cuda" mean this GPU, unless it means one already."""
    if "cuda" not in _loaded:
        _loaded["cuda"] = Cuda("cuda", sys.modules["cupy"], index)


def can_be_own_gpu(index: int) -> bool:
    own = _loaded.get("cuda")
    return not isinstance(own, Cuda) or own.index == index


def select_gpu_early() -> None:
    """Some MPI transports allocate on the current GPU during MPI_Init.

    A failure is left for the first GPU array to report, when all ranks can be told.
    """
    with contextlib.suppress(RuntimeError, ValueError):
        name = device_name(None)
        if name.startswith("cuda:") or _launcher_local_rank() is not None:
            load_device(name)


def is_gpu_array(value: object) -> bool:
    cupy = sys.modules.get("cupy")
    return cupy is not None and isinstance(value, cupy.ndarray)


def as_block(value: Any) -> tuple[Block, int | None]:
    """A user's array as a block, without a copy, and the number of its GPU if it is on one."""
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack_device__"):
        return host_array(value), None
    if value.__dlpack_device__()[0] not in _DLPACK_CUDA:
        return np.from_dlpack(value), None
    cupy, _ = _cupy_and_gpu_count("cuda")
    block = value if is_gpu_array(value) else cupy.from_dlpack(value)
    return block, block.device.id


def _launcher_local_rank() -> int | None:
    """A batch script has a `SLURM_LOCALID` of 0, which all ranks of another launcher inherit."""
    is_step = os.environ.get("SLURM_STEP_NUM_TASKS", "1") != "1"
    settings = (
        os.environ.get(variable, "") for variable in _LOCAL_RANKS[: None if is_step else -1]
    )
    return next((int(setting) for setting in settings if setting.isdecimal()), None)


def _cupy_and_gpu_count(name: str) -> tuple[Any, int]:
    try:
        import cupy
    except ImportError as error:
        raise RuntimeError(
            f"device {name!r} needs CuPy, which cannot be imported ({error}). Install "
            "cupy-cuda12x or cupy-cuda13x to match your CUDA, or use device='cpu'"
        ) from error
    try:
        count, reason = cupy.cuda.runtime.getDeviceCount(), "none is visible"
    except cupy.cuda.runtime.CUDARuntimeError as error:
        count, reason = 0, str(error)
    if not count:
        raise RuntimeError(
            f"device {name!r} needs a GPU, but CUDA finds none ({reason}). Check the driver, "
            "CUDA_VISIBLE_DEVICES and the job's GPU request, or use device='cpu'"
        )
    return cupy, count
