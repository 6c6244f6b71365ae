"""Run a program in which one rank gets one communicating statement wrong, once.

    mutant.py survey PROGRAM ARGUMENTS...   prints the mutations that are possible, as JSON
    mutant.py MUTATION PROGRAM ARGUMENTS... with one of those, and the rank that it strikes

The survey learns from `record` which statements communicate, and so owes nothing to the guard.
"""

import ast
import copy
import itertools
import json
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from mpi4py import MPI

import mpiarray as mpa

SIMPLE = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr)
OTHER_FUNCTION = {"sum": "prod", "max": "min", "min": "max", "mean": "std", "argmax": "argmin"}
OTHER_FUNCTION |= {"cumsum": "cumprod", "fft": "ifft", "any": "all", "all": "any"}


def blocks_of(tree):
    lists = (getattr(node, field, None) for node in ast.walk(tree) for field in ("body", "orelse"))
    return [block for block in lists if isinstance(block, list)]


def places_in(tree):
    """Each simple statement's block and position, in an order that is the same in every run."""
    places = ((block, i) for block in blocks_of(tree) for i in range(len(block)))
    return [(block, i) for block, i in places if isinstance(block[i], SIMPLE)]


def alterations(statement):
    """Copies with another function, another element, or another shift."""
    for number, _ in enumerate(ast.walk(statement)):
        altered = copy.deepcopy(statement)
        match list(ast.walk(altered))[number]:
            case ast.Call(func=ast.Attribute(attr=name) as node) if name in OTHER_FUNCTION:
                node.attr = OTHER_FUNCTION[name]
            case ast.Subscript(slice=ast.Constant(value=int()) as key, ctx=ast.Load()):
                key.value += 1
            case ast.Call(func=ast.Attribute(attr="roll"), args=[_, shift, *_]) as call:
                call.args[1] = ast.copy_location(ast.UnaryOp(ast.USub(), shift), shift)
            case ast.Call(func=ast.Attribute(attr="to_numpy" | "vdot")) as call:
                holder, field = (call.args, 0) if call.args else (vars(call.func), "value")
                holder[field] = ast.BinOp(holder[field], ast.Sub(), ast.Constant(100))
            case _:
                continue
        yield ast.fix_missing_locations(altered)


def wrapped(template, statement, **bodies):
    """A compound statement at the place of another, which keeps the lines of its `bodies`."""
    (node,) = ast.parse(template).body
    for part in ast.walk(node):
        ast.copy_location(part, statement)
    vars(node).update(bodies)
    return node


def execute(tree, **helpers):
    exec(compile(tree, sys.argv[0], "exec"), {"__name__": "__main__", **helpers})


def survey(tree):
    original, runs, talks = copy.deepcopy(tree), Counter(), set()

    @contextmanager
    def watch(place):
        runs[place] += 1
        run = runs[place]
        with mpa.record() as log:
            yield
        if log.events:
            talks.add((place, run))

    for place, (block, i) in enumerate(places_in(tree)):
        block[i] = wrapped(f"with __watch__({place}): pass", block[i], body=[block[i]])
    execute(tree, __watch__=watch)
    common = set.intersection(*MPI.COMM_WORLD.allgather(talks))
    if MPI.COMM_WORLD.rank == 0:
        print("\n" + json.dumps(list(possible(original, common))))


def names_in(node, context):
    return {n.id for n in ast.walk(node) if type(n) is ast.Name and type(n.ctx) is context}


def possible(tree, talks):
    places, everything_read = places_in(tree), names_in(tree, ast.Load)
    for place, run in sorted(talks):
        block, i = places[place]
        kinds = [["repeat"], *(["alter", n] for n, _ in enumerate(alterations(block[i])))]
        # A variable that is left unset would end the job without the guard.
        bound = set() if type(block[i]) is ast.AugAssign else names_in(block[i], ast.Store)
        if not bound & everything_read:
            kinds.append(["skip"])
        is_followed = (place + 1, run) in talks and places[place + 1] == (block, i + 1)
        if is_followed and ast.dump(block[i]) != ast.dump(block[i + 1]):
            kinds += [["reorder"]] * bound.isdisjoint(names_in(block[i + 1], ast.Load))
        for kind in kinds:
            yield {"kind": kind, "place": place, "run": run, "line": block[i].lineno}


def mutate(tree, kind, place, run, rank, line):
    block, i = places_in(tree)[place]
    usual = block[i : i + 1 + (kind[0] == "reorder")]
    if kind[0] == "alter":
        wrong = [list(alterations(block[i]))[kind[1]]]
    else:
        nothing = ast.copy_location(ast.Pass(), block[i])
        wrong = {"skip": [nothing], "repeat": usual * 2, "reorder": usual[::-1]}[kind[0]]
    block[i : i + len(usual)] = [wrapped("if __strikes__(): 0", block[i], body=wrong, orelse=usual)]
    runs = itertools.count(1)
    execute(tree, __strikes__=lambda: next(runs) == run and MPI.COMM_WORLD.rank == rank)


if __name__ == "__main__":
    order, *sys.argv = sys.argv[1:]
    program = ast.parse(Path(sys.argv[0]).read_text())
    survey(program) if order == "survey" else mutate(program, **json.loads(order))
