from types import SimpleNamespace

from ._machine import MACHINE


class Device:
    def __init__(self, device=None):
        self.id = MACHINE.current if device is None else device

    @property
    def pci_bus_id(self):
        return f"0000:{self.id:02x}:00.0"

    def use(self):
        if self.id >= MACHINE.gpu_count:
            raise runtime.CUDARuntimeError("cudaErrorInvalidDevice: invalid device ordinal")
        MACHINE.current = self.id


class Stream:
    def synchronize(self):
        MACHINE.synchronize()


class Event:
    done = True

    def __init__(self, disable_timing=False):
        self._gpu = MACHINE.current

    def record(self):
        self.done = False
        MACHINE.launch(lambda: setattr(self, "done", True))

    def synchronize(self):
        MACHINE.run_until(self._gpu, self)


def get_current_stream():
    return Stream()


class _CUDARuntimeError(RuntimeError):
    pass


def _count():
    if not MACHINE.gpu_count:
        raise runtime.CUDARuntimeError("cudaErrorNoDevice: no CUDA-capable device is detected")
    return MACHINE.gpu_count


runtime = SimpleNamespace(
    CUDARuntimeError=_CUDARuntimeError,
    getDeviceCount=_count,
    getDeviceProperties=lambda device: {"name": b"Simulated"},
)
