"""Never run. Each `assert_type` must hold, and each line with an `ignore` must be an error."""

from typing import Any, assert_type

import numpy as np
from numpy.typing import NDArray

import mpiarray as mpa
import mpiarray.numpy as automatic
from mpiarray import DistArray
from mpiarray.typing import ArrayLike, Event, Explanation, Flags, Flat, Log, Ufunc, Window

mesh = mpa.Mesh((2, 2))
layout = mpa.Layout(mesh, [mpa.Shard(0), mpa.Replicate()])
x = mpa.zeros((4, 4), mpa.float32, layout=layout)
assert_type(x, DistArray)
assert_type(x.shape, tuple[int, ...])
assert_type(x.layout, mpa.Layout)
assert_type(x.layout.mesh, mpa.Mesh)

assert_type(2 * x[1:, None] @ x.T < 1, DistArray)
assert_type(x.sum(0, keepdims=True, reproducible=True), DistArray)
assert_type(x.reshape(2, -1).astype(int).argsort(descending=True), DistArray)
assert_type(x.to_numpy(), NDArray[Any])
assert_type(x.flags, Flags)
assert_type(x.flat, Flat)
x.flat = 0
x.flags.writeable = False
like: ArrayLike = x
either: list[mpa.ndarray] = [x, np.ones(3)]

assert_type(mpa.sin, Ufunc)
assert_type(mpa.add(1, x, out=x), DistArray)
assert_type(mpa.add(1, [2], layout=layout), DistArray)
assert_type(mpa.add.reduce(x), DistArray)
assert_type(mpa.divmod(x, 2), tuple[DistArray, DistArray])
assert_type(mpa.float64(1), np.float64)
assert_type(mpa.pi / 2, float)

assert_type(mpa.max(x, axis=0), DistArray)
assert_type(mpa.sort(x, descending=True), DistArray)
assert_type(mpa.nansum(x, layout=layout), DistArray)
assert_type(mpa.concatenate([x, x]), DistArray)
assert_type(mpa.where(x > 0, x, 0), DistArray)
assert_type(mpa.unique_counts(x).counts, DistArray)
assert_type(mpa.fft.rfftn(x, norm="forward"), DistArray)
assert_type(mpa.linalg.solve(x, x), DistArray)
assert_type(mpa.linalg.qr(x).R, DistArray)
assert_type(mpa.linalg.svd(x, compute_uv=False), DistArray)
mpa.fft.fft2(x, axis=0)  # type: ignore[call-arg]
assert_type(mpa.random.default_rng(0).normal(size=3), DistArray | Any)  # or a Python number


@mpa.jit
def doubled(a: DistArray) -> DistArray:
    return 2 * a


assert_type(doubled(x), DistArray)
assert_type(mpa.jit(static_argnums=0)(doubled)(x), DistArray)
doubled(x, x)  # type: ignore[call-arg]

assert_type(mpa.explain(mpa.sum, x), Explanation)
with mpa.record() as log, x.window() as window:
    assert_type(log, Log)
    assert_type(log.events, list[Event])
    assert_type(window, Window)

assert_type(automatic.linalg.norm(automatic.zeros(3)) > 0, np.bool)

mpa.zeroes(3)  # type: ignore[attr-defined]
mpa.fft.fht(x)  # type: ignore[attr-defined]
mpa.linalg.lu(x)  # type: ignore[attr-defined]
mpa.random.zipf(2)  # type: ignore[attr-defined]
automatic.zeroes(3)  # type: ignore[attr-defined]
x.summ()  # type: ignore[attr-defined]
x.mean(axes=0)  # type: ignore[call-arg]
mpa.max(x, axes=0)  # type: ignore[call-arg]
mpa.sort(x, axes=0)  # type: ignore[call-overload]
x.redistribute("rows")  # type: ignore[arg-type]
