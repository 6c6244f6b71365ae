"""What an automatic array has of NumPy's, besides its operations."""

from typing import Any

from ..array.distarray import DistArray, replica
from ..array.table import hook
from ..comm.lockstep import in_lockstep
from ..layout.region import ShapeLike
from ..numpy.indexing.flat import Flat
from ..numpy.printing import summary_for_all
from ..automatic.calls import Routes, by_operation, call
from ..automatic.operands import Operands
from ..automatic.results import automatic, explicit


@hook
def automatic_text(array: DistArray) -> str:
    return summary_for_all(explicit(array)) if in_lockstep() and array.has_values else repr(array)


@hook
def set_automatic_shape(array: DistArray, shape: ShapeLike) -> None:
    if array._whole is None:
        changed = explicit(array)
        changed.shape = shape
    else:
        whole = array._whole[...]
        whole.shape = shape
        changed = replica(whole, array.mesh)
    become(array, changed)


@hook
def resize_automatic(array: DistArray, shape: ShapeLike) -> None:
    def resize(view: DistArray) -> DistArray:
        view.resize(shape)
        return view[...]

    resized = by_operation(Routes("resize", resize, resize), Operands((array,), {}))
    become(array, resized)


def become(array: DistArray, other: DistArray) -> None:
    other = automatic(other)
    array._share, array._strides, array._whole = other._share, other._strides, other._whole


@hook
def automatic_attribute(array: DistArray, name: str) -> Any:
    if name == "_numba_type_":
        from ..dropin.compiled import array_type  # Numba has asked, so it is there

        return array_type(array)
    if array._whole is None:
        raise AttributeError(f"{array!r} has no attribute {name!r}: no rank has all its memory")
    return getattr(array._whole, name)


def _read_flat(array: Any, key: Any) -> Any:
    return array.flat[key]


def _write_flat(array: Any, key: Any, values: Any) -> None:
    array.flat[key] = values


class _Flat(Flat):
    def __getitem__(self, key: Any) -> Any:
        return call(Routes("flat", _read_flat, _read_flat), (self._array, key), {})

    def __setitem__(self, key: Any, values: Any) -> None:
        call(Routes("flat", _write_flat, _write_flat, writes=True), (self._array, key, values), {})


@hook
def automatic_flat(array: DistArray) -> Flat:
    return _Flat(array)
