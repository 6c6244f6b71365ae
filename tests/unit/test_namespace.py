import inspect

import numpy as np
import pytest
import scipy.fft

import mpiarray as mpa
from mpiarray._src.publishing import DEFINED_IN

from ..versions import require_numpy

OURS = {"Box", "DistArray", "Layout", "Mesh", "Owner", "Partial", "Replicate", "Shard"}
OURS |= {"distribute", "from_local", "blockwise", "explain", "cat", "from_blocks", "Halo", "show"}
OURS |= {"gather", "scatter", "scatter_add", "slice_scatter", "index_put"}
OURS |= {"Checkpointer", "stop_requested", "fuse", "jit", "map_overlap"}
OURS |= {"custom_vjp", "grad", "loop", "stop_gradient", "value_and_grad", "vjp"}
OURS |= {"sliding_window_view"}  # NumPy has it in lib.stride_tricks
MODULES = {"fft", "lib", "linalg", "random", "testing", "typing"}
OWN_OBJECTS = {"__array_namespace_info__", "c_", "mgrid", "ndarray", "ogrid", "r_", "vectorize"}
ADDED = {"layout", "device", "out", "descending", "dtype", "reproducible", "dataset"}
ADDED |= {"key", "decode"}
NOT_TAKEN = {"like", "ndmax"}
RENAMED = {"start_or_stop": "start", "prototype": "a"}  # positional only, in NumPy


def test_no_name_has_another_meaning_than_in_numpy():
    require_numpy("2.4")
    assert {name for name in mpa.__all__ if not hasattr(np, name)} == OURS
    # For `record`, see docs/reference.md.
    for name in set(mpa.__all__) - OURS - MODULES - OWN_OBJECTS - {"record"}:
        ours, numpys = getattr(mpa, name), getattr(np, name)
        if isinstance(numpys, np.ufunc):
            assert ours.__wrapped__ is numpys
        elif ours is not numpys:
            assert_same_parameters(ours, numpys)
    for module in ("fft", "linalg"):
        for name in set(getattr(mpa, module).__all__) - {"LinAlgError"}:
            theirs = getattr(getattr(np, module), name, None) or getattr(scipy.fft, name)
            assert_same_parameters(getattr(getattr(mpa, module), name), theirs)


def assert_same_parameters(ours, numpys):
    if DEFINED_IN[ours].endswith(".serial"):  # these pass their arguments on to NumPy's
        return
    mine, theirs = (inspect.signature(function).parameters for function in (ours, numpys))
    assert set(mine) - set(theirs) <= {*ADDED, *RENAMED.values()}, ours
    assert set(theirs) - set(mine) <= NOT_TAKEN | set(RENAMED), ours
    positional = [name for name, p in theirs.items() if p.kind is p.POSITIONAL_OR_KEYWORD]
    assert [name for name in mine if name in positional] == positional, ours


def test_without_a_distarray_functions_return_numpys_result():
    a = np.arange(4.0)
    assert type(mpa.sum(a)) is type(mpa.linalg.norm(a)) is type(mpa.sin(1)) is np.float64
    assert type(mpa.add(a, 1)) is type(mpa.transpose(a)) is type(mpa.cumsum([1])) is np.ndarray


def test_a_missing_function_says_so():
    with pytest.raises(AttributeError, match=r"numpy\.memmap has no distributed version"):
        mpa.memmap  # noqa: B018
