"""The same workloads in other libraries. None of them is a dependency.

Each `with_` module has a function for each of its workloads, under the workload's name, that takes
the size and returns the call to time. Its `whole` turns that call's result into a NumPy array, and
its `session` is entered around both.
"""

from importlib import metadata
from typing import NamedTuple


class Peer(NamedTuple):
    title: str
    distribution: str
    module: str
    workloads: tuple[str, ...]

    def version(self) -> str | None:
        """None if it is not installed."""
        try:
            return metadata.version(self.distribution)
        except metadata.PackageNotFoundError:
            return None


_TRANSPOSES = ("rows_to_columns", "real_transform")
_GENERAL = ("add", "total", "stencil", "expression", "concatenation", "lookup", "product")

PEERS = {
    "heat": Peer("Heat", "heat", "with_heat", (*_GENERAL, *_TRANSPOSES)),
    "dtensor": Peer(
        "DTensor", "torch", "with_dtensor", (*_GENERAL, *_TRANSPOSES, "accumulation", "sorting")
    ),
    "mpi4py-fft": Peer("mpi4py-fft", "mpi4py-fft", "with_mpi4py_fft", _TRANSPOSES),
}
