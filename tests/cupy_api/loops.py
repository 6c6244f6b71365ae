"""NumPy's elementwise ufuncs, and those of their loops whose dtypes a GPU has."""

import numpy as np
import pytest

each_ufunc = pytest.mark.parametrize(
    "ufunc",
    sorted({f for f in vars(np).values() if isinstance(f, np.ufunc) and not f.signature}, key=str),
    ids=str,
)


def gpu_loops(ufunc):
    return [types for types in ufunc.types if set(types) <= set("?bBhHiIlLqQefdFD->")]
