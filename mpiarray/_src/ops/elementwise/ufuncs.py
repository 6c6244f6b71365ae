"""A base operation for each elementwise ufunc."""

from collections.abc import Mapping, Sequence
from typing import Any
from weakref import WeakSet

import numpy as np

from ...array.deferred import is_large
from ...array.distarray import DistArray
from ...array.share import Share, TiledShare
from ...array.taping import tapes
from ...compiler.expressions import Expression, apply
from ...compiler.program import Errors
from ...devices import HOST, Block, Device
from ...devices.base import DType, Kernel
from ...devices.host import POOLED_BYTES
from ...devices.monoids import UFUNCS
from ...diagnostics.recording import open_logs
from ...dispatch.arguments import as_mask, dtype_sample, is_stretched
from ...dispatch.kernel_errors import note_kernel_error
from ...dispatch.operands import Context
from ...dispatch.operation import Call, Operation, interceptors, readers
from ...layout.caching import cached, forgetters
from ...layout.digests import digest_of_text
from ...layout.layout import Layout
from .recipe import Recipe, as_input, form_of, remember

_ABSENT: Any = object()
_new = object.__new__
_POWERS = np.square, np.sqrt, np.reciprocal
"""``x ** k`` is one of these for some `k`, and numbers may differ by rank."""


_every_operation: "WeakSet[UfuncOperation]" = WeakSet()


@forgetters.append
def _forget_recipes() -> None:
    for operation in list(_every_operation):
        operation._recipes.clear()


class UfuncOperation(Operation[..., Any]):
    """It takes the ufunc's inputs and keywords, with `out` a tuple, and `layout`."""

    def __init__(self, ufunc: np.ufunc) -> None:
        super().__init__(self._run, ufunc.__name__)
        self.ufunc, self._fresh = ufunc, (None,) * ufunc.nout
        self._recipes: dict[tuple[object, ...], _UfuncRecipe] = {}
        _every_operation.add(self)

    def call(self, left: Any, right: Any = _ABSENT, is_dispatched: bool = False) -> Any:  # noqa: C901
        """``self(left, right)``, or ``self(left)``, for arrays and scalars.

        Each step shows in the time of ``a + b``, so `form_of` and the constructors are written out.
        """
        if (open_logs or interceptors or tapes) and not is_dispatched:
            return self(left) if right is _ABSENT else self(left, right)
        try:
            if type(left) is DistArray:
                share: Any = left._share
                first = share.block if type(share) is TiledShare else share  # or it would be stored
                form: Any = share.tiling, first.dtype, left._strides, share.device
            elif type(left) is int and 0 <= left < 2**29:
                first, form = left, left.bit_length()
            else:
                first, form = left, float if type(left) is float else form_of(left)
            if type(right) is DistArray:
                share = right._share
                second = share.block if type(share) is TiledShare else share
                key: Any = form, (share.tiling, second.dtype, right._strides, share.device)
            elif right is _ABSENT:
                key = (form,)
            elif type(right) is int and 0 <= right < 2**29:
                second, key = right, (form, right.bit_length())
            else:
                second, key = right, (form, float if type(right) is float else form_of(right))
            recipe = self._recipes[key]
        except KeyError:
            recipe = None
        try:
            if recipe is None or not recipe.is_small:
                inputs = (left,) if right is _ABSENT else (left, right)
                recipe = recipe or self._recipe_for(inputs, (), {})
                if not recipe.is_small:
                    return self._fresh_result(recipe, inputs)
            block = recipe.ufunc(first) if right is _ABSENT else recipe.ufunc(first, second)
        except Exception as error:
            note_kernel_error(error, self.name, (left, right))
            raise
        result, share = _new(DistArray), _new(TiledShare)
        share.block = block if recipe.tiling.ndim else np.asarray(block)
        share.tiling, share.device = recipe.tiling, HOST
        result._share, result._access, result._automatic = share, recipe.access, False
        result._strides = result._storage = result._whole = None
        result._offset, result._origin = 0, recipe.origin
        return result

    def _fresh_result(self, recipe: "_UfuncRecipe", inputs: tuple[Any, ...]) -> Any:
        result = recipe.defer(recipe.formula, inputs) if recipe.may_wait else None
        if result is None:
            result = recipe.run(recipe.kernel, inputs, self._fresh)
        if type(result) is DistArray:
            result._origin = recipe.origin
        return result

    def _run(self, *inputs: Any, out: Any = (), where: Any = True, **options: Any) -> Any:
        if where is not True:
            inputs, out = (*inputs, as_mask(where)), out or self._fresh
        inputs = tuple(map(as_input, inputs))
        if not (out or options) and len(inputs) <= 2:  # so that recording changes nothing
            return self.call(inputs[0], inputs[1] if inputs[1:] else _ABSENT, True)
        recipe = self._recipe_for(inputs, out, options)
        if out and (out[0] is not None or out[-1] is not None):
            if recipe.may_wait and recipe.defer(recipe.formula, inputs, out[0]) is not None:
                return out[0]
            return recipe.run(recipe.kernel, inputs, out)
        return self._fresh_result(recipe, inputs)

    def _recipe_for(
        self, inputs: tuple[Any, ...], outs: tuple[Any, ...], options: Mapping[str, Any]
    ) -> "_UfuncRecipe":
        """A mask is the last input. It comes with `outs`, so a key's length tells what is what."""
        key = tuple(map(form_of, inputs + outs))
        if options:
            key += tuple(map(_form_of_option, options.items()))
        recipe = self._recipes.get(key)
        if recipe is None:
            recipe = _UfuncRecipe(self.ufunc, inputs, outs or self._fresh, **options)
            remember(self._recipes, key, recipe, inputs + outs)
        return recipe


