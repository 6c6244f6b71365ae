"""Seeded random programs give NumPy's bits: eagerly, deferred, and under `jit`."""

import math
import os

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray._src.compiler import evaluation, passes
from mpiarray._src.devices.cuda import Cuda
from mpiarray._src.devices.host import Host
from tests import deferral
from tests.matrix import sample, spread
from tests.oracle import RANK, check

SEEDS = range(*map(int, os.environ.get("SEEDS", "0:24").split(":")))
SHAPES = [(23,), (9, 11), (12, 12), (6, 7, 3), (5, 6, 10)]
KINDS = ["rows"] * 5 + ["grid"] * 4 + ["columns", "uneven", "half", "reversed", "fortran", "nested"]
RARE = ["replicated", "owner", "strided", "boxes", "other-mesh"]


class Program:
    """Lines of NumPy. Each is run as it is written, so that the next one fits the shapes.

    All values are small whole numbers, whose sums are exact in any order.
    """

    def __init__(self, rng):
        self.rng, self.lines = rng, []
        shape, dtype = self.pick(SHAPES), self.pick("dddfDl")
        self.arrays = [
            (4 * sample(shape, self.pick([dtype, dtype, "d"]), rng.integers(99)).real).astype(dtype)
            for _ in "abc"
        ]
        self.variables = dict(zip("abc", map(np.copy, self.arrays), strict=True)) | {"s": 2.0}
        while len(self.lines) < 14:
            self.attempt(self.pick(STATEMENTS)(self))
        self.lines.append(f"return [{', '.join(n for n in self.variables if rng.random() < 0.5)}]")
        self.source = "def program(a, b, c, s, look):\n    " + "\n    ".join(self.lines)

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def attempt(self, line):
        """It is kept if NumPy takes it, and its values stay small."""
        trial = {name: np.copy(x) if np.ndim(x) else x for name, x in self.variables.items()}
        try:
            exec(line, {"np": np, "look": id}, trial)
        except (TypeError, ValueError, IndexError, NameError, Warning):
            return
        if all(np.size(x) < 4000 and np.abs(x).max(initial=0) < 2000 for x in trial.values()):
            try:
                exec(line, {"np": np, "look": id}, self.variables)
            except ValueError:  # a broadcast view is read-only
                return
            self.lines.append(line)

    def name(self):
        return self.pick([name for name, value in self.variables.items() if np.ndim(value)])

    def fresh(self):
        return self.pick("tuvw")

    def shape(self, text):
        return np.shape(eval(text, {"np": np}, self.variables))

    def view(self, shape=None, name=None):
        """Of some array; if possible, of this shape."""
        name = name or self.name()
        own = self.shape(name)
        if shape is None:
            shape = [
                n if self.rng.random() < 0.4 else self.pick([n - 1, n - 2, n // 2, 1]) for n in own
            ]
        wanted = (
            [None] * (len(own) - len(shape)) + list(shape)[-len(own) :]
            if shape
            else [None] * len(own)
        )
        entries = [self.entry(n, length) for n, length in zip(own, wanted, strict=True)]
        return (
            f"{name}[{', '.join(entries)}]"
            if own != tuple(shape) or self.rng.random() < 0.2
            else name
        )

    def entry(self, length, wanted):
        if wanted is None:
            return str(self.rng.integers(length))
        wanted = max(wanted, 1) if wanted <= length and self.rng.random() < 0.95 else 1
        step = self.pick([1, 1, 1, 1, 2]) if 2 * wanted - 1 <= length else 1
        start = self.rng.integers(length - (wanted - 1) * step)
        last = start + (wanted - 1) * step
        if self.rng.random() < 0.08:
            return f"{last}:{start - 1 if start else ''}:{-step}"
        return f"{start}:{last + 1}:{step}"

    def expression(self, shape, depth=2):
        if not depth or self.rng.random() < 0.15:
            return self.view(shape)
        x, y, z = (self.expression(shape, depth - 1) for _ in "xyz")
        axis, shift = self.rng.integers(max(len(shape), 1)), self.pick([1, -1, 2, 5])
        scalar = self.pick([n for n, value in self.variables.items() if not np.ndim(value)] + ["3"])
        return self.pick([
            f"({x} + {y})", f"({x} - {y})", f"({x} + {y} - {z})", f"({x} * {y} % 7)",
            f"({scalar} * {x})", f"({x} - {scalar})", f"np.roll({x}, {shift}, {axis})",
            f"np.roll({x}, (1, -1), (0, -1))", f"np.where({x}.real > {y}.real, {z}, {scalar})",
            f"np.maximum({x}.real, {y}.real)", f"(-{x})",
            f"({x} - {y}.sum({axis}, keepdims=True))", f"({x} * {y}.real.max() % 5)", f"{x}.copy()",
            f"({x} + {y}.T)", f"({x} + np.arange({shape[-1] if shape else 1}))", f"({x} * 1j).imag",
        ])  # fmt: skip

    def definition(self):
        return f"{self.fresh()} = {self.expression(self.shape(self.view()))}"

    def alias(self):
        view = self.view()
        return f"{self.fresh()} = {self.pick([view, view, f'{view}.T', f'{view}[:, None]'])}"

    def assignment(self):
        target = self.view()
        value = self.pick([self.expression(self.shape(target))] * 4 + ["s", "1"])
        return f"{target}{'[...]' * (']' not in target)} = {value}"

    def update(self):
        target = self.view()
        return f"{target} {self.pick('+-')}= {self.expression(self.shape(target))}"

    def masked(self):
        target = self.view()
        x, y = (self.expression(self.shape(target), 1) for _ in "xy")
        return self.pick([
            f"{target}[{x}.real > 0] = 2", f"np.copyto({target}, {x}, where={y}.real < 1)",
            f"np.add({x}, 1, out={target}, where={y}.real > 0)",
        ])  # fmt: skip

    def reduction(self):
        shape = self.shape(self.view())
        x, y, axis = self.expression(shape), self.view(shape), self.rng.integers(len(shape))
        return self.pick([
            f"k = {x}.sum()", f"k = {x}.real.min() + s", f"m = np.vdot({x}, {y})",
            f"m = ({x} == 0).sum()", f"{self.fresh()} = {x}.sum({axis})",
            f"{self.fresh()} = {x}.real.max({axis})",
            f"{self.fresh()} = ({x}[:, None] - {y}).sum(1)",
            f"m = {y}[{', '.join('0' * len(shape))}]",
        ])  # fmt: skip

    def other(self):
        name, fresh = self.name(), self.fresh()
        return self.pick([
            f"{fresh} = np.zeros_like({name})", f"{fresh} = np.cumsum({name}, 0)",
            f"{fresh} = {name}[[1, 0]]", f"{fresh} = np.concatenate([{name}, {name}[:1]])",
            f"{fresh} = np.stack([{name}, -{name}], -1)", f"{name}[[0]] = 1",
            f"{fresh} = {name}.real",
        ])  # fmt: skip

    def forgetting(self):
        return f"del {self.fresh()}" if self.rng.random() < 0.3 else f"look({self.name()})"


STATEMENTS = [
    *[Program.definition, Program.assignment, Program.update] * 3,
    *[Program.alias, Program.masked, Program.reduction, Program.reduction],
    *[Program.other, Program.forgetting],
]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("way", ["eager", "deferred", "jit"])
def test_a_random_program(way, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    program = Program(rng)
    print(program.source)
    exec(program.source, names := {"np": np})
    function, kind = names["program"], program.pick(KINDS)
    kinds = [kind if rng.random() < 0.85 else program.pick(KINDS + RARE) for _ in "abc"]
    arrays = list(map(spread, program.arrays, kinds))
    monkeypatch.setattr(evaluation, "_plans", {})
    monkeypatch.setattr(passes, "WORTH_COMPILING", 0 if seed % 4 == 0 else math.inf)
    for device in Host, Cuda:
        monkeypatch.setattr(device, "piece_sizes", [(40, 40), (2**14, 2**14), (4, 4)][seed % 3])
    if way == "deferred":
        deferral.for_any_size(monkeypatch)

    def look(array):
        if way != "jit" and seed % 2 == RANK:
            array.blocks  # noqa: B018

    ours = mpa.jit(function) if way == "jit" else function
    if way == "jit":
        assert "not compiled" not in str(mpa.explain(ours, *arrays, 2.0, look))
    try:
        results = ours(*arrays, 2.0, look)
    finally:
        deferral.forget_recipes()
    expected = function(*program.arrays, 2.0, id)
    for found, wanted in zip([*arrays, *results], [*program.arrays, *expected], strict=True):
        if type(wanted) is float:
            assert (type(found), found) == (float, wanted)
        else:
            check(found, wanted, gather=False)
