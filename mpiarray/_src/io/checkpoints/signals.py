"""Slurm's warning signal, turned into one answer for all ranks."""

import signal
import threading
from types import FrameType
from typing import Any

from ...comm.mesh import Mesh, channel_along, default_mesh, is_virtual, parent_of
from ...comm.opening import open_device
from ...comm.predicting import predict
from ...diagnostics.recording import call_as


class _Listener:
    """Notes the signal, and passes it on to a handler that the program had set."""

    def __init__(self) -> None:
        self.has_heard = False
        self._previous: Any = None
        self._is_listening = False

    def listen(self) -> None:
        # Python lets only the main thread set a handler.
        if not self._is_listening and threading.current_thread() is threading.main_thread():
            self._previous = signal.signal(signal.SIGUSR1, self._hear)
            signal.siginterrupt(signal.SIGUSR1, False)  # MPI's reads and writes must go on
            self._is_listening = True

    def require_listening(self) -> None:
        self.listen()
        if not self._is_listening:
            raise RuntimeError(
                "only the main thread can start to listen for SIGUSR1: create a Checkpointer "
                "there, or call stop_requested() there once"
            )

    def _hear(self, number: int, frame: FrameType | None) -> None:
        self.has_heard = True
        if callable(self._previous):
            self._previous(number, frame)


LISTENER = _Listener()


def all_ranks() -> Mesh:
    """Those of the communicator that the default mesh was made from."""
    mesh = default_mesh()
    return Mesh() if is_virtual(mesh) else parent_of(mesh)


def stop_requested() -> bool:
    """Whether any rank has had SIGUSR1, which ``sbatch --signal=USR1@300`` sends. It stays true.

    Collective: one `Allreduce` of 8 bytes. The signal is caught from the first call on, or from
    the creation of a `Checkpointer`.
    """
    return stop_requested_on(all_ranks())


def stop_requested_on(mesh: Mesh) -> bool:
    return call_as("stop_requested", _has_any_heard, (mesh,), {})


def _has_any_heard(mesh: Mesh) -> bool:
    device = open_device(mesh, "cpu")
    if not device.has_values:
        predict(device, mesh, "Allreduce", 8)
        return False
    LISTENER.require_listening()
    return bool(channel_along(mesh).largest(LISTENER.has_heard))