def _call_in(variables: Mapping[str, Any]) -> Call:
    return variables["self"], variables["inputs"]


readers["UfuncOperation._fresh_result"] = _call_in
ufunc_operation = cached(UfuncOperation)

CALLS = {
    ufunc: ufunc_operation(ufunc).call
    for ufunc in vars(np).values()
    if isinstance(ufunc, np.ufunc) and ufunc.signature is None and ufunc.nin <= 2
}
"""For NumPy's own elementwise ufuncs, the fastest way to call the operation without keywords."""


def _form_of_option(option: tuple[str, Any]) -> object:
    name, value = option
    is_constant = isinstance(value, str | type | np.dtype | Layout | None)
    return (name, type(value), value) if is_constant else None


class _UfuncRecipe(Recipe):
    def __init__(
        self,
        ufunc: np.ufunc,
        inputs: Sequence[Any],
        outs: Sequence[Any],
        /,
        layout: Layout | None = None,
        order: str | None = "K",
        **options: Any,
    ) -> None:
        masked = len(inputs) > ufunc.nin
        context = Context.of([*inputs[: ufunc.nin], *outs, *inputs[ufunc.nin :]], layout)
        dtypes = _result_dtypes(ufunc, inputs, outs, options, context.device)
        super().__init__(context, inputs, outs, dtypes, layout, masked, order)
        self.ufunc, self._options = ufunc, options
        self.origin = digest_of_text("power" if ufunc in _POWERS else ufunc.__name__)
        self._is_termwise = not masked and _works_termwise(ufunc, inputs, dtypes[0])
        if self._is_termwise:
            self.tiling = inputs[0]._share.tiling
        self.may_wait &= not self._is_termwise and _fails_by_no_value(ufunc, dtypes[0], options)
        is_plain = self.is_direct and not (options or masked)
        tiling = self.tiling
        self.kernel = self.device.kernel_for(ufunc, tiling.local_shape) if is_plain else self._apply
        self.is_small = (
            is_plain
            and not is_large(tiling)
            and self.device is HOST
            and tiling.local_size * dtypes[0].itemsize < POOLED_BYTES
            and all(_keeps_block_layout(x, tiling) for x in inputs if type(x) is DistArray)
        )
        """Whether NumPy may allocate the result, which is faster."""

    def formula(self, values: list[Any], errors: Errors) -> Expression:
        return apply(self.ufunc, values, errors, self._options)[0]

    def _apply(self, blocks: list[Any], outputs: tuple[Block, ...]) -> None:
        options = {**self._options, "where": blocks[-1]} if self.masked else self._options
        self.device.apply(self.ufunc, blocks[: self.ufunc.nin], outputs, options)

    def _fill(self, targets: Sequence[Share], kernel: Kernel, operands: list[Any]) -> None:
        target = targets[0]
        if self._is_termwise and target.tiling is self.tiling and target.dtype == self.dtypes[0]:
            kernel([share.block for share in operands], tuple(target.blocks))
        else:
            super()._fill(targets, kernel, operands)


def _result_dtypes(
    ufunc: np.ufunc,
    inputs: Sequence[Any],
    outs: Sequence[Any],
    options: Mapping[str, Any],
    device: Device,
) -> list[DType]:
    """Ask NumPy with empty arrays, so that every rank raises a type error, and before any write."""
    samples = list(map(dtype_sample, inputs[: ufunc.nin]))
    outputs = tuple([np.empty(0, o.dtype) if hasattr(o, "dtype") else o for o in outs])
    if len(inputs) > ufunc.nin:
        options = {**options, "where": np.empty(0, inputs[-1].dtype)}
    with np.errstate(all="ignore"):  # a rank that has the recipe already would not raise here
        results = ufunc(*samples, out=outputs, **options)
    device.check_ufunc(ufunc, samples, options)
    return [np.asarray(r).dtype for r in (results if ufunc.nout > 1 else (results,))]


def _fails_by_no_value(ufunc: np.ufunc, dtype: DType, options: Mapping[str, Any]) -> bool:
    """Whether it may wait. Another library's ufunc may raise, or depend on that one's settings."""
    is_numpys = getattr(np, ufunc.__name__, None) is ufunc
    return is_numpys and not (ufunc is np.power and dtype.kind == "i") and "casting" not in options


def _works_termwise(ufunc: np.ufunc, inputs: Sequence[Any], dtype: DType) -> bool:
    """Whether all inputs are `Partial` in one way, and `ufunc` is what combines their terms."""
    if not all(type(x) is DistArray and not is_stretched(x) for x in inputs):
        return False
    tiling = inputs[0]._share.tiling
    are_alike = all(x._share.tiling is tiling and x.dtype == dtype for x in inputs)
    return are_alike and UFUNCS.get(tiling.partial_op or "") is ufunc


def _keeps_block_layout(array: DistArray, result: Any) -> bool:
    """Whether NumPy's own result for its block has the shape of the result's, and C order."""
    tiling = array._share.tiling
    is_alike = tiling is result or (tiling.is_replicated and not tiling.ndim)
    return is_alike and (array._strides is None or tiling.ndim < 2)
