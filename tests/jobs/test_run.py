"""`mpiarray run`: a script that was written for NumPy, as it is."""

import json
import textwrap
import time

import pytest

from .launch import ROOT, run


@pytest.fixture
def script(tmp_path):
    """Run source text at 3 ranks in a folder of its own; with `ranks=0`, with plain Python."""

    def start(source, *arguments, options=(), ranks=3, env=None, status=0, typed=None):
        folder = tmp_path / ("ours" if ranks else "numpys")
        folder.mkdir(exist_ok=True)
        (folder / "script.py").write_text(textwrap.dedent(source))
        command = ["-m", "mpiarray", "run", *options] if ranks else []
        env = {"MPLBACKEND": "agg", **(env or {})}
        job = run(*command, "script.py", *arguments, ranks=ranks, cwd=folder, env=env, typed=typed)
        assert job.returncode == status, job.stdout + job.stderr
        job.folder = folder
        return job

    return start


def files_of(job):
    paths = (path for path in job.folder.rglob("*") if path.is_file())
    return {path.name: path.read_bytes() for path in paths if path.suffix not in (".pyc", ".pdf")}


def assert_as_numpy(script, source, **options):
    ours, numpys = script(source, **options), script(source, ranks=0, typed=options.get("typed"))
    assert ours.stdout == numpys.stdout
    assert files_of(ours) == files_of(numpys)
    return ours


SIMULATION = """
    import glob, os, pickle, shutil
    from pathlib import Path
    import numpy as np
    import matplotlib.pyplot as plt
    from matplotlib.animation import FuncAnimation
    from matplotlib.backends.backend_pdf import PdfPages
    from PIL import Image

    np.random.seed(1)
    u = np.random.normal(size=(400, 400))
    if not os.path.exists("out"):
        os.mkdir("out")
    figure, (left, right) = plt.subplots(1, 2, figsize=(3, 2), dpi=40)
    image, (line,) = left.imshow(u), right.plot(u[:, 0])

    def advance(step):
        u[...] = (np.roll(u, 1, 0) + np.roll(u, -1, 1)) / 2
        image.set_data(u)
        line.set_ydata(u[:, step])
        with open("out/log.txt", "a") as log:
            print(step, u.max(), file=log)

    (film := FuncAnimation(figure, advance, 3)).save("out/film.gif", writer="pillow")
    for number in range(2):
        plt.savefig(f"frame{number}")
    print([Image.open(name).size for name in sorted(glob.glob("frame*.png"))])
    os.remove("frame0.png")
    shutil.move("frame1.png", "out")
    plt.imsave("out/field.png", u)
    with PdfPages("out/pages.pdf") as pages:
        pages.savefig(figure)
    plt.show()

    np.save("out/u", u)
    np.savetxt("out/row.csv", u[:3], delimiter=",")
    with Path("out/u.pickle").open("wb") as file:
        pickle.dump(u[5].tolist(), file)
    with open("out/log.txt", "a+") as log:
        log.seek(0)
        print(len(log.readlines()), np.loadtxt("out/log.txt").shape, np.load("out/u.npy")[7, 7])
    print(u, f"{u[0, :3]}", np.asarray(Image.fromarray((u > 0).astype(np.uint8))).sum())
"""


def test_plots_files_and_output_are_numpys(script):
    job = assert_as_numpy(script, SIMULATION)
    assert (job.folder / "out/pages.pdf").read_bytes().count(b"/Type /Page ") == 1
    assert job.stderr.count("gathers 1.2 MiB") == len(set(job.stderr.split("mpiarray: ")[1:])) >= 3
    assert "script.py:15 gathers 1.2 MiB to every rank\n    image, (line,) = left" in job.stderr


def test_matplotlib_is_held_to_the_limit_and_shows_in_the_profile(script):
    source = """
        import numpy as np, matplotlib.pyplot as plt
        plt.plot(np.ones(10**5))
        try:
            plt.plot(np.ones(10**6))
        except TypeError as error:
            print(error)
    """
    job = script(source, env={"MPIARRAY_GATHER_MIB": "1", "MPIARRAY_PROFILE": "1"}, ranks=2)
    assert "That is 7.6 MiB, and MPIARRAY_GATHER_MIB allows 1.0 MiB" in job.stdout
    assert "script.py:3" in job.stderr.partition("Automatic arrays gathered")[2]


