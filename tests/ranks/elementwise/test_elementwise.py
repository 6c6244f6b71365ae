import operator
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray import Layout, Mesh, Partial, Replicate, Shard
from mpiarray._src.devices import HOST
from tests.matrix import ALL, CORE, DIRECT, grid, layout, pair, sample, spread
from tests.oracle import SIZE, agree, calls, check, total_bytes
from tests.versions import require_numpy

UFUNCS = sorted(
    {f.__name__ for f in vars(np).values() if isinstance(f, np.ufunc) and f.signature is None}
)
BINARY = "add sub mul truediv floordiv mod pow lshift rshift and or xor".split()  # noqa: SIM905
BITWISE = BINARY[-5:]


def has_loop(ufunc, dtypes):
    if dtypes[0] == "?" and ufunc in (
        np.negative,
        np.positive,
        np.sign,
        np.subtract,
        np.gcd,
        np.lcm,
    ):
        return False
    loops = [types[: ufunc.nin] for types in ufunc.types if not set(types) & set("OmM")]
    return any(all(map(np.can_cast, dtypes, loop)) for loop in loops)


@pytest.mark.parametrize("name", [name for name in UFUNCS if name != "isnat"])
def test_every_ufunc(name):
    ufunc = getattr(np, name)
    for dtypes in [("f8", "f4"), ("u1", "u2"), ("c16", "f8"), ("?", "?"), ("f4", "i4")]:
        arrays = [
            pair(sample((5, 4), dtype, seed), kind)
            for seed, (dtype, kind) in enumerate(zip(dtypes, ["uneven", "columns"], strict=True))
        ]
        for function in (ufunc, getattr(mpa, name)):
            agree(function, *arrays[: ufunc.nin], rounding=True, fails=not has_loop(ufunc, dtypes))


def is_invalid(name, dtype, other):
    """Whether NumPy refuses the operator between an array of `dtype` and `other`."""
    kinds = np.dtype(dtype).kind + np.asarray(other).dtype.kind
    if dtype == "u1" and type(other) is int and not 0 <= other < 256:
        return name in (*BINARY, "divmod") and name != "truediv"
    return (name in BITWISE and "f" in kinds) or (name == "sub" and kinds == "bb")


@pytest.mark.parametrize("name", [*BINARY, "lt", "le", "gt", "ge", "eq", "ne", "divmod"])
def test_every_operator(name):
    if name == "pow":
        require_numpy("2.4")  # before, `**` takes short cuts that give other dtypes than `power`
    forward = divmod if name == "divmod" else getattr(operator, f"__{name}__")
    for dtype in ("f4", "u1", "?"):
        arrays = pair(sample(6, dtype), "rows"), pair(sample(6, dtype, 1), "rows")
        agree(forward, *arrays, rounding=True, fails=is_invalid(name, dtype, arrays[1][0]))
        for other in (2, 0.5, -1, 300, True, np.float64(2), np.arange(6), [3], np.array(3)):
            if name == "pow" and dtype == "?" and np.any(np.less(other, 0)):
                continue  # an error inside the kernel
            fails = is_invalid(name, dtype, other)
            agree(lambda x, other=other: forward(x, other), arrays[0], rounding=True, fails=fails)
            agree(lambda x, other=other: forward(other, x), arrays[0], rounding=True, fails=fails)


@pytest.mark.parametrize("name", BINARY)
def test_every_operator_in_place(name):
    inplace = getattr(operator, f"__i{name}__")
    invalid = {
        "f4": BITWISE,
        "u1": ["truediv"],
        "?": {*BINARY} - {"add", "mul", "and", "or", "xor"},
    }
    for dtype, names in invalid.items():
        x, y = pair(sample(6, dtype), "rows"), pair(sample(6, dtype, 1), "rows")
        result = agree(inplace, x, y, rounding=True, fails=name in names)
        assert name in names or result is x[1]
        agree(lambda x: inplace(x, 2), x, rounding=True, fails=name in names or dtype == "?")


def test_unary_operators():
    invalid = [(operator.neg, "?"), (operator.pos, "?"), (operator.invert, "c8")]
    for function in (operator.neg, operator.pos, operator.abs, operator.invert):
        for dtype in ("i2", "c8", "?"):
            fails = (function, dtype) in invalid
            agree(function, pair(sample(5, dtype), "uneven"), rounding=True, fails=fails)


@pytest.mark.parametrize("first", ALL)
def test_between_any_two_layouts(first):
    left = pair(sample((7, 5)), first)
    for second in [*ALL, "numpy"]:
        right = pair(sample((7, 5), seed=1), second)
        agree(np.subtract, left, right)
        agree(lambda x, y: y[1:, ::-1] * x[:-1], left, right)
        agree(lambda x, y: x.__iadd__(y[::-1]), left, right)


