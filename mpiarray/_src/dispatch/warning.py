from ..diagnostics.source import warn

__all__ = ["warn"]
