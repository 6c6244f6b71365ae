"""Arrays that are not computed yet. An expression holds what it reads, and no values of its own."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from ..devices.base import DType
from ..devices.cuda_ufuncs import kind_of
from ..layout.caching import cached
from ..layout.region import Region, Shape, shape_of
from . import indices
from .indices import Index
from .program import Basic, Errors

Item = TypeVar("Item", bound=Hashable)

_BOOL = np.dtype(bool)
_CHEAP = frozenset({
    np.absolute, np.add, np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.conjugate, np.equal,
    np.greater, np.greater_equal, np.invert, np.isfinite, np.isinf, np.isnan, np.less,
    np.less_equal, np.logical_and, np.logical_not, np.logical_or, np.logical_xor, np.maximum,
    np.minimum, np.multiply, np.negative, np.not_equal, np.positive, np.square, np.subtract, *Basic,
})  # fmt: skip
_ROOTS = frozenset({np.divide, np.reciprocal, np.sqrt})
COSTLY = 40
"""The cost of a function such as `exp`, in additions; and that of storing and loading a value."""


class Expression:
    __slots__ = ("arguments", "dtype", "shape")

    arguments: tuple["Expression", ...]
    dtype: DType
    shape: Shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def form(self) -> Hashable:
        """All that lowering asks of it, but for its arguments and the source of a load."""
        raise NotImplementedError


class Load(Expression):
    """The elements of `source`: a block, or something that stands for one."""

    __slots__ = ("source",)

    def __init__(self, source: Any) -> None:
        self.source, self.arguments, self.dtype, self.shape = source, (), source.dtype, source.shape

    def form(self) -> Hashable:
        return self.shape, self.dtype


class Apply(Expression):
    """One result of an elementwise function. Its arguments broadcast."""

    __slots__ = ("dtypes", "errors", "function", "which")

    def __init__(
        self,
        function: np.ufunc | Basic,
        arguments: Sequence[Expression],
        dtypes: tuple[DType, ...],
        errors: Errors = (),
        which: int = 0,
    ) -> None:
        self.function, self.arguments, self.dtypes = function, tuple(arguments), dtypes
        self.errors, self.which, self.dtype = errors, which, dtypes[which]
        self.shape = _common_shape(*[argument.shape for argument in arguments])

    @property
    def cost(self) -> int:
        return 1 if self.function in _CHEAP else 6 if self.function in _ROOTS else COSTLY

    def form(self) -> Hashable:
        return self.function, self.dtypes, self.errors, self.which


class View(Expression):
    __slots__ = ("index",)

    def __init__(self, argument: Expression, index: Index, shape: Shape) -> None:
        self.arguments, self.index = (argument,), index
        self.dtype, self.shape = argument.dtype, shape

    def form(self) -> Hashable:
        return self.index, self.shape


class Join(Expression):
    """Parts side by side, each in its region. Where they overlap, the first counts."""

    __slots__ = ("regions",)

    def __init__(self, parts: Iterable[tuple[Region, Expression]], shape: Shape) -> None:
        self.regions, self.arguments = zip(*parts, strict=True)
        self.dtype, self.shape = self.arguments[0].dtype, shape

    def form(self) -> Hashable:
        return self.regions, self.shape


_common_shape = cached(np.broadcast_shapes)


def current_errors() -> Errors:
    return tuple(np.geterr().items())


def constant(value: Any, dtype: DType) -> Load:
    """A number. It is an argument of the compiled code, so another needs no new kernel."""
    return Load(np.array(value, dtype))


def cast(value: Any, dtype: DType, errors: Errors) -> Expression:
    """Of an expression or a scalar."""
    if not isinstance(value, Expression):
        return constant(value, dtype)
    return value if value.dtype == dtype else Apply(Basic.CAST, [value], (dtype,), errors)


def loop_of(
    ufunc: np.ufunc, arguments: Iterable[Any], options: Mapping[str, Any]
) -> Sequence[DType]:
    """The dtypes in which NumPy computes, of the inputs and then the outputs."""
    signature = options.get("signature")
    if options.get("dtype") is not None:
        signature = (None,) * ufunc.nin + (np.dtype(options["dtype"]).type,) * ufunc.nout
    return _resolved(ufunc, tuple(map(kind_of, arguments)), signature)


@cached
def _resolved(ufunc: np.ufunc, kinds: tuple[Any, ...], signature: Any) -> tuple[DType, ...]:
    fixed = {} if signature is None else {"signature": signature}
    return ufunc.resolve_dtypes(kinds + (None,) * ufunc.nout, casting="unsafe", **fixed)


def apply(
    ufunc: np.ufunc, arguments: Sequence[Any], errors: Errors, options: Mapping[str, Any] = {}
) -> list[Expression]:
    """The results for expressions and scalars that NumPy has accepted, with its keywords."""
    loop = loop_of(ufunc, arguments, options)
    try:
        typed = [cast(value, dtype, errors) for value, dtype in zip(arguments, loop, strict=False)]
    except OverflowError:  # only a comparison takes an integer that its dtype cannot hold
        beyond = (
            np.float64(np.inf if x > 0 else -np.inf) if type(x) is int else x for x in arguments
        )
        return apply(ufunc, list(beyond), errors)
    dtypes = tuple(loop[ufunc.nin :])
    return [Apply(ufunc, typed, dtypes, errors, which) for which in range(ufunc.nout)]


def where(condition: Any, first: Any, second: Any, dtype: DType, errors: Errors) -> Expression:
    choices = cast(first, dtype, errors), cast(second, dtype, errors)
    return Apply(Basic.WHERE, [cast(condition, _BOOL, errors), *choices], (dtype,))


def stretched(value: Expression, shape: Shape) -> Expression:
    if value.shape == shape:
        return value
    return View(value, indices.broadcast(value.shape, len(shape)), shape)


def part_of(value: Expression, box: Region) -> Expression:
    shape = shape_of(box)
    return value if shape == value.shape else View(value, indices.of_box(box), shape)


def postorder(roots: Iterable[Item], children: Callable[[Item], Iterable[Item]]) -> Iterator[Item]:
    """Each item once, after its children. Expressions may be deeper than Python's stack."""
    seen: set[Item] = set()
    stack: list[tuple[Any, Iterator[Item]]] = [(None, iter(roots))]
    while stack:
        for item in stack[-1][1]:
            if item not in seen:
                seen.add(item)
                stack.append((item, iter(children(item))))
                break
        else:
            item = stack.pop()[0]
            if stack:
                yield item


def nodes_of(roots: Iterable[Expression]) -> Iterator[Expression]:
    return postorder(roots, lambda node: node.arguments)


def sources_of(roots: Iterable[Expression]) -> list[Any]:
    return [node.source for node in nodes_of(roots) if type(node) is Load]


def structure(roots: Sequence[Expression]) -> tuple[Hashable, list[Load]]:
    """A key that expressions share if they differ only in their sources, and their loads."""
    numbers: dict[Expression, int] = {}
    forms, loads = [], []
    for node in nodes_of(roots):
        numbers[node] = len(numbers)
        forms.append((node.form(), *[numbers[argument] for argument in node.arguments]))
        if type(node) is Load:
            loads.append(node)
    return (*forms, *[numbers[root] for root in roots]), loads
