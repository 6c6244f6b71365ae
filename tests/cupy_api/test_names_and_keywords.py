"""Hold what the package uses, and what the simulation offers, against the real CuPy.

It imports without a GPU, and reports signatures and bad keywords before it touches CUDA.
"""

import ast
import functools
import inspect
import json
import re

import cupy
import cupyx
import numpy as np
import pytest

from mpiarray._src.devices import cuda_ufuncs

from ..jobs.launch import ROOT, SIMULATED, output_of, run
from .loops import each_ufunc, gpu_loops

NAMESPACES = {"xp": cupy, "cupy": cupy, "_cupy": cupy, "cupyx": cupyx}

DESCRIBE_SIMULATION = """
import inspect, json, cupy, cupyx
found = {}
for path in ["cupy", "cupy.linalg", "cupy.fft", "cupy.cuda", "cupy.cuda.runtime",
             "cupy.cuda.Device", "cupy.cuda.Stream", "cupy.ndarray", "cupy.ufunc", "cupyx"]:
    for name, value in vars(eval(path)).items():
        private = name.startswith("_") and not (name.endswith("__") and inspect.isfunction(value))
        helpers = ("np", "SimpleNamespace", "contextmanager", "garbage", "result_of")
        imported = name in helpers or name.isupper()
        if not (private or imported or name == "__init__"):
            parameters = inspect.signature(value).parameters if inspect.isfunction(value) else {}
            found[f"{path}.{name}"] = [
                n for n, p in parameters.items() if p.default is not p.empty and name[0] != "_"
            ]
print(json.dumps(found))
"""


def keywords_of(function):
    if isinstance(function, cupy.ufunc):
        return {"out", "dtype", "casting"}
    try:
        parameters = inspect.signature(function).parameters
    except (ValueError, TypeError):  # Cython puts the signature in the docstring
        return set(re.findall(r"(\w+)=", function.__doc__.splitlines()[0]))
    return set(parameters)


def resolve(path):
    root, *names = path.split(".")
    return functools.reduce(getattr, names, NAMESPACES[root])


def uses_in_the_package():
    """Each dotted name reached from CuPy's namespace, with the keywords that it is called with."""
    for file in (ROOT / "mpiarray").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            target = node.func if isinstance(node, ast.Call) else node
            if isinstance(target, ast.Attribute):
                match = re.fullmatch(
                    r"(?:[\w.]+\.)?((?:xp|_?cupy|cupyx)\.[\w.]+)", ast.unparse(target)
                )
                if match:
                    yield match[1], {k.arg for k in getattr(node, "keywords", ()) if k.arg}


def unknown_keywords(uses):
    return {
        path: keywords - keywords_of(resolve(path))
        for path, keywords in uses
        if resolve(path) is not None and keywords and not keywords <= keywords_of(resolve(path))
    }


def test_the_package_uses_only_what_cupy_has():
    uses = list(uses_in_the_package())
    assert ("xp.copyto", {"casting", "where"}) in uses
    assert not unknown_keywords(uses)


def test_the_check_can_fail():
    assert unknown_keywords([("xp.sum", {"where"}), ("xp.add", {"where"})]).keys() == {
        "xp.sum",
        "xp.add",
    }
    with pytest.raises(AttributeError):
        unknown_keywords([("xp.vecdot_of_nothing", set())])


def test_the_simulation_offers_only_what_cupy_has():
    """This covers methods, and names that the package looks up at run time."""
    offered = json.loads(output_of("-c", DESCRIBE_SIMULATION, env=SIMULATED))
    assert offered["cupy.ndarray.astype"] == ["copy"]
    assert not unknown_keywords((path, set(keywords)) for path, keywords in offered.items())


def test_ufuncs_take_our_keywords():
    with pytest.raises(TypeError, match="Wrong arguments"):
        cupy.add(1, 2, where=True)
    # Past the keywords, CuPy counts the arguments or, from 14.3 on, first asks for a GPU.
    with pytest.raises((TypeError, RuntimeError), match=r"Wrong number of arguments|cudaError"):
        cupy.add(1, out=(), casting="unsafe")


@each_ufunc
def test_cupy_has_a_loop_for_each_of_numpys(ufunc):
    for types in gpu_loops(ufunc):
        inputs = [np.empty(0, code) for code in types[: ufunc.nin]]
        function, loop = cuda_ufuncs.loop_for(cupy, ufunc, map(cuda_ufuncs.kind_of, inputs), {})
        assert _outputs_of_first_fit(function, loop[: ufunc.nin]) == loop[ufunc.nin :], types


def _outputs_of_first_fit(function, dtypes):
    for types in function.types:
        inputs, outputs = types.split("->")
        if len(inputs) == len(dtypes) and all(map(np.can_cast, dtypes, inputs)):
            return tuple(map(np.dtype, outputs))
    return None


def test_the_real_cupy_without_a_gpu_gives_a_clear_error():
    job = run(
        "-c",
        "import mpiarray as mpa; mpa.zeros(3, device='cuda')",
        env={"CUDA_VISIBLE_DEVICES": ""},
    )
    assert "RuntimeError: device 'cuda' needs a GPU, but CUDA finds none (cudaError" in job.stderr
