"""NumPy's generators, with automatic arrays for results, and seeds that the ranks agree on."""

import copy
import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..array.distarray import INTEGERS, NUMBERS, DistArray
from ..array.taping import before_draw
from ..automatic.calls import CHEAP
from ..automatic.results import placed
from ..comm.lockstep import in_lockstep
from ..comm.mesh import is_alone
from ..diagnostics.recording import call_as, dry_runs, refuse_in_trace
from ..dispatch.polling import from_first_rank
from ..numpy.random.generator import random_seed
from .callbacks import watch, watching
from .streams import Draw

_BY_LENGTHS = {"rand": "random_sample", "randn": "standard_normal"}


def agreed(seed: Any) -> Any:
    """A seed that NumPy takes. Without one, the call is collective."""
    if isinstance(seed, DistArray):
        seed = np.asarray(seed)[()]
    is_plain = type(seed) in NUMBERS or isinstance(seed, list | tuple | np.ndarray)
    if is_plain and in_lockstep():  # it may come from the clock
        return from_first_rank(lambda: seed)
    return random_seed() if seed is None else seed


class _Drawing:
    """The methods draw from `_plain`, of NumPy's own class, so that they never call each other."""

    _plain: Any
    _is_unseeded = False
    """Whether the program has neither set the state nor seen it."""

    def bytes(self, length: int) -> bytes:
        """Random bytes, the same on every rank."""
        return self._source().bytes(length)

    def _source(self) -> Any:
        refuse_in_trace("draws random numbers")
        before_draw()
        if watching:
            watch(self._plain)
        is_explained = dry_runs and dry_runs[-1].device is not None  # which changes nothing
        return copy.deepcopy(self._plain) if is_explained else self._plain


def _method(kind: type, name: str) -> Callable[..., Any]:
    """The method `name` of NumPy's class, for one of ours."""
    general = _BY_LENGTHS.get(name, name)
    parameters = list(inspect.signature(getattr(kind, general)).parameters)[1:]
    size_at = parameters.index("size") if "size" in parameters and name != "choice" else -1

    @functools.wraps(getattr(kind, name))
    def method(self: _Drawing, /, *args: Any, **kwargs: Any) -> Any:
        source = self._source()
        args = (args,) if args and name in _BY_LENGTHS else args
        if not kwargs and NUMBERS.issuperset(map(type, args[:size_at])):  # the fast path
            if len(args) <= size_at:
                return getattr(source, general)(*args)
            if len(args) == size_at + 1 > 0 and _is_small_size(args[-1]):
                return placed(getattr(source, general)(*args))
        where: dict[str, Any] = {k: kwargs.pop(k) for k in ("layout", "device") if k in kwargs}
        if len(args) > len(parameters) or not {*kwargs} <= {*parameters[len(args) :]}:
            return getattr(source, name)(*args, **kwargs)  # for NumPy's own message
        given = dict(zip(parameters, args, strict=False)) | kwargs
        return Draw(source, general, given, where, self._is_unseeded).result()

    return method


def _is_small_size(size: Any) -> bool:
    lengths = size if type(size) is tuple else (size,)
    return INTEGERS.issuperset(map(type, lengths)) and math.prod(map(int, lengths)) <= CHEAP


def _with_methods(kind: type) -> Callable[[type], type]:
    def add(cls: Any) -> Any:
        for name, member in vars(kind).items():
            if not name.startswith("_") and callable(member) and getattr(cls, name) is member:
                setattr(cls, name, _method(kind, name))
        cls.__module__ = "mpiarray.numpy.random"
        return cls

    return add


@_with_methods(np.random.Generator)
class Generator(_Drawing, np.random.Generator):
    """NumPy's `Generator`, bit for bit. Its methods also take ``layout=`` and ``device=``."""

    def __init__(self, bit_generator: np.random.BitGenerator) -> None:
        np.random.Generator.__init__(self, bit_generator)
        self._plain = np.random.Generator(bit_generator)

    @property
    def bit_generator(self) -> Any:
        """Its `state` is the same on every rank."""
        self._is_unseeded = False
        return self._plain.bit_generator

    def spawn(self, n_children: int) -> list[Any]:
        """Independent generators, the same on every rank."""
        return [Generator(bits) for bits in self._plain.bit_generator.spawn(n_children)]

    def __reduce__(self) -> Any:
        return Generator, (self.bit_generator,)


def default_rng(seed: Any = None) -> Any:
    """NumPy's default generator. A seed must be equal on every rank; without one, collective."""
    if isinstance(seed, Generator):
        return seed
    plain = seed._plain if isinstance(seed, RandomState) else agreed(seed)
    generator = Generator(np.random.default_rng(plain).bit_generator)
    generator._is_unseeded = seed is None
    return generator


@_with_methods(np.random.RandomState)
class RandomState(_Drawing, np.random.RandomState):
    """NumPy's `RandomState`, bit for bit. Without a seed, making one is collective."""

    def __init__(self, seed: Any = None) -> None:
        given = np.random.MT19937(random_seed()) if seed is None else agreed(seed)
        self._plain, self._is_unseeded = np.random.RandomState(given), seed is None
        np.random.RandomState.__init__(self, self._plain._bit_generator)

    def seed(self, seed: Any = None) -> None:
        """Restart the stream. Without a seed, the call is collective."""
        if seed is None:
            self._plain.set_state(np.random.MT19937(random_seed()).state)
        else:
            self._plain.seed(agreed(seed))
        self._is_unseeded = seed is None

    def get_state(self, legacy: bool = True) -> Any:
        """The state, which is the same on every rank."""
        self._is_unseeded = False
        return self._source().get_state(legacy)

    def set_state(self, state: Any) -> None:
        """Go on from what `get_state` gave."""
        self._plain.set_state(state)
        self._is_unseeded = False

    def __reduce__(self) -> Any:
        return RandomState, (self._plain._bit_generator,), self.get_state(legacy=False)

    def __setstate__(self, state: Any) -> None:
        self.set_state(state)


class GlobalState(RandomState):
    """NumPy's own hidden generator, so that SciPy and we draw from one stream."""

    def __init__(self) -> None:
        self._plain, self._is_agreed, self._was_unseeded = np.random.mtrand._rand, False, True

    @property
    def _is_unseeded(self) -> bool:
        # NumPy's own `seed`, which a library may call, drops the seed sequence.
        return self._was_unseeded and self._plain._bit_generator.seed_seq is not None

    @_is_unseeded.setter
    def _is_unseeded(self, is_unseeded: bool) -> None:
        self._was_unseeded = is_unseeded

    def seed(self, seed: Any = None) -> None:
        """Restart the global stream. Without a seed, this or the first draw is collective."""
        super().seed(seed)
        self._is_agreed = True

    def set_state(self, state: Any) -> None:
        """Go on from what `get_state` gave."""
        super().set_state(state)
        self._is_agreed = True

    def _source(self) -> Any:
        if not (self._is_agreed or dry_runs or is_alone()):
            self.agree()
        return super()._source()

    def agree(self) -> None:
        """Give every rank the state of rank 0. Collective."""
        own_state = functools.partial(self._plain.get_state, legacy=False)
        self._plain.set_state(call_as("random_seed", from_first_rank, (own_state,), {}))
        self._is_agreed = True


GLOBAL = GlobalState()
