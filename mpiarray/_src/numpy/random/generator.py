"""`Generator`, and seeds for it that are the same on every rank."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from ...array.distarray import DistArray
from ...dispatch.arguments import scalar_values
from ...dispatch.operation import Function
from ...dispatch.polling import from_first_rank
from ...layout.layout import Layout
from ...layout.region import ShapeLike
from ..declaring import entry_point
from . import choosing, distributions, permutations, quantiles
from .distributions import COUNT, FLOAT, bounded, not_negative, real_parameter
from .drawing import Request
from .integers import as_bound, integers
from .stream import Stream

Size = ShapeLike | None
Sample = DistArray | Any
"""An array; or, as in NumPy, a number if there is no size and the parameters are numbers."""


def _method(function: Function) -> Function:
    return entry_point(function, f"random.{function.__name__}")


class Generator:
    """Random arrays that are the same in every layout, at every rank count and on every device.

    Every rank makes the same calls in the same order. Drawing sends nothing. A distributed
    parameter is checked by reductions and moved to the result; an array is sampled by `take`.
    """

    def __init__(self, bit_generator: np.random.PCG64) -> None:
        if not isinstance(bit_generator, np.random.PCG64):
            raise TypeError(f"the bit generator must be a PCG64, not {bit_generator!r}")
        self._stream = Stream(bit_generator)

    @property
    def bit_generator(self) -> np.random.PCG64:
        """Its `state`, equal on every rank, is all there is to save and restore."""
        return self._stream.bit_generator

    def spawn(self, n_children: int) -> "list[Generator]":
        """`n_children` independent generators, the same on every rank. No communication."""
        return [Generator(child) for child in self.bit_generator.spawn(n_children)]

    @_method
    def random(
        self, size: Size = None, dtype: DTypeLike = np.float64, out: Any = None,
        *, layout: Layout | None = None, device: str | None = None,
    ) -> Sample:  # fmt: skip
        """Uniform in [0, 1). In float64, bit for bit NumPy's."""
        request = Request(size, layout, device)
        return distributions.standard(self._stream, quantiles.uniform, request, dtype, out)

    @_method
    def standard_normal(
        self, size: Size = None, dtype: DTypeLike = np.float64, out: Any = None,
        *, layout: Layout | None = None, device: str | None = None,
    ) -> Sample:  # fmt: skip
        """Normal, with mean 0 and deviation 1."""
        request = Request(size, layout, device)
        return distributions.standard(self._stream, quantiles.normal, request, dtype, out)

    @_method
    def standard_exponential(
        self, size: Size = None, dtype: DTypeLike = np.float64, method: str = "zig",
        out: Any = None, *, layout: Layout | None = None, device: str | None = None,
    ) -> Sample:  # fmt: skip
        """Exponential, with mean 1. Every `method` inverts the distribution function."""
        request = Request(size, layout, device)
        return distributions.standard(self._stream, quantiles.exponential, request, dtype, out)

    @_method
    def uniform(
        self, low: Any = 0.0, high: Any = 1.0, size: Size = None,
        *, layout: Layout | None = None, device: str | None = None,
    ) -> Sample:  # fmt: skip
        """Uniform in [low, high), bit for bit NumPy's."""
        low, high = real_parameter(low), real_parameter(high)
        request = Request(size, layout, device, low, high)
        width = distributions.width_between(low, high)
        return distributions.scaled(self._stream, quantiles.uniform, request, low, width)

    @_method
    def normal(
        self, loc: Any = 0.0, scale: Any = 1.0, size: Size = None,
        *, layout: Layout | None = None, device: str | None = None,
    ) -> Sample:  # fmt: skip
        """Normal, with mean `loc` and deviation `scale`."""
        loc, scale = real_parameter(loc), not_negative(scale, "scale")
        request = Request(size, layout, device, loc, scale)
        return distributions.scaled(self._stream, quantiles.normal, request, loc, scale)

    @_method
    def exponential(
        self, scale: Any = 1.0, size: Size = None,
        *, layout: Layout | None = None, device: str | None = None,
    ) -> Sample:  # fmt: skip
        """Exponential, with mean `scale`."""
        zero, scale = np.zeros(()), not_negative(scale, "scale")
        request = Request(size, layout, device, scale)
        return distributions.scaled(self._stream, quantiles.exponential, request, zero, scale)

    @_method
    def lognormal(
        self, mean: Any = 0.0, sigma: Any = 1.0, size: Size = None,
        *, layout: Layout | None = None, device: str | None = None,
    ) -> Sample:  # fmt: skip
        """The exponential of a normal with this mean and deviation."""
        mean, sigma = real_parameter(mean), not_negative(sigma, "sigma")
        request = Request(size, layout, device, mean, sigma)
        return distributions.shaped(self._stream, quantiles.lognormal, request, FLOAT)

    @_method
    def gamma(
        self, shape: Any, scale: Any = 1.0, size: Size = None,
        *, layout: Layout | None = None, device: str | None = None,
    ) -> Sample:  # fmt: skip
        """Gamma, with mean ``shape * scale``."""
        shape, scale = not_negative(shape, "shape"), not_negative(scale, "scale")
        request = Request(size, layout, device, shape, scale)
        return distributions.shaped(self._stream, quantiles.gamma, request, FLOAT)

    @_method
    def poisson(
        self, lam: Any = 1.0, size: Size = None,
        *, layout: Layout | None = None, device: str | None = None,
    ) -> Sample:  # fmt: skip
        """Counts of rare events, with mean `lam`, which is at most ``2**52``."""
        lam = bounded(real_parameter(lam), "lam", distributions.LARGEST_COUNT // 2)
        request = Request(size, layout, device, lam)
        return _builtin(distributions.shaped(self._stream, quantiles.poisson, request, COUNT))

    @_method
    def binomial(
        self, n: Any, p: Any, size: Size = None,
        *, layout: Layout | None = None, device: str | None = None,
    ) -> Sample:  # fmt: skip
        """The successes in `n` trials, each of probability `p`. `n` is at most ``2**53``."""
        given = distributions.trials(n), bounded(real_parameter(p), "p", 1)
        request = Request(size, layout, device, *given)
        return _builtin(distributions.shaped(self._stream, quantiles.binomial, request, COUNT))

    @_method
    def multivariate_normal(
        self, mean: Any, cov: Any, size: Size = None, check_valid: str = "warn", tol: float = 1e-8,
        *, method: str = "svd", layout: Layout | None = None, device: str | None = None,
    ) -> DistArray:  # fmt: skip
        """Normal vectors along the last axis. `mean` and `cov` are made whole on every rank."""
        options = {"check_valid": check_valid, "tol": tol, "method": method}
        request = Request(size, layout, device)
        return distributions.multivariate_normal(self._stream, request, mean, cov, **options)

    @_method
    def integers(
        self, low: Any, high: Any = None, size: Size = None, dtype: DTypeLike = np.int64,
        endpoint: bool = False, *, layout: Layout | None = None, device: str | None = None,
    ) -> Sample:  # fmt: skip
        """Uniform from `low` to below `high`, or with `endpoint` up to it."""
        bounds = map(as_bound, (0, low) if high is None else (low, high))
        return integers(self._stream, Request(size, layout, device, *bounds), dtype, endpoint)

    @_method
    def choice(
        self, a: Any, size: Size = None, replace: bool = True, p: Any = None, axis: int = 0,
        shuffle: bool = True, *, layout: Layout | None = None, device: str | None = None,
    ) -> Sample:  # fmt: skip
        """A sample of `a` along `axis`, or of ``range(a)``, always in random order."""
        return choosing.choice(self._stream, a, size, replace, p, axis, layout, device)

    @_method
    def permutation(
        self, x: Any, axis: int = 0, *, layout: Layout | None = None, device: str | None = None
    ) -> DistArray:
        """``range(x)`` in random order, or a copy of an array with `axis` in random order."""
        return permutations.permutation(self._stream, x, axis, layout, device)

    @_method
    def shuffle(self, x: Any, axis: int = 0) -> None:
        """`permutation` in place. A plain array or list gets the same order on every rank."""
        permutations.shuffle(self._stream, x, axis)

    def __reduce__(self) -> Any:
        return Generator, (self.bit_generator,)

    def __repr__(self) -> str:
        return "mpiarray.random.Generator(PCG64)"

    if not TYPE_CHECKING:  # which would take any name for an attribute

        def __getattr__(self, name: str) -> Any:
            raise missing("Generator", np.random.Generator, name)


def _builtin(count: Any) -> Any:
    return int(count) if isinstance(count, np.integer) else count


def missing(owner: str, namesake: Any, name: str) -> AttributeError:
    """No fallback to NumPy, which would give each rank the whole array from another stream."""
    is_numpys = not name.startswith("_") and hasattr(namesake, name)
    reason = f": NumPy's {name} has no distributed version" if is_numpys else ""
    return AttributeError(f"{owner} has no attribute {name!r}{reason}")


@entry_point
def random_seed() -> int:
    """Fresh entropy. Collective, also for the ranks outside the default mesh."""
    return from_first_rank(lambda: np.random.SeedSequence().entropy)


def SeedSequence(entropy: Any = None, **options: Any) -> np.random.SeedSequence:
    """NumPy's `SeedSequence`. Without `entropy` it is collective, and the ranks agree on some."""
    return np.random.SeedSequence(_agreed(entropy), **options)


def PCG64(seed: Any = None) -> np.random.PCG64:
    """NumPy's `PCG64`. Without a `seed` it is collective, and the ranks agree on one."""
    return np.random.PCG64(_agreed(seed))


def _agreed(seed: Any) -> Any:
    if isinstance(seed, DistArray) and seed.ndim:  # a few words, such as a generator has drawn
        return seed.to_numpy()
    return random_seed() if seed is None else scalar_values(seed)


def default_rng(seed: Any = None) -> Generator:
    """A generator. The seed must be equal on every rank; without one the call is collective."""
    if isinstance(seed, Generator):
        return seed
    source: Any = seed.bit_generator if isinstance(seed, np.random.Generator) else seed
    bits: Any = source if isinstance(source, np.random.BitGenerator) else PCG64(source)
    return Generator(bits)
