"""NumPy's own random streams, bit for bit, in arrays that no rank has whole."""

import contextlib
import functools
import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..array.distarray import DistArray
from ..automatic.calls import CHEAP, Routes, by_numpy, by_operation, call
from ..automatic.gathering import check_gather, note
from ..automatic.operands import Operands
from ..comm.mesh import default_mesh
from ..devices.base import DType
from ..dispatch.arguments import is_replicated
from ..layout.region import Shape, as_shape
from ..layout.tiles import tiles
from ..numpy.creation.filled import empty
from ..numpy.random.generator import Generator as ScalableGenerator
from .routes import function_routes

Source = np.random.Generator | np.random.RandomState

SLOW = 2**24
"""From so many elements on, it matters that every rank draws them all."""

_PIECE = 2**18
_VECTORS = {"dirichlet": "alpha", "multinomial": "pvals", "multivariate_normal": "mean"}
"""Each draw is a vector, as long as this parameter."""
_OPTIONS = {"check_valid", "dtype", "endpoint", "method", "out", "size", "tol"}
_WHOLE_PARAMETERS = {
    "choice": {"a", "p"},
    "dirichlet": {"alpha"},
    "multinomial": {"pvals"},
    "multivariate_hypergeometric": {"colors"},
    "multivariate_normal": {"mean", "cov"},
}
_SCALABLE = {"randint": "integers", "random_sample": "random"}


