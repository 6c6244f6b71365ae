"""NumPy's other files: text, archives and raw bytes, in both namespaces."""

import gzip
import io
import pickle
import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mpiarray as mpa
import mpiarray.numpy as anp
from mpiarray._src.devices import HOST
from mpiarray._src.io import rounds, text
from tests.automatic import assert_same, limits, no_gather
from tests.matrix import layout, sample, spread
from tests.oracle import RANK, SIZE, WORLD, calls, check

KINDS = ["rows", "grid", "fortran", "cyclic", "partial", "automatic", "small"]


@pytest.fixture(autouse=True)
def short_pieces(monkeypatch):
    monkeypatch.setattr(rounds, "LARGEST_PIECE", 40)
    monkeypatch.setattr(rounds, "SMALLEST_PIECE", 40)
    monkeypatch.setattr(text, "FORMATTED_AT_ONCE", 3)


@pytest.fixture(params=KINDS)
def ours(request):
    """A namespace, and a way to make its arrays."""
    if request.param not in ("automatic", "small"):
        yield mpa, lambda array: spread(array, request.param)
        return
    with limits(small=0 if request.param == "automatic" else None, gather=0):
        yield anp, anp.array


def numpys_bytes(write):
    write(file := io.BytesIO())
    return file.getvalue()


def names_in(folder):
    found = sorted(path.name for path in folder.iterdir())
    WORLD.Barrier()
    return found


@pytest.mark.parametrize(
    ("array", "options"),
    [
        (sample(11), {}),
        (sample((4, 13)), {"fmt": "%.2f", "delimiter": ",", "header": "a,é\nb", "footer": "end"}),
        (sample((5, 3), int), {"fmt": ["%d", "%5d", "%x"], "newline": "\r\n", "comments": ""}),
        (sample((5, 2)), {"fmt": "%g; %e", "header": "x; y", "encoding": "utf-8"}),
        (sample((3, 7), complex), {"fmt": "%.1f"}),
        (sample((0, 3)), {"header": "none"}),
    ],
)
def test_savetxt(folder, ours, array, options):
    namespace, make = ours
    namespace.savetxt(folder / "a.txt", make(array), **options)
    np.savetxt(folder / f"{RANK}.txt", array, **options)
    assert (folder / "a.txt").read_bytes() == (folder / f"{RANK}.txt").read_bytes()


def test_savetxt_compresses_by_the_suffix_and_takes_a_list_of_columns(folder, ours):
    (namespace, make), a = ours, sample(9)
    namespace.savetxt(str(folder / "a.gz"), (make(a), make(a * 2)))
    expected = numpys_bytes(lambda file: np.savetxt(file, (a, a * 2)))
    assert gzip.decompress((folder / "a.gz").read_bytes()) == expected
    assert names_in(folder) == ["a.gz"]


@pytest.mark.parametrize("name", ["savez", "savez_compressed"])
def test_archives(folder, ours, name):
    (namespace, make), a = ours, sample((6, 7))
    getattr(namespace, name)(
        folder / "a", make(a), empty=make(a[:0]), step=3, plain=a.T, n=make(a > 0)
    )
    expected = {"empty": a[:0], "step": np.array(3), "plain": a.T, "n": a > 0, "arr_0": a}
    with np.load(folder / "a.npz") as numpys, namespace.load(folder / "a.npz") as archive:
        assert archive.files == list(archive) == numpys.files == list(expected) and "n" in archive
        for key, array in expected.items():
            np.testing.assert_array_equal(numpys[key], array, strict=True)
            check(archive[key], array)
        assert (
            archive.f.arr_0._automatic == (namespace is anp) and archive["plain"].flags.f_contiguous
        )
        with pytest.raises(KeyError, match="no dataset 'u'"):
            archive["u"]
    with pytest.raises(ValueError, match="has been closed"):
        archive["n"]
    with zipfile.ZipFile(folder / "a.npz") as zipped:
        assert (zipped.getinfo("n.npy").compress_type > 0) == (name == "savez_compressed")


