"""Where blocks live: one interface in front of each kind of memory."""

from .base import Block, Device
from .host import HOST

__all__ = ["HOST", "Block", "Device"]
