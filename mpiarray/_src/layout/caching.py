"""Geometry is built once and looked up afterwards."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

Function = TypeVar("Function", bound=Callable[..., Any])

CACHE_SIZE = 1024
CACHE_BYTES = 2**28
"""What grows with the rank count, such as plans, takes at most about this in all caches."""

forgetters: list[Callable[[], None]] = []
"""Each empties a cache that may hold tilings or plans."""
_charged = 0


def cached(function: Function) -> Function:
    """Remember a pure function's most recent results."""
    remembering = functools.lru_cache(maxsize=CACHE_SIZE)(function)
    forgetters.append(remembering.cache_clear)
    return cast(Function, remembering)


def charge(nbytes: int) -> None:
    """Count a new object that caches may hold, and empty them all once they may be full.

    Entries refer to each other, so dropping only the oldest would free nothing.
    """
    global _charged
    if _charged + nbytes > CACHE_BYTES:
        forget()
    _charged += nbytes


def forget() -> None:
    global _charged
    _charged = 0
    for empty in forgetters:
        empty()


class Interned(type):
    """Metaclass under which equal arguments give the same object.

    Hashing and comparing instances then costs the same at any rank count.
    """

    def __init__(cls, *definition: Any) -> None:
        super().__init__(*definition)
        cls._alive: WeakValueDictionary[tuple[Any, ...], Any] = WeakValueDictionary()

    def __call__(cls, *fields: Any) -> Any:
        instance = cls._alive.get(fields)
        if instance is None:
            instance = cls._alive[fields] = super().__call__(*fields)
        return instance
