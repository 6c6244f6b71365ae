"""Where blocks live: one interface in front of each kind of memory."""

from .base import Block, Device
from .host import HOST

__all__ = ["HOST", "Block", "Device", "device_holding", "find_device"]


def find_device(device: str | None) -> Device:
    """The device with this name; the default one for None."""
    if device in (None, "cpu"):
        return HOST
    raise ValueError(f"unknown device {device!r}: the only one is 'cpu'")


def device_holding(block: object) -> tuple[Device, Block]:
    """A user's array as a block without a copy, and the device that it is on."""
    return HOST, HOST.from_host(block)
