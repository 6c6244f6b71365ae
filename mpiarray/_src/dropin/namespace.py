"""NumPy's functions, ufuncs and classes as `mpiarray.numpy` has them."""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from ..array.distarray import NUMBERS, DistArray
from ..automatic.calls import FREE_KEYWORDS, Routes, call
from ..automatic.shortcuts import elementwise
from ..numpy.declaring import StandIn, distributed_form
from ..numpy.elementwise import applying
from ..numpy.elementwise.ufuncs import has_own_ufuncs
from ..numpy.manipulation.rolling import roll
from ..numpy.protocols import METADATA_ONLY
from .callbacks import without_draws
from .routes import function_routes, ufunc_routes

_WITHOUT_VALUES = {*METADATA_ONLY, np.info, np.isfortran, np.isscalar, np.iterable}
"""They ask only for attributes, which a gather would not change."""


class Namesake:
    """It stands for one of NumPy's objects, and has its name, signature and docstring."""

    __wrapped__: Any
    __name__: str

    def __init__(self, namesake: Any, module: str) -> None:
        functools.update_wrapper(self, namesake, updated=())  # type: ignore[arg-type]
        self.__module__, self.__qualname__ = module, self.__name__

    def __reduce__(self) -> str:
        return self.__name__

    def __repr__(self) -> str:
        return f"<{self.__module__}.{self.__name__}>"

    @property
    def _numba_type_(self) -> Any:
        from .compiled import value_type  # Numba has asked, so it is there

        return value_type(self.__wrapped__)


class Function(Namesake):
    def __init__(self, namesake: Any, module: str, routes: Routes | None = None) -> None:
        super().__init__(namesake, module)
        self._routes = routes or function_routes(namesake)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if args and isinstance(args[0], StandIn):  # NumPy's creators would not ask it
            return args[0].__array_function__(self.__wrapped__, (), args, kwargs)
        is_like = "like" in kwargs and self.__name__ not in FREE_KEYWORDS
        if is_like and isinstance(kwargs["like"], DistArray | np.ndarray | None):
            del kwargs["like"]
        return call(self._routes, args, kwargs)


class Roll(Function):
    """Stencils call it often. As in elementwise work, the result is laid out like the operand."""

    def __call__(self, /, a: Any, shift: Any, axis: Any = None, **options: Any) -> Any:
        is_usual = type(shift) is int and type(axis) is int and not options
        if is_usual and (result := elementwise(lambda x: _roll(x, shift, axis), a)) is not None:
            return result
        return super().__call__(a, shift, axis, **options)


def _roll(a: Any, shift: int, axis: int) -> Any:
    return (distributed_form(roll) if type(a) is DistArray else np.roll)(a, shift, axis)


class Wrapper(Namesake):
    """A function of our own in the place of NumPy's."""

    def __init__(self, namesake: Any, module: str, function: Callable[..., Any]) -> None:
        super().__init__(namesake, module)
        self._function = function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)


class Ufunc(Namesake):
    def __init__(self, ufunc: np.ufunc, module: str) -> None:
        super().__init__(ufunc, module)
        self._is_elementwise = ufunc.signature is None and ufunc.nin < 3
        for method in ("reduce", "accumulate", "reduceat", "outer", "at"):
            setattr(self, method, functools.partial(self._apply, method))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if not kwargs:
            if 0 < len(args) < 3 and type(args[0]) in NUMBERS and type(args[-1]) in NUMBERS:
                return self.__wrapped__(*args)
            is_usual = self._is_elementwise and len(args) == self.__wrapped__.nin
            if is_usual and (result := elementwise(self.__wrapped__, *args)) is not None:
                return result
        return self._apply("__call__", *args, **kwargs)

    def _apply(self, method: str, /, *args: Any, **kwargs: Any) -> Any:
        routes = ufunc_routes(self.__wrapped__, method)
        if any(map(has_own_ufuncs, args)):
            return routes.serial(*args, **kwargs)
        return call(routes, args, kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "__wrapped__"), name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """For libraries that ask ``isinstance(f, numpy.ufunc)``."""
        return np.ufunc


class Indexed:
    """`mgrid`, `ogrid`, `r_` and `c_`."""

    def __init__(self, name: str, ours: Any) -> None:
        self._routes = Routes(name, getattr(np, name).__getitem__, ours.__getitem__)

    def __getitem__(self, key: Any) -> Any:
        return call(self._routes, (key,), {})


class vectorize(applying.vectorize):
    """NumPy's `vectorize`. On a sharded array, each rank does its own elements."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        routes = Routes("vectorize", self._serial, without_draws(super().__call__))
        return call(routes, args, kwargs)


def functions_of(module: ModuleType, name: str) -> dict[str, Any]:
    """The public names of a module of NumPy's, for ours called `name`. Submodules are left out."""
    found: dict[str, Any] = {}
    twins: dict[int, Any] = {}  # another name of a function is another name of its twin
    for key, value in vars(module).items():
        if key in module.__all__ and not isinstance(value, ModuleType):
            found[key] = twins.setdefault(id(value), _twin(value, name))
    return found


def _twin(value: Any, module: str) -> Any:
    if isinstance(value, np.ufunc):
        return Ufunc(value, module)
    is_function = callable(value) and not isinstance(value, type) and hasattr(value, "__name__")
    return Function(value, module) if is_function and value not in _WITHOUT_VALUES else value


def facade(namesake: type, make: Callable[..., Any], *others: type) -> Any:
    """A class that `make` instantiates, and that has the instances of `namesake` and `others`.

    A class that derives from it derives from `namesake` instead.
    """

    class Facade(type):
        def __new__(
            meta, name: str, bases: tuple[type, ...], body: dict[str, Any], **options: Any
        ) -> Any:
            if not any(type(base) is meta for base in bases):
                return super().__new__(meta, name, bases, body)
            bases = tuple(namesake if type(base) is meta else base for base in bases)
            return type(name, bases, body, **options)

        def __call__(cls, /, *args: Any, **kwargs: Any) -> Any:
            return make(*args, **kwargs)

        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, (namesake, *others))

        def __subclasscheck__(cls, subclass: type) -> bool:
            return subclass is cls or issubclass(subclass, (namesake, *others))

        def __eq__(cls, other: object) -> bool:
            return other is cls or other is namesake or other in others

        def __hash__(cls) -> int:
            return hash(namesake)

    body = {"__doc__": namesake.__doc__, "__module__": namesake.__module__}
    return Facade(namesake.__name__, (namesake,), body)
