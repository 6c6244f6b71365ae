"""`MPIARRAY_CHECK`: which ranks must agree on an operation, and on what."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..algorithms.halo import PaddedShare
from ..array.distarray import Access, DistArray, is_meta
from ..array.share import Share
from ..array.taping import off_the_tapes
from ..comm.guards.agreement import Session
from ..comm.mesh import checker_of, common_parent, default_mesh, entered_meshes, parent_of
from ..diagnostics.recording import dry_runs
from ..layout.caching import cached
from ..layout.grid import Grid, includes, same_members
from ..layout.layout import Layout
from .describing import Describer, note_view
from .operation import VIEWS, Operation

# One rank alone may call these for as long as they send nothing.
_VIEWS = VIEWS | {"Halo", "item"}
_CROSSING = frozenset({"copyto", "redistribute"})
# The ranks outside a mesh take part in these, and the parameters named are each rank's own.
_OF_PARENT = {
    "Checkpointer.restore": (),
    "Checkpointer.save": ("given",),  # which it compares itself
    "distribute": ("a",),
    "from_blocks": ("pairs", "shape"),
    "from_local": ("block", "shape"),
    "load": (),
    "random_seed": (),
}
# An array that is about to be overwritten may come from `numpy.empty`, so its values do not count.
_OUTPUTS = ("out", "dst")
_FILLING_THE_FIRST = frozenset({
    "fill", "fill_diagonal", "index_put", "put", "put_along_axis", "putmask", "scatter",
    "set_component", "setitem", "slice_scatter",
})  # fmt: skip


def checked(
    run: Callable[[], Any],
    name: str,
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
) -> Any:
    """Run an outermost operation in step with the other ranks of its mesh."""
    found = list(_placed([*args, *kwargs.values()]))
    is_dry = dry_runs or kwargs.get("device") == "meta" or any(map(is_meta, found))
    scope = None if is_dry or name == "get" else _scope(name, found)

    def describe() -> str:
        assert scope is not None
        with off_the_tapes():
            return _call(name, _arguments(function, args, kwargs), scope)

    session = Session(checker_of(scope) if scope else None, describe)
    result = session.run(run, may_be_alone=_is_view(name, args) or _is_replicated(name, found))
    if name == "getitem" and result._access is not Access.SCALAR:
        note_view(result, *args)
    return result


def _placed(values: Iterable[Any]) -> Iterator[DistArray | Grid]:
    """The arrays among `values`, and the meshes that they ask for."""
    for value in values:
        if isinstance(value, DistArray | Grid):
            yield value
        elif isinstance(value, Layout):
            yield value.mesh
        elif isinstance(value, Share | PaddedShare):
            yield DistArray(value if isinstance(value, Share) else value.interior)
        elif type(value) in (list, tuple, dict):
            yield from _placed(value.values() if type(value) is dict else value)


def _is_view(name: str, args: Sequence[Any]) -> bool:
    if name != "getitem":
        return name in _VIEWS
    entries = args[1] if type(args[1]) is tuple else args[1:]
    return not any(isinstance(e, list | tuple) or getattr(e, "ndim", 0) for e in entries)


def _is_replicated(name: str, found: Sequence[DistArray | Grid]) -> bool:
    are_whole = (isinstance(x, DistArray) and x._share.tiling.is_replicated for x in found)
    return bool(found) and name not in _OF_PARENT and all(are_whole)


def _scope(name: str, found: Sequence[DistArray | Grid]) -> Grid | None:
    """The mesh whose ranks all make the call; None if the operation will refuse the meshes."""
    if name in _OF_PARENT:
        named = [item for item in found if isinstance(item, Grid)]
        return parent_of(named[0] if named else default_mesh())
    scalars = [x.mesh for x in found if isinstance(x, DistArray) and x._access is Access.SCALAR]
    meshes: list[Grid] = [
        item if isinstance(item, Grid) else item.mesh
        for item in found
        if isinstance(item, Grid) or item._access is not Access.SCALAR
    ]
    if not meshes:
        return min([*scalars, *entered_meshes[-1:]] or [default_mesh()], key=lambda m: m.size)
    # A scalar of a larger mesh is as good as a plain one.
    meshes += [mesh for mesh in scalars if not includes(mesh, meshes[0])]
    other = next((mesh for mesh in meshes if not same_members(mesh, meshes[0])), None)
    if other is None:
        return meshes[0]
    return common_parent(meshes[0], other) if name in _CROSSING else None


_signature = cached(inspect.signature)


def _arguments(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> list[tuple[str, Any]]:
    """By name where they have one, so that ``sum(0)`` is ``sum(axis=0)``; without defaults."""
    as_given = [*(("", value) for value in args), *sorted(kwargs.items())]
    if not (inspect.isfunction(function) or isinstance(function, Operation)):
        return as_given
    signature = _signature(function)
    try:
        given = signature.bind(*args, **kwargs).arguments
    except TypeError:  # which the call itself will raise
        return as_given
    arguments = []
    for name, value in given.items():
        parameter = signature.parameters[name]
        if parameter.kind is parameter.VAR_KEYWORD:
            arguments += sorted(value.items())
        elif value is not parameter.default:
            arguments.append((name, value))
    return arguments


def _call(name: str, arguments: Sequence[tuple[str, Any]], scope: Grid) -> str:
    words = []
    for position, (parameter, value) in enumerate(arguments):
        if parameter not in _OF_PARENT.get(name, ()):
            is_unread = position == 0 and (name.endswith("_like") or name in _FILLING_THE_FIRST)
            text = Describer(scope, values=not (is_unread or parameter in _OUTPUTS))(value)
            words.append(f"{parameter}={text}" if parameter and position else text)
    return f"{name}({', '.join(words)})"
