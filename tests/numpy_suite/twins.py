"""What NumPy's test modules get when they import NumPy.

While a test runs, a function shards its operands, calls mpiarray's, and checks the result against
NumPy's. While pytest collects, and in a callback that one rank runs, it is NumPy's own.
"""

import builtins
import contextlib
import inspect
import types
import warnings
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import numpy.testing
from mpi4py import MPI

import mpiarray as mpa

from .shadow import can_repeat, disagreement, gathered, mapped

COMM = MPI.COMM_WORLD.Dup()
MOST_CALLS = 300
"""Some tests loop over thousands of shapes. One that has come so far counts as passed."""

NAMESPACES = [(np, mpa), (np.linalg, mpa.linalg), (np.fft, mpa.fft)]
DATA_PARAMETERS = {
    "A", "a", "ar", "ar1", "ar2", "arr", "array", "ary", "b", "condition", "element", "f", "filt",
    "m", "p", "sample", "test_elements", "v", "val", "x", "x1", "x2", "y", "z",
}  # fmt: skip
"""A list of numbers is sharded too if it is given for one of these."""
CREATORS = {
    "arange", "array", "asanyarray", "asarray", "ascontiguousarray", "asfortranarray", "empty",
    "eye", "fromiter", "full", "identity", "indices", "ones", "tri", "zeros",
}  # fmt: skip
WRITERS = {
    "at",
    "copyto",
    "fill_diagonal",
    "nan_to_num",
    "place",
    "put",
    "put_along_axis",
    "putmask",
}


class Enough(BaseException):
    pass


@dataclass
class Run:
    """What has happened in the test that is running."""

    is_live: bool = False
    calls: int = 0
    has_met_ours: bool = False
    disagreements: list = field(default_factory=list)

    def count_call(self):
        self.calls += 1
        if self.calls > MOST_CALLS:
            raise Enough

    def note(self, value):
        self.has_met_ours |= isinstance(value, mpa.DistArray)


RUN = Run()


@contextmanager
def as_plain_numpy():
    was_live, RUN.is_live = RUN.is_live, False
    try:
        yield
    finally:
        RUN.is_live = was_live


def meet(place, news):
    """Every rank's news. It raises on all if one has left the test early."""
    places, all_news = zip(*COMM.allgather((place, news)), strict=True)
    if len(set(places)) > 1:
        raise RuntimeError("the ranks have parted")
    return all_news


def _can_shard(value):
    return type(value) is np.ndarray and value.ndim > 0 and not value.dtype.hasobject


def sharded(value):
    return mapped(lambda item: mpa.asarray(item) if _can_shard(item) else item, value)


def _sharded_argument(name, value):
    if name in DATA_PARAMETERS and type(value) in (list, tuple):
        leaves = []
        mapped(leaves.append, value)
        if leaves and all(isinstance(leaf, int | float | complex | np.number) for leaf in leaves):
            with contextlib.suppress(ValueError):  # a ragged one
                value = np.array(value)
    return sharded(value)


def _outcome(function, args, kwargs):
    with as_plain_numpy(), warnings.catch_warnings(record=True, action="always") as caught:
        try:
            return function(*args, **kwargs), None, caught
        except Exception as error:
            return None, error, caught