@dataclass
class Draw:
    """One call of a method of `source`, with its arguments by name."""

    source: Source
    name: str
    given: dict[str, Any]
    where: Mapping[str, Any]
    is_unseeded: bool

    def result(self) -> Any:
        special = {
            "choice": self._choice,
            "permutation": self._permutation,
            "permuted": self._by_numpy,
            "shuffle": self._shuffle,
        }
        return special.get(self.name, self._of_distribution)()

    def _of_distribution(self) -> Any:
        out = self.given.get("out")
        if isinstance(out, DistArray) and out._whole is None:
            return self._into(self.given.pop("out"))
        shape, vector = self._shape(), self._vector()
        count = math.prod(shape + vector)
        if out is not None or (count <= CHEAP and self.where.get("layout") is None):
            return self._by_numpy()
        if (result := self._scalable(count)) is not None:
            return result
        if not self._can_split():
            return self._by_numpy_if_small(count, self._dtype().itemsize)
        fill = functools.partial(self._jumped if self._can_jump() else self._in_pieces, shape)
        return by_operation(Routes(self.name, fill, fill), Operands((), self.where))

    def _dtype(self) -> DType:
        return np.dtype(self.given.get("dtype", float))

    def _parameters(self) -> dict[str, Any]:
        """The arrays that broadcast to the result."""
        others = _OPTIONS | _WHOLE_PARAMETERS.get(self.name, set())
        return {name: v for name, v in self.given.items() if name not in others and np.ndim(v)}

    def _shape(self) -> Shape:
        if self.given.get("size") is not None:
            return as_shape(self.given["size"])
        return np.broadcast_shapes(*map(np.shape, self._parameters().values()))

    def _vector(self) -> Shape:
        return np.shape(self.given.get(_VECTORS.get(self.name, ""), 0))[-1:]

    def _can_split(self) -> bool:
        """Whether draws of consecutive pieces give what one does, and need no large operand."""
        shares_words = self._dtype().itemsize < 4 or "colors" in self.given
        if shares_words or np.ndim(self.given.get("pvals", ())) > 1:
            return False
        return not any(map(_is_sharded, Operands((), self.given).arrays))

    def _can_jump(self) -> bool:
        """Whether a rank can skip to its part: each element must take one word of a PCG64."""
        is_one_word = self.name in ("random", "uniform") and self._dtype() == np.float64
        return is_one_word and type(getattr(self.source, "bit_generator", 0)) is np.random.PCG64

    def _by_numpy(self) -> Any:
        routes = Routes(self.name, getattr(self.source, self.name), None)
        return by_numpy(routes, Operands((), {**self.given, **self.where}))

    def _by_numpy_if_small(self, count: int, itemsize: int) -> Any:
        """`_by_numpy`, unless that is above the limit for gathering."""
        if count > CHEAP:
            what = f"this {self.name}, which only mpiarray.random draws in pieces,"
            check_gather(count * itemsize, what)
        _note_if_slow(count)
        return self._by_numpy()

    def _scalable(self, count: int) -> Any:
        """A large draw by `mpiarray.random`, if no seed makes NumPy's values matter; else None."""
        name = _SCALABLE.get(self.name, self.name)
        if not (self.is_unseeded and count > SLOW and hasattr(ScalableGenerator, name)):
            return None
        method = getattr(ScalableGenerator(np.random.PCG64(list(self.source.bytes(16)))), name)
        operands = Operands((), {**self.given, **self.where})
        with contextlib.suppress(ValueError):  # NumPy takes more, such as bounds in either order
            return by_operation(Routes(name, method, method), operands)
        return None

    def _plain_arguments(self) -> dict[str, Any]:
        return dict(Operands((), self.given).replaced(np.asarray)[1])

    def _jumped(self, shape: Shape, **where: Any) -> Any:
        bits: Any = self.source.bit_generator  # type: ignore[union-attr]
        before, method = bits.state, getattr(ScalableGenerator(bits), self.name)
        result = method(**self._plain_arguments() | {"size": shape}, **where)
        bits.state = before | {"state": bits.state["state"]}  # a jump drops a buffered half word
        return result

    def _in_pieces(self, shape: Shape, **where: Any) -> Any:
        """Each rank draws all, and keeps its part."""
        given, vector = self._plain_arguments(), self._vector()
        arrays = {name: np.broadcast_to(given[name], shape) for name in self._parameters()}

        def draw(size: Any, part: Callable[[Any], Any]) -> Any:
            parts = {name: part(array) for name, array in arrays.items()}
            return getattr(self.source, self.name)(**given | parts | {"size": size})

        result = empty(shape + vector, draw(0, lambda array: array.flat[:0]).dtype, **where)
        _note_if_slow(result.size)
        # `choice` sums up its probabilities for each piece.
        limit = max(_PIECE // max(math.prod(vector), 1), np.size(given.get("p", 1)))
        if result.has_values or not result.mesh.is_member:  # a rank outside must keep in step
            for tile in tiles(shape, limit):
                size = tuple(cut.stop - cut.start for cut in tile)
                result[(*tile, ...)] = draw(size, operator.itemgetter(tile))
        return result

    def _into(self, out: DistArray) -> DistArray:
        """NumPy fills `out` in the order of its memory."""
        if not out.flags.forc:
            raise ValueError("Supplied output array must be contiguous, writable and aligned.")
        if out.dtype != self._dtype():
            raise TypeError(f"Supplied output array has the wrong type: {out.dtype}")
        if self.given.get("size") is not None and self._shape() != out.shape:
            raise ValueError("size must match out.shape when used together")
        target = out if out.flags.c_contiguous else out.T
        self.given["size"] = target.shape
        self.where = {"layout": target.layout, "device": out.device}
        target[...] = self._of_distribution()
        return out

    def _permutation(self) -> Any:
        x, axis = self.given["x"], self.given.get("axis", 0)
        if isinstance(x, DistArray) and x._whole is None and x.ndim:
            order = replace(self, name="permutation", given={"x": x.shape[axis]}).result()
            return _take(x, order, axis)
        return self._shuffling(0 if np.ndim(x) else operator.index(x))

    def _shuffling(self, count: int) -> Any:
        """A draw for which NumPy shuffles `count` integers, and so needs them all at once."""
        result = self._scalable(count)
        return self._by_numpy_if_small(count, 8) if result is None else result

    def _shuffle(self) -> None:
        x = self.given["x"]
        if isinstance(x, DistArray) and x._whole is None:
            x[...] = self._permutation()
        else:
            self.given["x"] = np.asarray(x) if isinstance(x, DistArray) else x
            self.source.shuffle(**self.given)

    def _choice(self) -> Any:
        """Only the indices come from the stream, so the population stays where it is."""
        a, count = self.given["a"], math.prod(self._shape())
        is_legacy = isinstance(self.source, np.random.RandomState)
        is_population = np.ndim(a) == 1 if is_legacy else np.ndim(a) > 0
        if is_population and (_is_sharded(a) or count > CHEAP):
            axis = self.given.pop("axis", 0)
            indices = replace(self, given=self.given | {"a": np.shape(a)[axis]}).result()
            return _take(a, indices, axis)
        if np.ndim(a) or self.given.get("replace", True):
            return self._of_distribution()
        return self._shuffling(int(a) if is_legacy or count > int(a) // 50 else count)


def _take(a: Any, indices: Any, axis: int) -> Any:
    return call(function_routes(np.take), (a, indices, axis), {})


def _note_if_slow(count: int) -> None:
    if count > SLOW and (mesh := default_mesh()).size > 1:
        advice = "mpiarray.random divides the work, but has other values"
        note(mesh.rank, f"draws all {count:,} numbers of NumPy's stream on every rank; {advice}")


def _is_sharded(value: Any) -> bool:
    return isinstance(value, DistArray) and not is_replicated(value)
