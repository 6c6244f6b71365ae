"""Pickles of version 0.1.0 load and work, and new ones name nothing private."""

import importlib
import inspect
import math
import operator
import pickle
from pathlib import Path

import numpy as np
import pytest

import mpiarray as mpa
import mpiarray.numpy as automatic
from tests.stored.make_pickles import is_ours, public
from tests.versions import require_numpy

STORED = Path(__file__).parents[1] / "stored" / "version-1-pickles"


def load(name):
    if name == "names":
        require_numpy("2.2")  # for matvec and vecmat
    return pickle.loads((STORED / f"{name}.pickle").read_bytes())


@pytest.fixture(params=["instances", "instances-protocol-1"])
def old(request):
    return load(request.param)


def test_old_references_lead_to_todays_functions_and_classes():
    names = load("names")
    assert len(names) > 400
    for path, value in names.items():
        today = operator.attrgetter(path)(mpa)
        if inspect.isroutine(today) or inspect.isclass(today):
            assert value == today, path
        else:
            assert type(value) is type(today), path


def test_old_ufuncs_and_index_tricks_work():
    names, x = load("names"), mpa.arange(4.0)
    for use in (
        lambda get: get("add")(x, 1, layout=x.layout),
        lambda get: get("divmod")(x, 3)[1],
        lambda get: get("matmul")(x[:, None], x[None]),
        lambda get: get("maximum").accumulate(x),
        lambda get: get("r_")[x, 1:3],
        lambda get: get("c_")[x, x],
        lambda get: get("mgrid")[:2, :3],
        lambda get: get("ogrid")[:2, :3][1],
    ):
        np.testing.assert_array_equal(use(names.get).to_numpy(), use(vars(mpa).get).to_numpy())


def test_old_placements_and_boxes_make_layouts(old):
    assert old["placements"] == [mpa.Shard(1), mpa.Shard(0, [2, 4]), mpa.Replicate()]
    assert old["more placements"] == [mpa.Partial("max"), mpa.Owner(1)]
    mesh = mpa.Mesh.virtual(2)
    layout = mpa.Layout.from_boxes(mesh, old["boxes"])
    assert mpa.zeros(6, layout=layout).boxes == [mpa.Box((0,), (3,), 0), mpa.Box((3,), (3,), 1)]


def test_an_old_generator_continues_its_stream(old):
    assert old["generator"].normal(size=3).to_numpy().tolist() == pytest.approx(old["next normals"])
    assert float(old["bound method"]()) == np.random.default_rng(7).random()


def test_old_reports_can_be_read(old):
    (event,) = old["log"].events
    assert (event.call, event.routine, old["log"].bytes_sent) == ("sum", "Allreduce", 8)
    assert repr(old["explanation"]) == "abs\n  no communication"
    assert old["flags"] == mpa.zeros((6, 7)).flags
    assert [result._asdict() for result in old["unique"][1:]] == [
        {"values": 0, "counts": 1},
        {"values": 0, "inverse_indices": 1},
    ]
    assert type(old["error"]) is mpa.typing.NoValuesError
    assert old["types"] == [mpa.typing.Window, type(mpa.ndarray)]
    assert list(old["flat"]) == [15.0]
    assert "cpu" in old["info"].devices()


def test_old_callables_can_be_called(old):
    x = mpa.asarray([3.0, 12.0])
    assert float(old["ufunc method"](x)) == 15
    vectorized = old.get("vectorized") or old["decorator"](math.hypot)
    assert vectorized(x, [4, 5]).to_numpy().tolist() == [5, 13]


def test_the_old_modules_have_only_public_names():
    with pytest.raises(AttributeError, match="Share"):
        importlib.import_module("mpiarray.core.share").Share  # noqa: B018
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("mpiarray.sparse_matrices")


def test_every_public_object_pickles_by_its_public_path():
    found = dict(public(mpa))
    assert {"max", "add", "r_", "linalg.cross", "DistArray.sum", "typing.Log"} <= set(found)
    for path, value in found.items():
        if "Result." not in path and ".Archive." not in path:  # methods of tuple and Mapping
            data = pickle.dumps(value)
            assert b"_src" not in data, path
            assert pickle.loads(data) == value, path


def test_the_drop_in_pickles_by_public_paths():
    values = [automatic.r_, automatic.sum, automatic.vectorize, automatic.random.default_rng]
    assert b"_src" not in pickle.dumps([*values, automatic.random.default_rng(1)])
    assert pickle.loads(pickle.dumps(values)) == values


def test_new_instances_pickle_by_public_paths(old):
    del old["ufunc method"], old["types"]
    assert b"_src" not in pickle.dumps([old, mpa.add.reduce])


def test_functions_show_public_paths_and_keep_their_source():
    assert repr(mpa.Shard) == "<class 'mpiarray.Shard'>"
    assert (mpa.blockwise.__module__, mpa.random.Generator.normal.__module__) == (
        "mpiarray",
        "mpiarray.random",
    )
    assert "def blockwise(" in inspect.getsource(mpa.blockwise)
    for path, value in public(mpa):
        if inspect.isfunction(value) and is_ours(value):
            assert "def " in inspect.getsource(value), path


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
@pytest.mark.parametrize("dumps", [pickle.dumps, pickle._dumps])
def test_classes_pickle_by_public_paths_in_every_protocol(dumps, protocol):
    values = [mpa.Shard, mpa.Shard(1), mpa.Box((0,), (3,), 0), mpa.random.Generator]
    data = dumps(values, protocol)
    assert b"_src" not in data
    assert pickle.loads(data) == values
