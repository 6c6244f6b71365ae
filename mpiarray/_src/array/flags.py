"""`DistArray.flags`."""

from dataclasses import dataclass, field
from typing import Any

from ..layout.strides import Strides, is_dense

_FLAG_LETTERS = {
    "A": "aligned",
    "C": "c_contiguous",
    "F": "f_contiguous",
    "O": "owndata",
    "W": "writeable",
}


@dataclass(unsafe_hash=True)
class Flags:
    """`DistArray.flags`: those of the whole array, as NumPy's would be. A block has its own."""

    c_contiguous: bool
    """Whether the nominal strides are dense in C order."""
    f_contiguous: bool
    """Whether they are dense in Fortran order."""
    writeable: bool
    """False for a scalar and for a read-only view. It can be set."""
    aligned: bool = True
    """Whether the nominal strides suit the dtype."""
    _array: Any = field(default=None, compare=False, repr=False)

    @staticmethod
    def _of(array: Any, strides: Strides, is_writeable: bool) -> "Flags":
        shape, orders = array.shape, (None, tuple(reversed(range(array.ndim))))
        c_order, fortran = (
            not array.size or is_dense(shape, strides, array.itemsize, o) for o in orders
        )
        is_aligned = not any(stride % array.dtype.alignment for stride in strides)
        return Flags(c_order, fortran, is_writeable, is_aligned, array)

    @property
    def contiguous(self) -> bool:
        """Another name of `c_contiguous`."""
        return self.c_contiguous

    @property
    def fortran(self) -> bool:
        """Another name of `f_contiguous`."""
        return self.f_contiguous

    @property
    def owndata(self) -> bool:
        """Whether the array is no view."""
        return self._array is None or self._array.base is None

    @property
    def forc(self) -> bool:
        """Whether the strides are dense in either order."""
        return self.c_contiguous or self.f_contiguous

    @property
    def fnc(self) -> bool:
        """Whether they are dense in Fortran order alone."""
        return self.f_contiguous and not self.c_contiguous

    def __setattr__(self, name: str, value: Any) -> None:
        if self._array is not None:
            if name != "writeable":
                raise AttributeError(f"the flag {name} cannot be set")
            self._array.setflags(write=bool(value))
            value = self._array.flags.writeable
        super().__setattr__(name, value)

    def __getitem__(self, name: str) -> bool:
        return getattr(self, _FLAG_LETTERS.get(name, name.lower()))

    def __setitem__(self, name: str, value: Any) -> None:
        setattr(self, _FLAG_LETTERS.get(name, name.lower()), value)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_array": None}