def test_which_modules_get_our_numpy(script, tmp_path):
    telling = "import numpy.linalg\ndef whose(): return numpy.__name__\n"
    for name in (
        "ours/helper",
        "ours/sub/deep",
        "ours/env/site-packages/kept",
        "far/chosen",
        "far/other",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"{name}.py").write_text(telling)
    source = """
        import sys
        sys.path += ["env/site-packages", "../far"]
        import helper, sub.deep, kept, chosen, other, scipy.linalg._basic as scipys
        from numpy import *
        from numpy.fft import rfft
        from numpy.lib.stride_tricks import sliding_window_view
        from numpy.polynomial.legendre import leggauss
        import numpy.ma as ma, numpy.random as random, numpy.testing
        print(*(m.whose() for m in (helper, sub.deep, kept, chosen, other)), scipys.np.__name__)
        print([rfft(ones(10**5)), sliding_window_view(random.rand(10**5), 2)], ma.__name__)
        print(__name__, sys.argv, leggauss.__module__, numpy.testing.__name__)
    """
    job = script(source, "--also", "-x", options=["--also", "chosen"], ranks=2)
    modules, arrays, names = job.stdout.splitlines()
    assert modules == "mpiarray.numpy mpiarray.numpy numpy mpiarray.numpy numpy numpy"
    assert arrays.count("Shard(0") == 2 and arrays.endswith(" numpy.ma")
    assert (
        names
        == "__main__ ['script.py', '--also', '-x'] numpy.polynomial.legendre mpiarray.numpy.testing"
    )


def test_every_generator_starts_alike_and_a_seed_is_rank_0s(script):
    source = """
        import os, random, numba, numpy as np, scipy.stats
        found = [random.random(), scipy.stats.norm.rvs(), np.random.rand()]
        found.append(numba.njit(lambda: np.random.rand())())
        np.random.seed(os.getpid()), random.seed(os.getpid())
        found += [np.random.rand(), random.random(), np.random.default_rng(os.getpid()).random()]
        os.write(1, f"{found}\\n".encode())
    """
    lines = script(source, options=["--all-ranks"], ranks=2).stdout.splitlines()
    assert len(lines) == 2 and lines[0] == lines[1]


def test_a_script_that_knows_its_rank_may_print_and_plot_alone(script):
    source = """
        import numpy as np, matplotlib.pyplot as plt
        x = np.ones(10**5)
        whole = x.to_numpy(root=0)
        if x.mesh.rank == 0:
            print(x)
            plt.plot(whole[:9])
            plt.savefig("alone.png")
            np.save("few", whole[:3])
            np.savetxt("few.txt", np.load("few.npy"))
        x.mesh.comm.Barrier()
        with open(f"rank{x.mesh.rank}", "w") as file:
            file.write("mine")
    """
    job = script(source, ranks=2)
    assert job.stdout.startswith("DistArray(shape=(100000,)")
    assert {"alone.png", "few.txt", "rank0", "rank1"} <= files_of(job).keys()


def test_a_window_leads_the_other_ranks(script):
    source = """
        import numpy as np, matplotlib.pyplot as plt
        from matplotlib.animation import FuncAnimation
        u = np.zeros(10**4)
        figure = plt.figure(figsize=(2, 2), dpi=30)
        (line,) = plt.plot(u)
        for _ in range(2):
            line.set_ydata(u + 1)
            plt.pause(0.01)

        def advance(step):
            u[...] = np.roll(u, 1) + 1
            line.set_ydata(u)

        def key(event):
            try:
                u.sum()
            except TypeError as error:
                print(error)

        figure.canvas.mpl_connect("key_press_event", key)
        animation = FuncAnimation(figure, advance, 100)
        plt.show()
        print(u.min(), u.max(), plt.get_fignums())
        u += len(plt.get_fignums())
        print(u.max() - u.min())
    """
    env = {"MPLBACKEND": "module://window_backend", "PYTHONPATH": str(ROOT / "tests/jobs")}
    ours, numpys = script(source, env=env), script(source, env=env, ranks=0)
    assert ours.stdout.endswith(numpys.stdout) and numpys.stdout == "5.0 5.0 []\n0.0\n"
    assert "cannot use an array that is spread" in ours.stdout
    assert ours.stderr.count("a window opens") == numpys.stderr.count("a window opens") > 0