@pytest.mark.parametrize("first", CORE)
@pytest.mark.parametrize(
    "shapes",
    [
        ((7, 5), (5,)),
        ((7, 5), (7, 1)),
        ((7, 1), (1, 5)),
        ((3, 1, 5), (4, 1)),
        ((1, 1), (6,)),
        ((4, 3), ()),
        ((), ()),
        ((0, 3), (1, 3)),
        ((4, 3), (4,)),
    ],
    ids=str,
)
def test_broadcasting(first, shapes):
    for second in [*CORE, "numpy"]:
        arrays = pair(sample(shapes[0]), first), pair(sample(shapes[1], seed=1), second)
        for function in (np.multiply, lambda x, y: y - x):
            agree(function, *arrays, fails=shapes == ((4, 3), (4,)))


@pytest.mark.parametrize("out", ALL)
def test_out_and_where(out):
    a, b = pair(sample((7, 5)), "rows"), pair(sample(5, seed=1), "uneven")
    for kind in ("numpy", "columns", "reversed", out):
        mask, target = pair(sample((7, 5), bool), kind), pair(sample((7, 5), "f4", 2), out)
        result = agree(lambda x, y, m, o: np.add(x, y, out=o, where=m), a, b, mask, target)
        assert result is target[1]
        agree(lambda y, m, o: np.negative(y, o, where=m[:, :1]), b, mask, target)
    agree(lambda x, o: np.divmod(x, 4, out=(None, o)), a, target)
    agree(lambda x, o, p: np.divmod(x, 4, out=(o, p)), a, target, pair(np.ones((7, 5)), "grid"))
    agree(lambda o: np.add(1, 2, out=o), target)
    agree(lambda x, o: np.add(x, 1, out=o, where=[1, 0, 0, 1, 1]), a, target)
    agree(lambda x, o: np.add(x, 9, out=o, where=False), a, target)


def test_keywords_and_errors_are_numpys():
    arrays = pair(sample((3, 4)), "rows"), pair(sample((3, 4), int), "uneven")
    for function in [
        lambda x, i: np.add(x, i, dtype=np.float32),
        lambda x, i: np.add(x, 1, out=i, casting="unsafe"),
        lambda x, i: np.add(x, i, order="F"),
        lambda x, i: np.add(i, i, signature="dd->d"),
    ]:
        agree(function, *arrays)
    for function in [
        lambda x, i: np.add(x, 1, out=i),
        lambda x, i: np.add(x, i, casting="no"),
        lambda x, i: np.add(x, i, out=x[0]),
        lambda x, i: np.add(x, i, out=x, where=i),
        lambda x, i: np.add(x, 1, out=[0]),
        lambda x, i: np.divmod(x, 2, out=(x, x[0])),
        lambda x, i: i + 2**70,
        lambda x, i: x + "a",
        lambda x, i: x + None,
    ]:
        agree(function, *arrays, fails=True)


@pytest.mark.host_only
def test_other_dtypes():
    dates = pair(sample(7, int).astype("M8[D]"), "uneven")
    agree(lambda d: d[1:] - d[:-1] + np.timedelta64(1, "h"), dates)
    agree(np.isnat, dates)
    agree(lambda s: s[1:] + s[:-1] + "!", pair(np.array(["a", "bc", "", "d"]), "rows"))
    agree(lambda x: x[1:] * x[:-1], pair(sample(7, ">f8"), "rows"))
    for other in (None, "a", Fraction(1, 4), np.array(["a"] * 5)):
        agree(lambda x, other=other: x == other, pair(sample(5), "rows"))
        agree(lambda x, other=other: x != other, pair(sample(5), "rows"))
    with pytest.raises(TypeError, match="dtype object"):
        mpa.ones(3) + Fraction(1, 2)


@pytest.mark.parametrize("kind", ALL)
def test_operands_may_overlap_the_output(kind):
    arrays = pair(sample((9, 9)), kind)
    for function in [
        lambda x: x[1:].__iadd__(x[:-1]),
        lambda x: x[:-2, 1:].__isub__(x[2:, :-1]),
        lambda x: np.subtract(x[2:], x[:-2], out=x[1:-1]),
        lambda x: x.__iadd__(x.T),
        lambda x: x.__isub__(x[::-1]),
        lambda x: x.__isub__(x[4]),
        lambda x: np.add(x[:-1], x[:-1, :1], out=x[1:]),
    ]:
        agree(function, arrays)


def test_a_shift_moves_only_the_missing_rows():
    a = sample((8 * SIZE, 5))
    x = spread(a, "rows")
    with calls("Isend/Irecv") as log:
        y = x[2:] - x[:-2]
    assert total_bytes(log) == (SIZE - 1) * 2 * 5 * 8
    assert {event.call for event in log.events} <= {"subtract"}
    check(y, a[2:] - a[:-2])
    with calls():
        x[:, 1:] - x[:, :-1]
        x[1:] += 1


