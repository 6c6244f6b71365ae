import errno
import hashlib
import json
import os
import pickle
import shutil
import signal
import struct
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray import Layout, Mesh, Shard
from mpiarray._src.io.checkpoints import checkpointer as checkpoint
from mpiarray._src.io.checkpoints import folder as checkpoint_folder
from mpiarray._src.io.checkpoints import manifest as checkpoint_manifest
from mpiarray._src.io.checkpoints import signals
from tests.matrix import layout, spread
from tests.oracle import RANK, SIZE, WORLD, check

A = np.arange(63.0).reshape(9, 7)
STORED = Path(__file__).parents[2] / "stored"
several_ranks = pytest.mark.mpi(min_size=2)


def on_root(work):
    WORLD.Barrier()
    return WORLD.bcast(work() if RANK == 0 else None)


def names(folder):
    return on_root(lambda: sorted(os.listdir(folder)))


def numbered(*numbers):
    return [f"checkpoint-{number:06}" for number in numbers]


def filled(folder, count, keep=2):
    checkpoints = mpa.Checkpointer(folder, keep)
    for step in range(1, count + 1):
        checkpoints.save(u=mpa.asarray(A + step), step=step)
    return checkpoints


def flip(path, position=-1):
    data = bytearray(path.read_bytes())
    data[position] ^= 1
    path.write_bytes(data)


def rewrite_manifest(folder, old, new):
    text = (folder / "manifest.json").read_bytes().replace(old, new)
    (folder / "manifest.json").write_bytes(text)
    (folder / "manifest.sha256").write_text(f"{hashlib.sha256(text).hexdigest()}  manifest.json\n")


def test_arrays_come_back_in_the_layouts_and_on_the_devices_that_are_named(folder):
    checkpoints = mpa.Checkpointer(folder / "not" / "yet")
    assert checkpoints.restore() is None
    model = {"w": spread(A, "cyclic"), "more": [spread(A, "partial"), mpa.zeros((0, 3), "i1")]}
    checkpoints.save(u=spread(A, "reversed"), model=model, total=mpa.asarray(A).sum())
    columns, boxes = layout("columns", A.shape), layout("boxes", A.shape)
    state = checkpoints.restore(layout={"u": columns, "model": {"w": boxes}}, device={"u": "cpu"})
    assert list(state) == ["u", "model", "total"] and repr(state["total"]) == repr(A.sum())
    assert (state["u"].layout, state["u"].device) == (columns.bind(A.shape), "cpu")
    assert (state["model"]["w"].layout, state["model"]["w"].device) == (boxes, model["w"].device)
    assert (state["u"].to_numpy() == A).all()
    check(state["model"]["w"], A)
    check(tuple(state["model"]["more"]), (A, np.zeros((0, 3), "i1")))
    assert checkpoints.restore(layout=columns)["model"]["more"][0].placements == (Shard(1),)
    with pytest.raises(KeyError, match=r"layout\['model'\] names 'v'"):
        checkpoints.restore(layout={"model": {"v": columns}})


def test_small_values_keep_their_type_and_bits(folder):
    odd_nan = struct.unpack(">d", bytes.fromhex("fff8000000000123"))[0]
    values = [
        None, True, 2**200, 0.1, -0.0, 5e-324, odd_nan, -np.inf, complex(np.inf, -0.0), "é\ud800\0",
        b"\xff\0", (1, [(), {}]), {3: "a", (1, 2.5): None, "array": "x", "seed": 1},
        np.float64(0.1), np.float16("nan"), np.bool_(1), np.datetime64("NaT", "s"), np.str_("ab"),
        np.array(3, "u1"), np.zeros((2, 0)), np.array([(1, 2.0)], [("a", "i1"), ("b", ">f4")]),
    ]  # fmt: skip
    checkpoints = mpa.Checkpointer(folder)
    padded = np.ones(2, np.dtype([("a", "i1"), ("b", "G")], align=True))
    padded.view(np.uint8)[1] = RANK
    checkpoints.save(self=values, third=np.longdouble(1) / 3, padded=padded)
    state = checkpoints.restore()
    assert list(map(pickle.dumps, state["self"])) == list(map(pickle.dumps, values))
    assert state["third"] == np.longdouble(1) / 3 and (state["padded"] == padded).all()


