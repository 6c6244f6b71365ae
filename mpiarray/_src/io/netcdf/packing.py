"""The CF conventions' packed values and fill values."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...devices.base import DType


class Packing(NamedTuple):
    """A stored value stands for ``value * scale_factor + add_offset``, unless it is a fill."""

    scale_factor: Any = None
    add_offset: Any = None
    fills: tuple[Any, ...] = ()
    is_unsigned: bool = False

    @staticmethod
    def of(attributes: Mapping[str, Any], dtype: DType) -> "Packing":
        """Attributes that are no numbers are ignored, and so is a fill value of NaN."""

        def numbers(name: str) -> list[Any]:
            values = np.ravel(attributes.get(name, ()))
            return list(values[values == values]) if values.dtype.kind in "iuf" else []

        if dtype.kind not in "iuf":
            return Packing()
        scale, offset = (next(iter(numbers(n)), None) for n in ("scale_factor", "add_offset"))
        flag = attributes.get("_Unsigned") if dtype.kind == "i" else None
        is_unsigned = isinstance(flag, str | bytes) and flag.lower() in ("true", b"true")
        return Packing(
            scale, offset, (*numbers("_FillValue"), *numbers("missing_value")), is_unsigned
        )

    def __str__(self) -> str:
        given = {"scale_factor": self.scale_factor, "add_offset": self.add_offset}
        texts = [f"{name}={value}" for name, value in given.items() if value is not None]
        texts += [f"the fill value {fill}" for fill in dict.fromkeys(self.fills)]
        return ", ".join(texts + ["_Unsigned"] * self.is_unsigned)

    def dtype_for(self, stored: DType) -> DType:
        """The narrowest float that holds the stored values and the factors."""
        factors = [x.dtype for x in (self.scale_factor, self.add_offset) if x is not None]
        if not (factors or self.fills):
            return self._as_stored(stored)
        return np.result_type(stored, np.float32, *factors)

    def _as_stored(self, dtype: DType) -> DType:
        return np.dtype(dtype.str.replace("i", "u")) if self.is_unsigned else dtype

    def unpack(self, stored: NDArray[Any], values: NDArray[Any]) -> None:
        meant = values[...] = stored.view(self._as_stored(stored.dtype))
        with np.errstate(over="ignore"):
            for fill in self.fills:
                fill = stored.dtype.type(fill) if stored.dtype.kind == "f" else fill
                values[(stored == fill) | (meant == fill)] = np.nan
        if self.scale_factor is not None:
            values *= self.scale_factor
        if self.add_offset is not None:
            values += self.add_offset
