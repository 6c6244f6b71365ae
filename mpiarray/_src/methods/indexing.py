"""Subscripts and iteration."""

import itertools
import operator
from collections.abc import Iterator
from types import EllipsisType, NoneType
from typing import Any

import numpy as np

from .. import settings
from ..array.distarray import INTEGERS, NUMBERS, DistArray, small_replica
from ..array.taping import tapes
from ..automatic.calls import Routes, call
from ..automatic.gathering import note
from ..automatic.operands import has_automatic
from ..automatic.results import automatic, conceal, explicit
from ..diagnostics.recording import dry_runs
from ..layout.index import selects_element
from ..layout.tiling import replicated
from ..numpy.declaring import StandIn
from ..numpy.indexing.advanced import is_advanced
from ..numpy.indexing.subscripts import getitem, setitem
from ..ops.subscripts import assign_to, element
from ..ops.views import index
from .binding import extends_distarray

_BASIC = frozenset({*INTEGERS, slice, NoneType, EllipsisType, str})
_NDARRAY = np.ndarray  # each lookup counts
_MANY_ELEMENTS = 50_000
_elements_read = itertools.count(1)
_VIEW = Routes.of(operator.getitem, operator.getitem)
_SELECTION = _VIEW._replace(name="select_by_key")
_ASSIGNMENT = Routes.of(operator.setitem, operator.setitem)


@extends_distarray
class _Indexing(DistArray):
    """A key of plain integers and slices goes straight to NumPy, or to a base operation."""

    def __getitem__(self, key: Any) -> Any:
        is_basic = type(key) in _BASIC or (type(key) is tuple and _BASIC.issuperset(map(type, key)))
        if tapes:
            conceal(self)
        whole = self._whole
        if whole is not None and is_basic:
            found = whole[key]
            if type(found) is not _NDARRAY:
                return found
            tiling = replicated(self._share.tiling.grid, found.shape)
            return small_replica(found, tiling, self._access, self)
        if dry_runs and (selection := dry_runs[-1].selection(self, key)) is not None:
            return selection
        if self._automatic:
            return _automatic_getitem(self, key)
        if is_basic and (ndim := self._share.tiling.ndim):
            return element(self, key) if selects_element(key, ndim) else index(self, key)
        return getitem(self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        is_basic = type(key) in _BASIC or (type(key) is tuple and _BASIC.issuperset(map(type, key)))
        whole = self._whole
        if whole is not None and is_basic and not (dry_runs or tapes):
            if type(value) in NUMBERS:
                whole[key] = value
                return
            if type(value) is DistArray and value._whole is not None:
                whole[key] = value._whole
                return
        if dry_runs and isinstance(value, StandIn):
            value.assign_to(self, key)
        elif self._automatic:
            _automatic_setitem(self, key, value)
        elif is_basic and (
            type(value) in NUMBERS or (type(value) is DistArray and not value._automatic)
        ):
            assign_to(self, key, value)
        else:
            setitem(self, key, value)

    def __iter__(self) -> Iterator[DistArray]:
        if not self.ndim:
            raise TypeError("iteration over a 0-d array")
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())


def _automatic_getitem(array: DistArray, key: Any) -> Any:
    if is_advanced(key):
        return call(_SELECTION, (array, key), {})
    if array._whole is None and not has_automatic((key,)):
        found = automatic(explicit(array)[key])
        if type(found) is not DistArray:
            _count_element(array)
        return found
    return call(_VIEW, (array, key), {})


def _count_element(array: DistArray) -> None:
    if next(_elements_read) % _MANY_ELEMENTS == 0 and array.nbytes <= settings.GATHER_BYTES:
        kib = -(-array.nbytes // 1024)
        advice = f"MPIARRAY_SMALL_KIB={kib} would replicate it"
        note(array.mesh.rank, f"reads a sharded array element by element, which is slow; {advice}")


def _automatic_setitem(array: DistArray, key: Any, value: Any) -> None:
    if array._whole is None and type(value) in NUMBERS and not (tapes or is_advanced(key)):
        explicit(array)[key] = value
    else:
        call(_ASSIGNMENT, (array, key, value), {})