def test_generators_go_on_and_spawn_as_they_would_have(folder):
    kinds = (np.random.MT19937, np.random.Philox, np.random.SFC64, np.random.PCG64DXSM)
    generators = [mpa.random.default_rng(1), *(np.random.Generator(kind(2)) for kind in kinds)]
    for rng in generators:
        rng.integers(9, dtype=np.int32), rng.spawn(2)
    jumped = np.random.Generator(np.random.PCG64(3).jumped())  # with a seed of each rank's own
    checkpoints = mpa.Checkpointer(folder)
    checkpoints.save(generators=generators, jumped=jumped)
    state = checkpoints.restore()
    assert state["jumped"].random() == jumped.random()
    for rng, twin in zip(generators, state["generators"], strict=True):
        assert type(twin) is type(rng)
        assert twin.integers(2**30, dtype=np.int32) == rng.integers(2**30, dtype=np.int32)
        assert twin.spawn(1)[0].random() == rng.spawn(1)[0].random()


def test_what_cannot_be_saved_is_named_on_every_rank(folder):
    checkpoints = mpa.Checkpointer(folder)
    for value in ({1}, np.dtype("f4"), OrderedDict(), np.array([None]), np.ma.zeros(2)):
        with pytest.raises(TypeError, match=r"cannot save a\['b'\]\[0\]"):
            checkpoints.save(a={"b": [value if RANK == SIZE - 1 else 0]})
    with pytest.raises(ValueError, match="make it a DistArray"):
        checkpoints.save(a=np.zeros(2**17 + 1))
    with pytest.raises(ValueError, match="a meta array has no values"):
        checkpoints.save(a=mpa.zeros(3, device="meta"))
    with pytest.raises(ValueError, match="at least 1"):
        mpa.Checkpointer(folder, keep=0)
    assert names(folder) == []


@several_ranks
def test_what_differs_between_the_ranks_is_refused(folder):
    checkpoints = mpa.Checkpointer(folder)
    with pytest.raises(ValueError, match="'rng' differs between ranks 0 and 1"):
        checkpoints.save(step=1, rng=np.random.default_rng(RANK))
    with pytest.raises(ValueError, match="names differs"):
        checkpoints.save(**({"extra": 1} if RANK else {}))
    with pytest.raises(ValueError, match=r"mesh of 0-u\.npy differs"):
        checkpoints.save(u=mpa.ones(3, layout=Layout(Mesh((-1, 1))[1], [Shard(0)])))
    with pytest.raises(ValueError, match="folder differs"):
        mpa.Checkpointer(folder / str(RANK)).save()
    assert names(folder) == []


def test_ranks_outside_a_mesh_take_part(folder):
    Mesh()
    with Mesh(ranks=[SIZE - 1]) as last:
        state = filled(folder, 1).restore()
    assert state["step"] == 1 and state["u"].mesh is last
    check(mpa.Checkpointer(folder).restore()["u"], A + 1)


def test_names_do_not_become_paths(folder):
    state = {name: mpa.full(2, n) for n, name in enumerate(["../../x", "/x", "X", "", "é\0" * 200])}
    checkpoints = mpa.Checkpointer(folder / "inner")
    path = checkpoints.save(**state)
    assert names(path)[:5] == ["0-x.npy", "1-x.npy", "2-X.npy", "3.npy", "4.npy"]
    assert names(folder) == ["inner"]
    assert {name: int(x[0]) for name, x in checkpoints.restore().items()} == {
        name: n for n, name in enumerate(state)
    }
    on_root(lambda: rewrite_manifest(path, b'"array": "3.npy"', b'"array": "../3.npy"'))
    with pytest.raises(ValueError, match="does not list"):
        checkpoints.restore()