def test_an_archive_loads_into_any_layout(folder):
    a = sample((6, 7))
    if RANK == 0:
        np.savez_compressed(folder / "a.npz", u=a)
        (folder / "renamed").write_bytes((folder / "a.npz").read_bytes())
    for kind in ("grid", "cyclic", "partial"):
        check(mpa.load(folder / "a.npz", dataset="u", layout=layout(kind, a.shape)), a)
    assert mpa.load(folder / "a.npz", dataset="u", device="meta").shape == a.shape
    with mpa.Mesh(ranks=[SIZE - 1]) as mesh, mpa.load(folder / "renamed") as archive:
        x = archive["u"]
    assert x.shape == a.shape and (not mesh.is_member or np.array_equal(x.to_numpy(), a))


@pytest.mark.parametrize(
    "damage", [lambda data: data[:200] + b"?" + data[201:], lambda data: data[:-30]]
)
def test_a_damaged_archive_raises_on_every_rank(folder, damage):
    if RANK == 0:
        (folder / "a.npz").write_bytes(
            damage(numpys_bytes(lambda file: np.savez(file, u=sample(99))))
        )
    with pytest.raises(ValueError, match="is damaged"):
        mpa.load(folder / "a.npz", dataset="u")


@pytest.mark.parametrize("options", [{}, {"sep": ", "}, {"sep": "\n", "format": "%.2f"}])
def test_tofile_and_fromfile(folder, ours, options):
    (namespace, make), a = ours, sample((6, 7))
    make(a).tofile(folder / "a", **options)
    a.tofile(folder / str(RANK), **options)
    assert (folder / "a").read_bytes() == (folder / str(RANK)).read_bytes()
    sep = options.get("sep", "")
    for more in ({}, {"count": 5}, {"count": 99}, {} if sep else {"offset": 12, "dtype": "i2"}):
        check(
            namespace.fromfile(folder / "a", sep=sep, **more),
            np.fromfile(folder / "a", sep=sep, **more),
        )


@pytest.mark.parametrize(
    "write",
    [
        lambda m, path, x: m.savetxt(path, x, fmt="%d %d %d"),
        lambda m, path, x: m.savetxt(
            path, x * np.where(np.arange(6)[:, None] > 4, np.nan, 1), fmt="%d"
        ),
        lambda m, path, x: m.savetxt(path, x[None]),
        lambda m, path, x: m.savez(path, x, arr_0=x + 1),
        lambda m, path, x: x.tofile(path, ",", "%d %d"),
    ],
)
def test_a_failed_write_leaves_the_old_file(folder, ours, write):
    namespace, make = ours
    if RANK == 0:
        (folder / "a.npz").write_text("old")
    with pytest.raises((ValueError, TypeError)):
        write(namespace, folder / "a.npz", make(sample((6, 7))))
    WORLD.Barrier()
    assert (folder / "a.npz").read_text() == "old" and names_in(folder) == ["a.npz"]


def test_a_missing_folder_or_file_is_named_on_every_rank(folder, ours):
    (namespace, make), path = ours, folder / "none" / "a.npz"
    x = make(sample(5))
    for use in (
        lambda: namespace.savetxt(path, x),
        lambda: namespace.savez(path, x),
        lambda: x.tofile(path),
        lambda: namespace.fromfile(path),
        lambda: namespace.load(path),
    ):
        with pytest.raises(FileNotFoundError, match=r"none/a\.npz"):
            use()


@pytest.mark.host_only
@pytest.mark.parametrize("name", ["savez", "tofile", "load"])
def test_memory_is_bounded(folder, monkeypatch, name):
    monkeypatch.setattr(rounds, "LARGEST_PIECE", 2**18)
    x = mpa.ones((1024, 1024), layout=layout("columns", (1024, 1024)))
    mpa.savez(folder / "a", u=x)
    uses = {
        "savez": lambda: mpa.savez_compressed(folder / "b", x),
        "tofile": lambda: x.tofile(folder / "b"),
        "load": lambda: mpa.load(folder / "a.npz", dataset="u"),
    }
    HOST.pool.clear()
    tracemalloc.start()
    uses[name]()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**21 + (name == "load") * 1.15 * x.nbytes / SIZE


