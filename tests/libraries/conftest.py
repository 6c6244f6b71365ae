"""Other libraries on sharded automatic arrays. `SCIPY_ARRAY_API` must be set before they load."""

import warnings

import pytest

from mpiarray._src import settings

from ..ranks.conftest import folder  # noqa: F401

with warnings.catch_warnings(action="ignore"):  # of the NumPy that it was built against
    import netCDF4  # noqa: F401


@pytest.fixture(autouse=True)
def nothing_large_is_gathered(monkeypatch):
    """An array of over 2 KiB is sharded, and gathering one of over 4 KiB raises."""
    monkeypatch.setattr(settings, "SMALL_BYTES", 2**11)
    monkeypatch.setattr(settings, "GATHER_BYTES", 2**12)
