"""What a hand-written program needs to run on either device."""

from typing import Any

import numpy as np
from mpi4py import MPI

import mpiarray as mpa
from mpiarray._src.comm.opening import cuda_awareness

COMM = MPI.COMM_WORLD


class Cpu:
    name = "cpu"

    def array(self, values: Any) -> Any:
        return np.array(values)

    def to_host(self, array: Any) -> Any:
        return array

    def synchronize(self) -> None:
        """NumPy returns when it is done."""

    def send(self, routine: Any, send: Any, receive: Any) -> None:
        """Call `routine(send, receive)` with buffers that MPI can take."""
        routine(send, receive)


class Gpu:
    name = "cuda"

    def __init__(self) -> None:
        mpa.zeros(1, device="cuda")  # selects this rank's GPU
        import cupy
        import cupyx

        self.cupy, self.empty_pinned = cupy, cupyx.empty_pinned
        self.direct = cuda_awareness(mpa.Mesh()).aware
        self.pinned: dict[Any, Any] = {}

    def array(self, values: Any) -> Any:
        return self.cupy.asarray(values, blocking=True)

    def to_host(self, array: Any) -> Any:
        return self.cupy.asnumpy(array)

    def synchronize(self) -> None:
        self.cupy.cuda.get_current_stream().synchronize()

    def send(self, routine: Any, send: Any, receive: Any) -> None:
        if self.direct:
            self.synchronize()
            routine(send, receive)
            return
        outgoing, incoming = self._twin("send", send), self._twin("receive", receive)
        routine(self.cupy.asnumpy(send, out=outgoing), incoming)
        receive.set(incoming)
        self.synchronize()

    def _twin(self, purpose: str, array: Any) -> Any:
        key = purpose, array.shape
        if key not in self.pinned:
            self.pinned[key] = self.empty_pinned(array.shape, array.dtype)
        return self.pinned[key]


Device = Cpu | Gpu
