"""Random numbers, with the names of `numpy.random`."""

import typing as _typing

import numpy as _numpy

from ._src.numpy.random.generator import PCG64, Generator, SeedSequence, default_rng
from ._src.numpy.random.generator import missing as _missing
from ._src.numpy.random.legacy import (
    binomial,
    choice,
    exponential,
    gamma,
    get_state,
    lognormal,
    multivariate_normal,
    normal,
    permutation,
    poisson,
    rand,
    randint,
    randn,
    random,
    random_sample,
    ranf,
    sample,
    seed,
    set_state,
    shuffle,
    standard_exponential,
    standard_normal,
    uniform,
)

__all__ = [
    "PCG64", "Generator", "SeedSequence", "binomial", "choice", "default_rng", "exponential",
    "gamma", "get_state", "lognormal", "multivariate_normal", "normal", "permutation", "poisson",
    "rand", "randint", "randn", "random", "random_sample", "ranf", "sample", "seed", "set_state",
    "shuffle", "standard_exponential", "standard_normal", "uniform",
]  # fmt: skip

if not _typing.TYPE_CHECKING:  # which would take any name for an attribute

    def __getattr__(name: str) -> None:
        raise _missing(f"module {__name__!r}", _numpy.random, name)
