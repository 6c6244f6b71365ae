"""What made version-1-pickles/: commit 97b6311 (0.1.0), on Python 3.11 and NumPy 2.4.

    cd A_CHECKOUT_OF_97b6311 && PYTHONPATH=. mpiexec -n 2 python THIS_FILE FOLDER

It is here as a record. The files are what users have stored: never make them again.
"""

import inspect
import math
import pickle
import sys
from pathlib import Path

import mpiarray as mpa


def public(module, prefix=""):
    """Every function, class, method and singleton of ours, by its path below `mpiarray`."""
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.ismodule(value):
            if value.__name__.startswith("mpiarray."):
                yield from public(value, f"{prefix}{name}.")
        elif is_ours(value) or is_ours(type(value)):
            yield prefix + name, value
            for key, member in inspect.getmembers(value) if inspect.isclass(value) else ():
                if key[0] != "_" and callable(member):
                    yield f"{prefix}{name}.{key}", member


def is_ours(value):
    return getattr(value, "__module__", "").startswith("mpiarray")


def loads_again(value):
    try:
        pickle.loads(pickle.dumps(value))
    except (pickle.PicklingError, AttributeError):
        return False
    return True


def instances():
    x, rng = mpa.arange(6.0), mpa.random.default_rng(7)
    rng.normal(size=5)
    with mpa.record() as log:
        total = x.sum()
    with x.window() as window:
        pass
    try:
        float(mpa.zeros((), device="meta"))
    except TypeError as raised:
        error = raised
    unique = mpa.unique_all(x), mpa.unique_counts(x), mpa.unique_inverse(x)
    return {
        "placements": [mpa.Shard(1), mpa.Shard(0, [2, 4]), mpa.Replicate()],
        "more placements": [mpa.Partial("max"), mpa.Owner(1)],
        "boxes": x.boxes,
        "generator": pickle.loads(pickle.dumps(rng)),
        "next normals": rng.normal(size=3).to_numpy().tolist(),
        "bound method": mpa.random.default_rng(7).random,
        "ufunc method": mpa.add.reduce,
        "log": log,
        "explanation": mpa.explain(abs, -1),
        "flags": mpa.zeros((6, 7)).flags,
        "flat": total.flat,
        "unique": [type(result)(*range(len(result))) for result in unique],
        "decorator": mpa.vectorize(otypes=[float]),
        "info": mpa.__array_namespace_info__(),
        "error": error,
        "types": [type(window), type(mpa.ndarray)],
    }


def main(folder):
    names = {path: value for path, value in public(mpa) if loads_again(value)}
    values = instances()
    files = {
        "names": pickle.dumps(names, 4),
        "instances": pickle.dumps(values, 4),
        # Only below protocol 2 could this version load a `vectorize` again.
        "instances-protocol-1": pickle.dumps(values | {"vectorized": mpa.vectorize(math.hypot)}, 1),
    }
    if mpa.Mesh().rank == 0:
        for name, data in files.items():
            (folder / f"{name}.pickle").write_bytes(data)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