def test_one_rank_alone_may_write_plain_values_with_the_explicit_functions(folder):
    total = mpa.ones(9).sum()
    with calls():
        if RANK == 0:
            mpa.savetxt(folder / "a.txt", np.ones(2), "%d")
            np.savez(folder / "a", total=total)
            assert (folder / "a.txt").read_text() == "1\n1\n"
            with np.load(folder / "a.npz") as archive:
                assert archive["total"] == 9


def test_of_open_files_rank_0s_takes_an_explicit_array_and_each_takes_an_automatic_one():
    a = sample((6, 7))
    expected = numpys_bytes(lambda file: np.savetxt(file, a))
    assert numpys_bytes(lambda file: np.savetxt(file, spread(a, "grid"))) == expected * (RANK == 0)
    with limits(small=0):
        assert numpys_bytes(lambda file: anp.savetxt(file, anp.array(a))) == expected
        stored = numpys_bytes(lambda file: anp.save(file, anp.array(a)))
        assert_same(anp.load(io.BytesIO(stored)), a)


@pytest.mark.host_only
def test_the_drop_in_pickles_objects_once(folder):
    settings = {"name": "run", "size": 3}
    anp.save(folder / "a.h5", settings)
    anp.savez(folder / "b", settings=settings, u=anp.ones(10**4))
    anp.ones(10**4).dump(folder / "c")
    assert names_in(folder) == ["a.h5.npy", "b.npz", "c"]
    assert anp.load(folder / "a.h5.npy", allow_pickle=True).item() == settings
    assert pickle.loads((folder / "c").read_bytes()).sum() == 10**4
    with anp.load(folder / "b.npz", allow_pickle=True) as archive, no_gather():
        assert archive["settings"].item() == settings
        assert_same(archive["u"], np.ones(10**4))
    with pytest.raises(ValueError, match="allow_pickle"):
        anp.load(folder / "a.h5.npy")


def test_in_the_drop_in_each_rank_may_name_its_own_file(folder):
    anp.save(folder / f"part-{RANK}", np.full(3, RANK))
    assert_same(anp.load(folder / f"part-{RANK}.npy").tolist(), [RANK] * 3)


@pytest.mark.parametrize("size", [3, 10**4])
def test_any_keyword_names_an_array_of_an_archive(folder, size):
    arrays = {name: np.arange(size) for name in ("device", "layout", "like", "out")}
    anp.savez(folder / "a", **{name: anp.array(array) for name, array in arrays.items()})
    with np.load(folder / "a.npz") as archive:
        np.testing.assert_equal(dict(archive), arrays)


def test_objects_may_hold_sharded_arrays_and_make_no_other_gather(folder):
    u, large = anp.arange(10**4), anp.arange(10**5)
    with limits(gather=u.nbytes):
        anp.save(folder / "a", {"u": u})
        anp.savez(folder / "b", None, fields={"u": u}, large=large)
    np.testing.assert_equal(np.load(folder / "a.npy", allow_pickle=True).item(), {"u": u})
    with np.load(folder / "b.npz", allow_pickle=True) as archive:
        assert archive["arr_0"].item() is None and archive["large"].sum() == large.sum()
        assert archive["fields"].item()["u"].tolist() == list(range(10**4))


@pytest.mark.host_only
def test_threads_may_save_and_load_small_arrays(folder):
    def there_and_back(number):
        anp.save(path := folder / f"{RANK}-{number}.npy", anp.full(3, number))
        return anp.load(path).sum()

    with calls(), ThreadPoolExecutor(3) as pool:
        assert list(pool.map(there_and_back, range(9))) == [3 * n for n in range(9)]