ENDINGS = """
    import os, sys, time, numpy as np
    from mpi4py import MPI
    rank, x = MPI.COMM_WORLD.rank, np.ones(10**5)
    print("begun")
    exec(sys.argv[1])
"""


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("sys.exit(3)", 3, ""),
        ("sys.exit('no good')", 1, "no good\n"),
        ("rank == 1 and sys.exit(5)", 5, ""),
        ("rank == 2 and sys.exit(4); x.sum()", 4, "rank 2 ends the job with status 4"),
        ("rank == 1 and sys.exit(); x.sum(); time.sleep(60)", 1, "rank 1: has exited"),
        ("rank == 1 and 1 / 0; time.sleep(60)", 1, "ZeroDivisionError"),
        ("MPI.Finalize(); sys.exit(6)", 6, ""),
    ],
)
def test_the_status_is_the_scripts_and_one_rank_ends_the_job(script, line, status, said):
    started = time.monotonic()
    job = script(ENDINGS, line, status=status)
    assert job.stdout.startswith("begun\n") and said in job.stderr
    assert time.monotonic() - started < 50  # or it has sat out the sleep


def test_a_slow_rank_is_not_cut_short_by_the_others_success(script):
    job = script(ENDINGS, "x.sum(); time.sleep(4 * (rank == 0)); print('done'); sys.exit(0)")
    assert (job.stdout, job.stderr) == ("begun\ndone\n", "")


def test_an_error_on_all_ranks_is_pythons_own_report(script):
    source = "import numpy as np\nprint(np.ones(10**5).sum())\nopen('no/such', 'r')\n"
    ours, numpys = script(source, status=1), script(source, ranks=0, status=1)
    assert ours.stderr.count("Traceback") == 1 and ours.stdout == numpys.stdout
    assert ours.stderr.splitlines()[1].endswith('script.py", line 3, in <module>')
    assert ours.stderr.splitlines()[-1] == numpys.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["none.py"], "there is no file 'none.py'"),
        (["--also", "a b", "setup.cfg"], "not the name of a package"),
    ],
)
def test_bad_arguments(arguments, message):
    job = run("-m", "mpiarray", "run", *arguments)
    assert job.returncode == 2 and message in job.stderr


def test_compiled_functions_and_forked_workers(script):
    source = """
        import multiprocessing, numba, numpy as np
        from numpy import sqrt

        @numba.njit
        def smooth(u, weights):
            old = np.copy(u)
            for i in range(1, len(u) - 1):
                u[i] = sqrt(np.sum(weights * old[i - 1 : i + 2]))
            weights[0] += 1
            return u

        def work(size):
            u, weights = np.arange(float(size)), np.ones(3)
            smooth(u[::2], weights)[1] = -1
            return u.max(), u.min(), u[4], weights[0]

        print(work(10), work(20000))
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.map(work, [20000]))
    """
    assert_as_numpy(script, source, ranks=2)


