"""The layouts that every operation is tested in, and data to put in them."""

import numpy as np

import mpiarray as mpa
from mpiarray import Box, Layout, Mesh, Owner, Partial, Replicate, Shard

from .oracle import SIZE, WORLD, as_block, on_host

_BACKWARDS = WORLD.Split(0, SIZE - WORLD.rank)

CORE = ["rows", "columns", "uneven", "reversed", "replicated", "owner", "partial", "grid"]
ALL = [*CORE, "nested", "nested-yx", "half", "partial-grid", "other-mesh", "fortran", "strided"]
DIRECT = [kind for kind in ALL if kind not in ("reversed", "fortran", "strided")]
"""The kinds that a layout describes, with no view involved."""
BOXED = ["boxes", "chunks", "cyclic"]


def grid():
    return Mesh((-1, -1))


def uneven_sizes(length, parts=SIZE):
    """Lopsided blocks; the second is empty, if that leaves two."""
    if parts == 1:
        return [length]
    sizes = [0] * parts
    sizes[-1] = length // 4
    sizes[0] = length - sizes[-1]
    return sizes


def layout(kind, shape):
    first, last = (Shard(0), Shard(len(shape) - 1)) if shape else (Replicate(), Replicate())
    rest = [None] * (len(shape) - 1)
    match kind:
        case "uneven" if shape:
            return Layout(Mesh(), [Shard(0, uneven_sizes(shape[0]))])
        case "nested-yx" if shape:
            return Layout.from_axes(grid(), [("y", "x"), *rest])
        case "boxes" if shape and all(shape):
            return Layout.from_boxes(Mesh(), random_boxes(np.random.default_rng(shape), shape))
        case "chunks" | "boxes" if shape:
            return Layout.from_chunks(Mesh(), -1, [SIZE - 1, 0, 0, SIZE // 2])
        case "cyclic" if shape:
            return Layout.block_cyclic(*((grid(), (2, 3)) if shape[1:] else (Mesh(), 2)))
        case "other-mesh":
            return Layout(Mesh(comm=_BACKWARDS), [first])
    on_line = {"columns": last, "replicated": Replicate(), "owner": Owner(SIZE - 1)}
    on_grid = {
        "grid": [first, last],
        "nested": [first, first],
        "half": [Replicate(), first],
        "partial-grid": [Partial(), last],
    }
    if kind in on_grid:
        return Layout(grid(), on_grid[kind])
    return Layout(Mesh(), [Partial() if kind == "partial" else on_line.get(kind, first)])


def spread(array, kind):
    """A distributed copy of `array`."""
    if kind == "reversed" and array.ndim:
        return spread(array[::-1], "uneven")[::-1]
    if kind == "fortran":
        return spread(array.T, "grid").T
    if kind == "strided" and array.ndim:
        return spread(array.repeat(2, axis=-1), "columns")[..., 1::2]
    if kind.startswith("partial") and array.dtype.kind not in "biufcm":
        kind = "replicated"
    result = mpa.asarray(array, layout=layout(kind, array.shape))
    if kind.startswith("partial") and array.dtype.kind in "iufc" and _is_on_lattice(array):
        _scatter_terms(result)
    return result


def pair(array, kind):
    """A NumPy array and its distributed twin, as `agree` takes them."""
    array = np.array(array)
    return array, array if kind == "numpy" else spread(array, kind)


def _is_on_lattice(array):
    """Whether adding and taking away small integers leaves every bit as it was."""
    with np.errstate(all="ignore"):
        return np.array_equal((array + 7) - 7, array) and np.all(abs(array) < 100)


def _scatter_terms(array):
    """Make every term differ from both the value and the identity."""
    coord, count = array.mesh.coords[0], array.mesh.shape[0]
    change = np.array(1 - count if coord == 0 else 1).astype(array.dtype)
    array.local[...] = as_block(np.asarray(on_host(array.local) + change))


def sample(shape, dtype=float, seed=0):
    """Small values with ties and zeros. The floats add up exactly."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    values = np.asarray(rng.integers(-24, 25, shape))
    match dtype.kind:
        case "b":
            values = values % 2
        case "u":
            values = abs(values)
        case "f":
            values = values / 4
        case "c":
            values = values / 4 + 1j * rng.integers(-8, 9, shape)
    return np.asarray(values).astype(dtype)


def random_shape(rng, ndim=None):
    ndim = rng.integers(0, 4) if ndim is None else ndim
    return tuple(int(n) for n in rng.choice([0, 1, 1, 2, 3, 4, 5, 5, 6, 7, 8, 9, 11], ndim))


def random_placements(rng, mesh, shape, partial=True):
    placements, sharded = [], set()
    op = str(rng.choice(["sum", "prod", "min", "max"]))
    for length in mesh.shape:
        roll = rng.random()
        if shape and roll < 0.65:
            axis = int(rng.integers(len(shape)))
            sizes = rng.multinomial(shape[axis], rng.dirichlet([0.5] * length))
            placements.append(Shard(axis, None if axis in sharded or roll < 0.3 else sizes))
            sharded.add(axis)
        else:
            others = [Replicate(), Owner(rng.integers(length)), Partial(op)]
            placements.append(others[rng.integers(3 if partial else 2)])
    return placements


def random_boxes(rng, shape, ranks=SIZE, cuts=6):
    """An exact tiling that is, in general, no grid."""
    boxes = [((0,) * len(shape), shape)]
    for _ in range(cuts):
        offset, size = boxes.pop(rng.integers(len(boxes)))
        step = np.eye(len(shape), dtype=int)[axis := rng.integers(len(shape))]
        rest = step * rng.integers(size[axis])
        boxes += [(offset, size - rest), (offset + step * size - rest, size - step * size + rest)]
        boxes = [(offset, size) for offset, size in boxes if all(size)]
    return [Box(*(tuple(map(int, v)) for v in box), int(rng.integers(ranks))) for box in boxes]


def random_box_layout(rng, shape):
    """For a shape with at least one axis."""
    mesh = [Mesh(), grid(), Mesh(comm=_BACKWARDS)][rng.integers(3)]
    roll = rng.random()
    if roll < 0.4 and all(shape):
        return Layout.from_boxes(mesh, random_boxes(rng, shape))
    if roll < 0.8 and len(shape) >= mesh.ndim:
        return Layout.block_cyclic(mesh, rng.integers(1, 4, len(shape)))
    return Layout.from_chunks(mesh, rng.integers(len(shape)), rng.integers(SIZE, size=5))


def random_layout(rng, shape):
    meshes = [Mesh(), grid(), grid(), Mesh((1, -1)), Mesh((-1, -1, -1)), Mesh(comm=_BACKWARDS)]
    mesh = meshes[rng.integers(len(meshes))]
    return Layout(mesh, random_placements(rng, mesh, shape))


def random_pair(rng, shape, dtype=float):
    """Random data in a random layout, with some axes reversed."""
    array = sample(shape, dtype, rng.integers(2**32))
    flips = (*(slice(None, None, rng.choice([1, 1, -1])) for _ in shape), ...)
    return array, mpa.asarray(array[flips], layout=random_layout(rng, shape))[flips]


def random_slice(rng, length):
    start, stop = (
        None if rng.random() < 0.4 else int(rng.integers(-length - 2, length + 3)) for _ in "ab"
    )
    return slice(start, stop, [None, 1, -1, 2, -2, 3, -5][rng.integers(7)])


def random_key(rng, shape):
    """A valid basic index."""
    key = [
        int(rng.integers(-length, length))
        if length and rng.random() < 0.25
        else random_slice(rng, length)
        for length in shape
    ]
    start, stop = sorted(rng.integers(len(key) + 1, size=2))
    if rng.random() < 0.3:
        key[start:stop] = [...]
    if rng.random() < 0.3:
        key.insert(rng.integers(len(key) + 1), None)
    return tuple(key)
