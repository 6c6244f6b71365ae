"""Seeded programs of calls that communicate, on arrays that are as alike as can be."""

import random

START = """\
import numpy as np
import mpiarray as mpa
mesh = mpa.Mesh({shape}).__enter__()
a, b, c = (mpa.zeros((12, 12)) for _ in range(3))
for number, array in enumerate([a, b, c]):
    array[...] = np.random.default_rng(number).random((12, 12))
rows, seen = np.random.default_rng(3).permutation(12), []
for step in range(2):
"""
END = """\
if mesh.rank == 0:
    print(np.sum(seen))
"""
STATEMENTS = [
    "seen.append(float({x}.sum()))",
    "seen.append(float(({x} * {y}).sum()))",
    "seen.append(float({x}.max()))",
    "seen.append(float({x}.mean()))",
    "seen.append(int({x}.argmax()))",
    "seen.append(bool(({x} > 0.5).any()))",
    "seen.append(float(np.vdot({x}, {y})))",
    "seen.append(float({x}[{k}][{k}]))",
    "seen.append(np.add.reduce({x}.to_numpy(), None))",
    "whole = {x}.to_numpy(root=0)",
    "{x}[1:-1] = ({y}[2:] + {y}[:-2]) / 2",
    "{x}[:-1] = {y}[1:]",
    "{x}[...] = np.roll({y}, {k}, 0)",
    "{x}[...] = {y}.T",
    "{x}[...] = {y}[rows]",
    "{x}[rows] = {y} / 2",
    "{x}[...] = {y}.cumsum(0) / 12",
    "{x}[...] = np.sort({y}, axis=0)",
    "{x}[...] = {x} @ {y} / 12",
    "{x}[...] = np.fft.fft({y}, axis=0).real / 12",
    "{x} -= {y}.mean(0) / 2",
    "seen.append({x}[{x} > 0.5].size)",
]


def random_program(seed, ranks):
    rng = random.Random(seed)
    lines = [
        template.format(**dict(zip("xy", rng.sample("abc", 2), strict=True)), k=rng.randint(1, 4))
        for template in rng.choices(rng.sample(STATEMENTS, 6), k=12)
    ]
    shape = rng.choice([(ranks,), (2, 2) if ranks == 4 else (ranks,)])
    return START.format(shape=shape) + "".join(f"    {line}\n" for line in lines) + END