def test_a_plan_follows_the_values_of_small_arrays(tmp_path):
    source = """
        import numpy as np
        shifts, history = np.array([1, -1, 0]), np.zeros(3)
        f = np.random.default_rng(0).normal(size=(3, 2**15, 2**15))
        for i, shift in enumerate(shifts[shifts != 0]):
            f[i] = np.roll(f[i], shift, axis=0)
            history[i] = f.sum()
        if history.max() > 0:
            pass
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(source))
    job = run("-m", "mpiarray", "plan", "--ranks", 64, "--json", "--numpy", tmp_path / "script.py")
    report = json.loads(job.stdout)
    calls = {
        line["line"]: [(c["routine"], c["count"]) for c in line["calls"]]
        for line in report["lines"]
    }
    assert (calls[6], calls[7]) == ([("Alltoallv", 2)], [("Allreduce", 2)])
    assert (report["stopped"]["line"], report["stopped"]["needs_value"]) == (8, True)
    assert max(report["peak_bytes"]) < 5 * 2**33 / 64


def test_the_limits_are_checked():
    job = run("-c", "import mpiarray.numpy", env={"MPIARRAY_SMALL_KIB": "lots"})
    assert "MPIARRAY_SMALL_KIB must be a number of KiB, not 'lots'" in job.stderr


def test_a_loop_over_the_elements_of_a_sharded_array_gets_advice(script):
    job = script("import numpy as np\nprint(sum(np.ones(50_000)))", ranks=1)
    assert job.stdout == "50000.0\n" and "MPIARRAY_SMALL_KIB=391 would replicate it" in job.stderr


def test_sparse_factors_solve_for_automatic_arrays(script):
    source = """
        import numpy as np
        from scipy import sparse
        from scipy.sparse.linalg import factorized, spilu, splu

        for n in (5, 20000):
            matrix = sparse.diags([-1.0, 4.0, -1.0], [-1, 0, 1], (n, n), "csc")
            b, factors = np.linspace(0, 1, n), splu(matrix)
            print(factors.solve(b, trans="T"), factors.nnz, spilu(matrix).solve(b))
            print(factorized(matrix)(2 * b))
    """
    assert_as_numpy(script, source)


def test_a_file_is_written_once_however_it_is_opened_and_left(script):
    source = """
        import io, os, pickle, sys, types
        import numpy as np

        solver = types.SimpleNamespace(mesh=np.arange(9.0), rank=3)
        x = np.arange(4e4) * solver.rank + solver.mesh[1]
        os.makedirs(name="out")
        for step in range(20):
            pickle.dump(x + step, open("out/state", "wb"))
            open("last", "w").write(f"{step}")
            x += pickle.load(open("out/state", "rb"))[0] + np.loadtxt("last")
        log = open(file="log", mode="a")
        for step in range(20):
            print(step, file=log, flush=True)
            x += len(open("log").read())
        with io.open("log", "r+") as file:
            x += int(next(file))
        with open("z.npz", "wb") as file:
            np.savez(file, x=x, y=x[:3])
            x += file.tell()
        np.save("counts", np.zeros(9))
        counts = np.load("counts.npy", mmap_mode="r+")
        counts += 1
        fresh = np.memmap("fresh", int, "w+", shape=3)
        fresh += 2
        x += int(input("steps? ")) + int(sys.stdin.readline()) + np.loadtxt(sys.stdin).sum()
        print(x, np.ptp(x), np.load("z.npz")["y"], np.load("counts.npy").sum(), fresh)
        os.remove("z.npz")  # it has a date in it
    """
    assert_as_numpy(script, source, typed="2\n3\n4 5\n")


def test_a_slow_rank_reads_a_file_before_rank_0_adds_to_it(script):
    source = """
        import time
        import mpiarray, numpy as np

        x, log = np.zeros(40_000), open("log", "w")
        for finish in (log.flush, log.flush, log.close):
            time.sleep(0.2 * mpiarray.Mesh()._rank)  # .rank would end the lockstep
            x += len(open("log").read())
            log.write("step")
            finish()
        print(x.min(), x.max())
    """
    assert_as_numpy(script, source)


def test_every_source_of_random_numbers_agrees(script):
    source = """
        import os, random, numpy as np
        from scipy import sparse, stats

        matrix = sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (3000, 3000), "csc")
        vectors = np.asarray(sparse.linalg.eigsh(matrix, 6, sigma=0)[1])
        print(np.allclose(vectors.T @ vectors, np.eye(6)))
        np.random.seed([os.getpid(), 1])
        sources = random.Random(), random.Random(os.getpid()), np.random, stats.qmc.Halton(1)
        for source in (*sources, np.random.default_rng((os.getpid(), 2))):
            print(np.ptp(np.full(40000, np.ravel(source.random())[0])))
    """
    assert_as_numpy(script, source)


def test_a_dropped_animation_starts_on_no_rank_whenever_its_collector_runs(script):
    source = """
        import gc, numpy as np, matplotlib.pyplot as plt
        from matplotlib.animation import FuncAnimation
        from mpi4py import MPI
        gc.disable()
        u, figure = np.ones(10**5), plt.figure(figsize=(1, 1))
        animation = FuncAnimation(figure, lambda step: print("started", u.sum()), 2)
        animation.itself = animation
        del animation
        if MPI.COMM_WORLD.rank == 0:
            gc.collect()
        figure.canvas.draw()
        print(u.max())
    """
    assert script(source).stdout == "1.0\n"