def test_checksums_are_as_specified_and_each_rank_reads_a_share(folder, monkeypatch):
    read, digests = [], checkpoint_manifest._digests
    monkeypatch.setattr(checkpoint, "PIECE_BYTES", 1000)
    monkeypatch.setattr(
        checkpoint_manifest, "_digests", lambda *args: read.extend(args[1]) or digests(*args)
    )
    big, small = mpa.arange(12_000.0), mpa.asarray(A)
    with mpa.record() as log:
        path = mpa.Checkpointer(folder).save(small=small, big=big)
    assert log.bytes_sent < 4000 * SIZE and {e.call for e in log.events} == {"Checkpointer.save"}
    assert WORLD.allreduce(len(read)) == 98 and len(read) <= 98 // SIZE + 2
    for file, entry in json.loads((path / "manifest.json").read_text())["files"].items():
        data = (path / file).read_bytes()
        pieces = [hashlib.sha256(data[i : i + 1000]).digest() for i in range(0, len(data), 1000)]
        assert entry == {
            "bytes": len(data),
            "checksum": hashlib.sha256(b"".join(pieces)).hexdigest(),
        }
    assert (np.load(path / "0-small.npy") == A).all()
    monkeypatch.undo()
    on_root(lambda: flip(path / "1-big.npy"))  # which only the last rank reads
    with pytest.raises(ValueError, match=r"wrong checksum of 1-big\.npy"):
        mpa.Checkpointer(folder).restore()


DAMAGE = {
    "wrong checksum of 0-u.npy": lambda path: flip(path / "0-u.npy"),
    "0-u.npy has 200 bytes": lambda path: os.truncate(path / "0-u.npy", 200),
    "0-u.npy cannot be read": lambda path: (path / "0-u.npy").unlink(),
    "manifest.json does not match": lambda path: flip(path / "manifest.json", -7),
    "manifest.json cannot be read": lambda path: (path / "manifest.json").unlink(),
    "manifest.json is malformed": lambda path: rewrite_manifest(path, b"0-u.npy", b"../0-u.npy"),
    "manifest.json is malformed .TypeError": lambda path: rewrite_manifest(
        path, b'"step": 2', b'"step": {"complex": [null, 1]}'
    ),
}


@pytest.mark.parametrize("reason", DAMAGE)
def test_a_damaged_checkpoint_is_reported_and_does_not_displace_a_good_one(folder, reason):
    checkpoints = filled(folder, 2)
    on_root(lambda: DAMAGE[reason](folder / "checkpoint-000002"))
    with pytest.warns(RuntimeWarning, match=f"checkpoint-000002 is damaged: {reason}"):
        state = checkpoints.restore()
    assert state["step"] == 1
    check(state["u"], A + 1)
    checkpoints.save(step=3)
    assert names(folder) == numbered(1, 2, 3)
    on_root(lambda: [flip(folder / name / "manifest.json") for name in numbered(1, 3)])
    with pytest.raises(ValueError, match=r"(?s)no checkpoint is usable.*0003.*0002.*0001"):
        checkpoints.restore()


def test_a_manifest_may_be_edited_and_sealed_again_with_other_tools(folder):
    def edit():
        rewrite_manifest(path, b'"step": 1', b'"step": 7')
        digest = (path / "manifest.sha256").read_bytes()[:64]
        (path / "manifest.sha256").write_bytes(digest.upper() + b" *manifest.json\r\n")

    checkpoints, path = filled(folder, 1), folder / numbered(1)[0]
    on_root(edit)
    assert checkpoints.restore()["step"] == 7
    on_root(lambda: rewrite_manifest(path, b'"step": 7', b'"step": {"dt": 1}'))
    with pytest.raises(ValueError, match=r"no known type, with members \['dt'\]"):
        checkpoints.restore()


@several_ranks
def test_a_folder_that_one_rank_cannot_see_is_not_called_damaged(folder, monkeypatch):
    monkeypatch.setattr(checkpoint, "PIECE_BYTES", 100)
    checkpoints = filled(folder, 1)
    if RANK == SIZE - 1:
        monkeypatch.setattr(checkpoint_manifest, "_digests", lambda *_: os.stat(folder / "absent"))
    with pytest.raises(FileNotFoundError):
        checkpoints.restore()


