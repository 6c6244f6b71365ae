"""xarray across ranks. Importing this gives `Dataset` and `DataArray` the accessor ``.mpi``."""

import xarray as _xarray

from ._src.interop.labelled.accessor import Accessor
from ._src.interop.labelled.opening import open_dataset, open_mfdataset
from ._src.publishing import publish as _publish

__all__ = ["Accessor", "open_dataset", "open_mfdataset"]

_xarray.register_dataset_accessor("mpi")(Accessor)
_xarray.register_dataarray_accessor("mpi")(Accessor)
_publish(__name__)
