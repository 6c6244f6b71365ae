"""Skipping what an older NumPy lacks or answers differently. The package follows NumPy 2.4."""

import numpy as np
import pytest

CHANGED_IN = {
    "2.1": ["cumulative_", "unstack", "2**70", '"stone"', "broadcast_arrays(a[0], 1)"],
    "2.2": ["trim_zeros"],
    "2.3": ["count_nonzero(n)", "count_nonzero(a.astype", "a.flat[k.flat]"],
    "2.4": ["weights=0 * n", "a.flat[()]", "a.flat[v > 0]", "a.flat.__setitem__((), 1)"],
}
"""Parts of the cases that are written as text, by the release that brought their behaviour."""


def has_numpy(version):
    return np.lib.NumpyVersion(np.__version__) >= f"{version}.0"


def require_numpy(version):
    if not has_numpy(version):
        pytest.skip(f"needs NumPy {version}")


def require_numpy_for(line):
    for version, parts in CHANGED_IN.items():
        if any(part in line for part in parts):
            require_numpy(version)