@several_ranks
def test_a_scalar_of_a_smaller_mesh_must_be_shared_first(folder):
    checkpoints = mpa.Checkpointer(folder)
    total = mpa.ones(3, layout=Layout(Mesh(ranks=[SIZE - 1]), [Shard(0)])).sum()
    with pytest.raises(ValueError, match=r"cannot save total.*redistribute"):
        checkpoints.save(total=total)
    checkpoints.save(total=total.redistribute(Layout(Mesh(), [mpa.Replicate()])))
    assert checkpoints.restore()["total"] == 3


def test_a_newer_format_is_an_error_and_is_never_pruned(folder):
    checkpoints = filled(folder, 2)
    on_root(lambda: rewrite_manifest(folder / numbered(2)[0], b'"version": 1', b'"version": 2'))
    with pytest.raises(ValueError, match=r"format version 2.*later release"):
        checkpoints.restore()
    filled(folder, 1, keep=1)
    assert names(folder) == numbered(2, 3)


def test_pruning_removes_only_what_is_ours(folder):
    def furnish():
        (folder / "run" / "notes.txt").touch()
        (folder / "run" / "checkpoint-000002" / "plot.png").touch()
        (folder / "run" / "checkpoint-000000").mkdir()
        (folder / "run" / "checkpoint-000003").rename(folder / "archived")
        (folder / "run" / "checkpoint-000003").symlink_to(folder / "archived")
        (folder / "run" / ".checkpoint-0123456789abcdef.partial" / "debris").mkdir(parents=True)

    filled(folder / "run", 3, keep=3)
    on_root(furnish)
    filled(folder / "run", 2, keep=1)
    assert names(folder / "run") == [*numbered(0, 2, 3, 5), "notes.txt"]
    assert len(names(folder / "archived")) == len(names(folder / "run" / numbered(2)[0])) - 1 == 3


def test_a_failed_save_raises_everywhere_and_leaves_nothing(folder, monkeypatch):
    def full_disk(*args):
        raise OSError(errno.ENOSPC, "No space left on device")

    checkpoints = filled(folder, 1, keep=1)
    monkeypatch.setattr(checkpoint_folder, "write_manifest", full_disk)
    with pytest.raises(OSError, match="No space"):
        checkpoints.save(u=mpa.ones(4), step=2)
    assert names(folder) == numbered(1) and checkpoints.restore()["step"] == 1
    with pytest.raises(NotADirectoryError):
        mpa.Checkpointer(folder / numbered(1)[0] / "0-u.npy").restore()


def test_version_1_still_opens(folder):
    on_root(lambda: shutil.copytree(STORED / "version-1", folder / "copy"))
    state = mpa.Checkpointer(folder / "copy").restore()
    check(state.pop("u"), np.arange(600, dtype="<i2").reshape(20, 30))
    ours, numpys = state.pop("generators")
    assert ours.random() == np.random.default_rng(1).random(2)[1]
    assert numpys.spawn(1)[0].random() == np.random.default_rng(2).spawn(2)[1].random()
    values = [None, True, 2**70, 0.1, -np.inf, 1j, "é", b"\0", (1,), {2: np.float32(3)}, np.eye(2)]
    assert repr(state) == repr({"values": values})


def test_one_ranks_signal_stops_all_and_reaches_the_programs_own_handler(folder, monkeypatch):
    heard, listener = [], signals._Listener()
    for module in (signals, checkpoint):
        monkeypatch.setattr(module, "LISTENER", listener)
    before = signal.signal(signal.SIGUSR1, lambda *_: heard.append(RANK))
    try:
        checkpoints = mpa.Checkpointer(folder)
        with mpa.record() as log:
            assert checkpoints.stop_requested() is False
        assert [(e.call, e.routine, e.bytes) for e in log.events] == [
            ("stop_requested", "Allreduce", 8)
        ]
        if RANK == SIZE - 1:
            signal.raise_signal(signal.SIGUSR1)
        assert checkpoints.stop_requested() is mpa.stop_requested() is True
        assert WORLD.allreduce(heard) == [SIZE - 1]
    finally:
        signal.signal(signal.SIGUSR1, before or signal.SIG_DFL)