@pytest.mark.host_only
def test_a_shifted_operand_is_read_in_place():
    x = mpa.ones((400 * SIZE, 400), layout=layout("rows", (1, 1)))
    HOST.pool.clear()
    tracemalloc.start()
    block = (x[1:] + x[:-1]).local
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert block.nbytes < peak < 1.3 * x.local.nbytes


def test_result_layout():
    a = sample((8, 12))
    rows, columns, everywhere = (spread(a, kind) for kind in ("rows", "columns", "replicated"))
    with calls():
        assert (everywhere + columns).layout is columns.layout
        assert (a + columns).layout is columns.layout
        assert (everywhere + 1).layout is everywhere.layout
        assert (everywhere[0] + rows[3]).layout is rows[3].layout
    assert (rows + columns).layout is rows.layout
    assert (columns + rows).layout is columns.layout
    assert (rows[:, :1] * columns[:1]).layout is mpa.zeros((8, 12)).layout
    assert (rows.astype(np.int8) + columns).layout is columns.layout
    with grid():
        assert (spread(a, "half") + mpa.asarray(a)).placements == (Shard(0), Shard(1))


def test_a_broadcast_vector_moves_and_the_matrix_stays():
    x, v = mpa.ones((8 * SIZE, 4 * SIZE)), mpa.ones(4 * SIZE)
    with calls("Allgatherv") as log:
        x * v
    assert total_bytes(log) == v.nbytes * (SIZE - 1)


@pytest.mark.parametrize("kind", DIRECT)
def test_layout_keyword(kind):
    a, where = sample((7, 5)), layout(kind, (7, 5))
    for operand in (spread(a, "rows"), spread(a, "partial"), a):
        result = mpa.add(operand, operand, layout=where)
        assert result.layout is where.bind(a.shape)
        check(result, a + a)


def test_the_result_moves_if_it_is_smaller_than_the_operands():
    x = mpa.ones((8 * SIZE, 8))
    with calls("Allgatherv") as log:
        mpa.greater(x, x, layout=Layout(Mesh(), [Replicate()]))
    assert total_bytes(log) == x.size * (SIZE - 1)


def test_numpy_out_takes_only_a_replicated_result():
    out = np.zeros(4)
    assert np.add(spread(np.ones(4), "replicated"), 1, out=out) is out
    out += mpa.ones(5).sum()
    assert out.tolist() == [7] * 4
    with pytest.raises(TypeError, match="only a replicated result"):
        out += mpa.ones(4)
    assert out.tolist() == [7] * 4


def test_partial_survives_only_its_own_operation():
    a, b = sample(6), sample(6, seed=1)
    p, q = spread(a, "partial"), spread(b, "partial")
    with calls():
        total = p + q
        total += q
    assert total.placements == (Partial(),)
    check(total, a + 2 * b)
    for result, expected in [(p + 1, a + 1), (p * q, a * b), (abs(p), abs(a)), (p + b, a + b)]:
        assert result.placements == (Replicate(),)
        check(result, expected)
    narrow = spread(np.full(3, 90, np.int8), "partial")
    check(np.add(narrow, narrow, dtype=int), np.full(3, 180))
    with calls("Alltoallv"):
        assert (p * mpa.ones(6)).placements == (Shard(0),)


def test_other_array_types_get_their_turn():
    class Foreign:
        def __array_ufunc__(self, ufunc, method, *inputs, **options):
            return "foreign"

    class Aloof:
        __array_ufunc__ = None

        def __radd__(self, other):
            return "aloof"

    assert mpa.ones(3) + Foreign() == np.add(mpa.ones(3), Foreign()) == "foreign"
    assert mpa.ones(3) + Aloof() == "aloof"


def test_a_remembered_call_still_judges_its_scalars():
    a = pair(np.ones((1, 3), np.uint8), "rows")  # so that some ranks compute nothing
    for scalar in (1, 1.0, True, 255, 256, -1, np.float32(1), np.int8(1), 1j):
        agree(lambda x: x + scalar, a, fails=scalar in (256, -1))  # noqa: B023
        fits = type(scalar) in (int, bool) and 0 <= scalar < 256
        agree(lambda x: np.subtract(x, scalar, out=x), a, fails=not fits)  # noqa: B023
    agree(lambda x: x[1:], a)
    agree(lambda x: x[1.0:], a, fails=True)


@pytest.mark.host_only
def test_long_rows_leave_numpys_buffer_size_as_it_was():
    before = np.getbufsize()
    agree(lambda u: u[1:, 1:] + u[:-1, :-1].astype("f4"), pair(sample((40, 600)), "rows"))
    assert np.getbufsize() == before
