"""The state of the simulated GPUs: which is current, and what their streams have pending."""

import os
import sys

import numpy as np

SCALAR_BYTES = 64
_ASKED_FOR = {"__array__", "binomial", "readable"}
"""The functions of mpiarray that may bring an array to the host."""


class Misuse(AssertionError):
    """On a real GPU this would corrupt data, crash, or waste the interconnect."""


class Machine:
    def __init__(self):
        self.current = 0
        self.pending = {}
        self.exports = self.pinned_allocations = self.bytes_downloaded = 0

    @property
    def gpu_count(self):
        return int(os.environ.get("SIMULATED_GPUS", "2"))

    @property
    def mpi_is_cuda_aware(self):
        return os.environ.get("SIMULATED_CUDA_AWARE") == "1"

    def launch(self, on_completion=None):
        queue = self.pending.setdefault(self.current, [])
        if on_completion:
            queue.append(on_completion)

    def synchronize(self):
        for complete in self.pending.pop(self.current, []):
            complete()

    def run_until(self, gpu, event):
        """Later work stays pending."""
        while not event.done:
            self.pending[gpu].pop(0)()

    def check_current(self, gpu):
        if gpu != self.current:
            raise Misuse(f"an array on GPU {gpu} is used while GPU {self.current} is current")

    def check_export(self, gpu):
        if not self.mpi_is_cuda_aware:
            raise Misuse("a device pointer is given to an MPI that is not CUDA-aware")
        if gpu in self.pending:
            raise Misuse("a buffer is given to MPI while its stream has work pending")
        self.exports += 1

    def upload(self, source):
        """The copy may read `source` at any time until the stream is synchronised."""
        before = source.tobytes()

        def complete():
            if source.tobytes() != before:
                raise Misuse("host memory changed while a copy from it was pending")

        self.launch(complete)

    def download(self, target, values):
        """Until the stream is synchronised, `target` holds garbage."""
        self.bytes_downloaded += values.nbytes
        if values.nbytes > SCALAR_BYTES and self.mpi_is_cuda_aware:
            _check_asked_for()
        snapshot = values.copy()
        target[...] = garbage(target.shape, target.dtype)
        self.launch(lambda: target.__setitem__(..., snapshot))


def _check_asked_for():
    frame, callers = sys._getframe(), set()
    while frame:
        module = frame.f_globals.get("__name__", "")
        if module.startswith("mpiarray.") and not module.startswith("mpiarray._src.cli"):
            callers |= {module, frame.f_code.co_name}
        if module == "mpiarray._src.cli.doctor" and frame.f_locals.get("mode") == "staged":
            return  # it stages on purpose
        frame = frame.f_back
    if "mpiarray._src.comm.staging" in callers or (callers and not callers & _ASKED_FOR):
        raise Misuse("a bulk copy to the host in direct mode")


def garbage(shape, dtype):
    block = np.empty(shape, dtype)
    block.reshape(-1).view(np.uint8)[...] = 1 if block.dtype == bool else 0x5B
    return block


MACHINE = Machine()
