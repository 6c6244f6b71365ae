"""The workloads in Heat's own array operations."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import heat as ht
import torch
from measuring import Call

from . import inputs


@contextmanager
def session() -> Iterator[None]:
    torch.set_num_threads(1)
    yield


def whole(result: Any) -> Any:
    return result.numpy() if isinstance(result, ht.DNDarray) else result


def split(block: Any) -> ht.DNDarray:
    return ht.array(torch.from_numpy(block), is_split=0)


def operands(shape: tuple[int, ...], count: int) -> list[ht.DNDarray]:
    return [split(inputs.rows(shape, seed)) for seed in range(count)]


def add(n: int) -> Call:
    a, b = operands((n,), 2)
    return lambda: a + b


def total(n: int) -> Call:
    (a,) = operands((n,), 1)
    return lambda: float(a.sum())


def expression(n: int) -> Call:
    a, b, c = operands((n, n), 3)
    return lambda: a * b + c * 2.0 - a


def stencil(n: int) -> Call:
    (u,) = operands((n, n), 1)
    fifth = ht.array(0.2, dtype=ht.float64)  # Heat rounds a Python float to single precision

    def step() -> ht.DNDarray:
        total = u[1:-1, 1:-1] + u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
        u[1:-1, 1:-1] = total * fifth
        return u

    return step


def rows_to_columns(n: int) -> Call:
    (a,) = operands((n, n), 1)
    return lambda: ht.resplit(a, 1)


def concatenation(n: int) -> Call:
    a, b = operands((n, n // 2), 2)
    return lambda: ht.concatenate([a, b])


def lookup(n: int) -> Call:
    (x,), i = operands((n,), 1), split(inputs.indices(n))
    # Heat 1.8's own `x[i]` gives the elements in the order of their owners.
    return lambda: ht.array(ht.resplit(x, None).larray[i.larray], is_split=0, copy=False)


def real_transform(n: int) -> Call:
    (x,) = operands((n, n, n), 1)
    # Heat's `rfftn` halves the split axis, where NumPy's halves the last.
    return lambda: ht.fft.fft(ht.resplit(ht.fft.rfft2(x), 1), axis=0)


def product(n: int) -> Call:
    a, b = operands((n, n), 2)
    return lambda: a @ b
