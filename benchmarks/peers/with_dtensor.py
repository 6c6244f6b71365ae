"""The workloads in PyTorch's DTensor, over gloo on loopback.

DTensor leaves many results replicated or partial, so each is brought to the hand-written layout.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import torch.distributed as dist
from by_hand import COMM
from measuring import Call
from torch.distributed.tensor import DTensor, Replicate, Shard, init_device_mesh
from workloads import smooth

from . import inputs


@contextmanager
def session() -> Iterator[None]:
    torch.set_num_threads(1)
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    folder = COMM.bcast(tempfile.mkdtemp() if COMM.rank == 0 else None)
    store = dist.FileStore(os.path.join(folder, "store"), COMM.size)
    dist.init_process_group("gloo", store=store, rank=COMM.rank, world_size=COMM.size)
    try:
        with init_device_mesh("cpu", (COMM.size,)):
            yield
        dist.destroy_process_group()
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def whole(result: Any) -> Any:
    return result.full_tensor().numpy() if isinstance(result, DTensor) else result


def split(block: Any, axis: int = 0) -> DTensor:
    return DTensor.from_local(torch.as_tensor(block), placements=[Shard(axis)])


def operands(shape: tuple[int, ...], count: int) -> list[DTensor]:
    return [split(inputs.rows(shape, seed)) for seed in range(count)]


def along(axis: int, x: DTensor) -> DTensor:
    return x.redistribute(placements=[Shard(axis)])


def replicated(x: DTensor) -> DTensor:
    return x.redistribute(placements=[Replicate()])


def add(n: int) -> Call:
    a, b = operands((n,), 2)
    return lambda: a + b


def total(n: int) -> Call:
    (a,) = operands((n,), 1)
    return lambda: float(a.sum().full_tensor())


def expression(n: int) -> Call:
    a, b, c = operands((n, n), 3)
    return lambda: a * b + c * 2.0 - a


def stencil(n: int) -> Call:
    (u,) = operands((n, n), 1)

    def step() -> DTensor:
        nonlocal u
        # A slice of a sharded axis is a gathered copy: gather once, and not for each slice.
        u = along(0, smooth(replicated(u)))
        return u

    return step


def rows_to_columns(n: int) -> Call:
    (a,) = operands((n, n), 1)
    return lambda: along(1, a)


def concatenation(n: int) -> Call:
    a, b = operands((n, n // 2), 2)
    return lambda: along(0, torch.cat([a, b]))


def lookup(n: int) -> Call:
    (x,), i = operands((n,), 1), split(inputs.indices(n))
    return lambda: along(0, x[i])


def accumulation(n: int) -> Call:
    (x, v), i = operands((n,), 2), split(inputs.indices(n))

    def step() -> DTensor:
        nonlocal x
        x = along(0, x.index_put((i,), v, accumulate=True))
        return x

    return step


def sorting(n: int) -> Call:
    (x,) = operands((n,), 1)
    return lambda: along(0, torch.sort(x).values)


def real_transform(n: int) -> Call:
    (x,) = operands((n, n, n), 1)
    return lambda: torch.fft.fft(along(1, torch.fft.rfft2(x)), dim=0)


def product(n: int) -> Call:
    a, b = operands((n, n), 2)
    return lambda: a @ replicated(b)