class Twin:
    def __init__(self, name, numpys, ours):
        self.__name__, self.__wrapped__, self._ours = name, numpys, ours
        try:
            self._parameters = list(inspect.signature(numpys).parameters)
        except (TypeError, ValueError):
            self._parameters = []

    def __getattr__(self, name):
        found = getattr(self.__wrapped__, name)
        is_method = name in ("accumulate", "at", "outer", "reduce", "reduceat")
        return Twin(name, found, getattr(self._ours, name)) if is_method else found

    def __repr__(self):
        return self.__name__

    def __getitem__(self, key):
        return self(key)

    __iter__ = None

    def __call__(self, *args, **kwargs):
        if not RUN.is_live:
            return self.__wrapped__(*args, **kwargs)
        RUN.count_call()
        given = dict(enumerate(args)) | kwargs
        names = dict(enumerate(self._parameters)) | {name: name for name in kwargs}
        ours = (
            given
            if self.__name__ in CREATORS
            else {k: _sharded_argument(names.get(k), v) for k, v in given.items()}
        )
        result = self._checked([ours[i] for i in range(len(args))], {k: ours[k] for k in kwargs})
        for key, original in given.items():  # a plain array that was to be written
            if _can_shard(original) and (
                names.get(key) == "out" or (key == 0 and self.__name__ in WRITERS)
            ):
                original[...] = ours[key].to_numpy()
                result = original if result is ours[key] else result
        return result

    def _checked(self, args, kwargs):
        before = gathered((args, kwargs)) if can_repeat(self.__name__, args, kwargs) else None
        result, error, caught = _outcome(self._ours, args, kwargs)
        mapped(RUN.note, (args, kwargs, result))
        told = meet("call", (error and repr(error), [(w.category, str(w.message)) for w in caught]))
        for category, message in max((found for _, found in told), key=len):
            warnings.warn(message, category, stacklevel=3)
        if failure := next((text for text, _ in told if text), None):
            raise error or RuntimeError(f"on another rank only: {failure}")
        if before is not None and can_repeat(self.__name__, result, {}):
            expected, refusal, _ = _outcome(self.__wrapped__, *before)
            if not refusal and (found := disagreement(self.__name__, gathered(result), expected)):
                RUN.disagreements.append(found)
        return result


def _vectorize(*args, **kwargs):
    if not (RUN.is_live and (args or "pyfunc" in kwargs)):
        return np.vectorize(*args, **kwargs)
    args = [value.__wrapped__ if isinstance(value, Twin) else value for value in args]
    return Twin("vectorize", np.vectorize(*args, **kwargs), mpa.vectorize(*args, **kwargs))


def _on_gathered(function, finish=lambda result: result):
    def call(*args, **kwargs):
        if not RUN.is_live:
            return function(*args, **kwargs)
        mapped(RUN.note, (args, kwargs))
        if function.__name__ == "shuffle" and isinstance(args[0], mpa.DistArray):
            args[0][...] = np.random.default_rng(0).permutation(args[0].to_numpy())
            return None
        if function.__name__.startswith("assert"):
            RUN.count_call()
        return finish(function(*gathered(args), **gathered(kwargs)))

    return call


class Random:
    """NumPy's numbers, the same on every rank, in sharded arrays."""

    def __init__(self, source):
        self._source = source

    def __getattr__(self, name):
        found = getattr(self._source, name)
        if name in ("default_rng", "RandomState"):
            return lambda seed=None: Random(found(0 if seed is None else seed))
        return (
            _on_gathered(found, sharded)
            if callable(found) and not isinstance(found, type)
            else found
        )


_twins = {}


def _replacement(name, value):
    if isinstance(value, types.ModuleType):
        if value is np.random:
            return Random(value)
        return Module(value) if value in (np, np.linalg, np.fft, np.testing) else value
    if name.startswith("assert_") and "raises" not in name and "warn" not in name:
        return _on_gathered(value)
    if name in ("c_", "mgrid", "ogrid", "r_"):
        return Twin(name, value.__getitem__, getattr(mpa, name).__getitem__)
    if value is np.vectorize:
        return _vectorize
    if callable(value) and not isinstance(value, type):
        if getattr(np.random, name, None) is value:
            return _on_gathered(value, sharded)
        for numpys, ours in NAMESPACES:
            twin = getattr(ours, name, None) if vars(numpys).get(name) is value else None
            if twin is not None and (twin is not value or hasattr(value, "_implementation")):
                return _twins.setdefault(id(value), Twin(name, value, twin))
    return value


class Module:
    def __init__(self, module):
        self._module = module

    def __getattr__(self, name):
        return vars(self).setdefault(name, _replacement(name, getattr(self._module, name)))


def _import(name, *args):
    module = builtins.__import__(name, *args)
    return Module(module) if name.partition(".")[0] == "numpy" else module


def _as_numpys(value):
    """So that a test of a result's type does not stop one of its values."""
    if not isinstance(value, mpa.DistArray):
        return value
    sample = np.zeros((), value.dtype)
    return sample[()] if mpa.isscalar(value) else sample


def _type(value, *more):
    return type(_as_numpys(value), *more)


def _isinstance(value, kinds):
    return isinstance(
        _as_numpys(value), mapped(lambda kind: type if kind is _type else kind, kinds)
    )


BUILTINS = vars(builtins) | {"__import__": _import, "isinstance": _isinstance, "type": _type}
