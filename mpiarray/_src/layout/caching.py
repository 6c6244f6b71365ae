"""Geometry is built once and looked up afterwards."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

Function = TypeVar("Function", bound=Callable[..., Any])

CACHE_SIZE = 1024


def cached(function: Function) -> Function:
    """Remember a pure function's most recent results."""
    return cast(Function, functools.lru_cache(maxsize=CACHE_SIZE)(function))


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
