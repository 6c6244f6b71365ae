"""Every elementwise ufunc, between any layouts."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ...array.distarray import DistArray
from ...array.share import Share, TiledShare
from ...devices import Device
from ...devices.base import DType
from ...devices.monoids import UFUNCS
from ...devices.selection import is_gpu_array
from ...diagnostics.recording import call_as, open_logs
from ...dispatch.arguments import stacked, unsupported
from ...dispatch.operands import Context
from ...dispatch.results import common_order, destination
from ...layout.layout import Layout
from ...ops.elementwise.aligning import Elementwise
from ...ops.elementwise.shortcuts import of_scalar, usual_call
from ..declaring import takes_automatic
from ..indexing.put import ufunc_at
from ..linalg.products.gufuncs import matmul, matvec, vecdot, vecmat
from .ufunc_methods import ufunc_accumulate, ufunc_outer, ufunc_reduce, ufunc_reduceat

_METHODS: dict[str, Callable[..., Any]] = {
    "reduce": ufunc_reduce,
    "accumulate": ufunc_accumulate,
    "reduceat": ufunc_reduceat,
}
_GUFUNCS = {getattr(np, f.__name__, None): f for f in (matmul, matvec, vecdot, vecmat)}
_FAMILIAR = frozenset({DistArray, np.ndarray, float, int})
_OF_NUMBERS = frozenset(
    f for f in vars(np).values() if isinstance(f, np.ufunc) and f.nout == 1 and not f.signature
)


class Ufunc:
    """A NumPy ufunc that also takes ``layout=``. Collective.

    An operand moves only where its layout differs from the result's.
    """

    def __init__(self, ufunc: np.ufunc) -> None:
        self.__wrapped__ = ufunc
        self.__name__ = ufunc.__name__

    def __call__(self, *args: Any, layout: Layout | None = None, **options: Any) -> Any:
        if layout is not None:
            return self._distributed(*args, layout=layout, **options)
        ufunc = self.__wrapped__
        return ufunc(*map(stacked, args[: ufunc.nin]), *args[ufunc.nin :], **options)

    @takes_automatic
    def _distributed(self, *args: Any, layout: Layout | None = None, **options: Any) -> Any:
        """The call with a `DistArray` for its result, even if all operands are plain."""
        ufunc = self.__wrapped__
        args = (*map(stacked, args[: ufunc.nin]), *args[ufunc.nin :])
        if not ufunc.nin <= len(args) <= ufunc.nargs or (args[ufunc.nin :] and "out" in options):
            return ufunc(*args, **options)  # for NumPy's own message
        out = options.pop("out", None) if len(args) == ufunc.nin else args[ufunc.nin :]
        outs = out if isinstance(out, tuple) else (out,)
        options["out"] = outs + (None,) * (ufunc.nout - len(outs))
        return apply_ufunc(ufunc, args[: ufunc.nin], options, layout)

    def reduce(self, array: Any, *args: Any, **options: Any) -> Any:
        """Combine the elements along an axis. Collective, as `sum`."""
        return self.__wrapped__.reduce(stacked(array), *args, **options)

    def accumulate(self, array: Any, *args: Any, **options: Any) -> Any:
        """The running results along an axis. Collective, as `cumsum`."""
        return self.__wrapped__.accumulate(stacked(array), *args, **options)

    def reduceat(self, array: Any, *args: Any, **options: Any) -> Any:
        """Combine the slices between indices. Collective: a `take` and a `ufunc.at`."""
        return self.__wrapped__.reduceat(stacked(array), *args, **options)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "__wrapped__"), name)

    def __repr__(self) -> str:
        return f"<mpiarray ufunc {self.__name__!r}>"


def has_own_ufuncs(value: Any) -> bool:
    """Whether `value` is another library's array, which NumPy's protocol gives its turn."""
    kind = type(value)
    handler = getattr(kind, "__array_ufunc__", np.ndarray.__array_ufunc__)
    return not (kind is DistArray or handler is np.ndarray.__array_ufunc__ or is_gpu_array(value))


def array_ufunc(
    ufunc: np.ufunc, method: str, inputs: Sequence[Any], options: dict[str, Any]
) -> Any:
    is_usual = method == "__call__" and not options and ufunc in _OF_NUMBERS
    if is_usual and (result := of_scalar(ufunc, inputs)) is not None:
        return result
    operands = (*inputs, *options.get("out", ()))
    if not _FAMILIAR.issuperset(map(type, operands)) and any(map(has_own_ufuncs, operands)):
        return NotImplemented
    if method == "at":
        return ufunc_at(ufunc, *inputs)
    if method == "outer":
        return ufunc_outer(ufunc, *inputs, **options)
    if method in _METHODS:
        (options["out"],) = options.pop("out", (None,))
        return _METHODS[method](ufunc, *inputs, **options)
    return apply_ufunc(ufunc, inputs, options)


def apply_ufunc(
    ufunc: np.ufunc, inputs: Sequence[Any], options: dict[str, Any], layout: Layout | None = None
) -> Any:
    """Call `ufunc`. `options` are its keywords, with `out` a tuple if given; they are used up."""
    if ufunc.signature is not None:
        return _apply_with_core_axes(ufunc, inputs, options, layout)
    if open_logs:
        keywords = options if layout is None else {**options, "layout": layout}
        return call_as(ufunc.__name__, functools.partial(_as_called, ufunc), inputs, keywords)
    return _apply(ufunc, inputs, options, layout)


def _as_called(ufunc: np.ufunc, *inputs: Any, layout: Layout | None = None, **options: Any) -> Any:
    return _apply(ufunc, inputs, options, layout)


def _apply_with_core_axes(
    ufunc: np.ufunc, inputs: Sequence[Any], options: dict[str, Any], layout: Layout | None
) -> Any:
    """`matmul` and its kind are operations of their own."""
    if ufunc not in _GUFUNCS:
        raise unsupported(ufunc.__name__)
    (out,) = options.pop("out", None) or (None,)
    return _GUFUNCS[ufunc](*inputs, out=out, layout=layout, **options)


def _apply(
    ufunc: np.ufunc, inputs: Sequence[Any], options: dict[str, Any], layout: Layout | None
) -> Any:
    outs = options.pop("out", None) or (None,) * ufunc.nout
    is_usual = not options and layout is None and len(outs) == 1
    if is_usual and (result := usual_call(ufunc, inputs, outs[0])) is not None:
        return result
    where, order = options.pop("where", True), options.pop("order", "K")
    masked = where is not True
    context = Context.of([*inputs, *outs, where], layout)
    aligning = Elementwise(context, inputs, where)
    operands = aligning.operands
    dtypes = _result_dtypes(ufunc, operands, outs, options, context.device)

    def kernel(blocks: list[Any], outputs: tuple[Any, ...]) -> None:
        if masked:
            context.device.apply(ufunc, blocks[:-1], outputs, {**options, "where": blocks[-1]})
        else:
            context.device.apply(ufunc, blocks, outputs, options)

    termwise = not (masked or aligning.least) and _works_termwise(ufunc, operands, dtypes[0])
    natural = operands[0].tiling if termwise else aligning.natural_tiling(outs)
    memory = common_order(order, inputs, natural)
    targets = [
        destination(natural, dtype, context.device, out, layout, memory)
        for dtype, out in zip(dtypes, outs, strict=True)
    ]
    if termwise and targets[0].share.tiling is natural and targets[0].share.dtype == dtypes[0]:
        kernel([share.block for share in operands], (targets[0].share.block,))
    else:
        aligning.run(kernel, [target.share for target in targets])
    return targets[0].result if ufunc.nout == 1 else tuple(target.result for target in targets)


def _result_dtypes(
    ufunc: np.ufunc,
    operands: Sequence[Any],
    outs: Sequence[Any],
    options: Mapping[str, Any],
    device: Device,
) -> list[DType]:
    """Ask NumPy with empty arrays, so that every rank raises a type error, and before any write."""
    empty = [np.empty(0, s.dtype) if isinstance(s, Share) else s for s in operands]
    outputs = tuple([np.empty(0, o.dtype) if hasattr(o, "dtype") else o for o in outs])
    if len(empty) > ufunc.nin:
        options = {**options, "where": empty.pop()}
    results = ufunc(*empty, out=outputs, **options)
    device.check_ufunc(ufunc, empty, options)
    return [np.asarray(r).dtype for r in (results if ufunc.nout > 1 else (results,))]


def _works_termwise(ufunc: np.ufunc, operands: Sequence[Any], dtype: DType) -> bool:
    """Whether `ufunc` is the own operation of operands that are `Partial` in the same way."""
    first = operands[0]
    if type(first) is not TiledShare or UFUNCS.get(first.tiling.partial_op or "") is not ufunc:
        return False
    return all(
        type(s) is TiledShare and s.tiling is first.tiling and s.dtype == dtype for s in operands
    )
