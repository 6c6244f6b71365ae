"""A large call of each public function, for `scaling.py`.

A call is an expression in which `f` is the function. Each operand gives every rank one share:

    a, b  square matrices, of side n    v, w  vectors, of length m    t  a matrix of 64 columns
    k     a square matrix of integers   i     indices into v          c  a cube

`r` is a vector of length n, and `s` a short NumPy vector.
"""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy

import mpiarray as mpa

CALLS = {
    "f(v)": """argsort cumprod cumsum cumulative_prod cumulative_sum ediff1d nancumprod nancumsum
        sort sort_complex trim_zeros unique unique_all unique_counts unique_inverse unique_values
        unwrap median nanmedian histogram histogram_bin_edges fft.fft fft.ifft fft.rfft fft.irfft
        fft.hfft fft.ihfft random.permutation random.shuffle""",
    "f(a, axis=0)": "sort argsort cumsum sum max mean std argmax diff gradient median",
    "f(t, axis=0)": "median unique",
    "f(v, 5)": "partition argpartition delete repeat tile roll pad sliding_window_view",
    "f(a, 5)": "roll pad",
    "f(v, 0.3)": "quantile nanquantile percentile nanpercentile",
    "f(v, w)": """append dot inner vdot vecdot linalg.vecdot isin union1d intersect1d setdiff1d
        setxor1d searchsorted histogram2d correlate""",
    "f(v, s)": "convolve correlate digitize",
    "f(s, v)": "polyval",
    "f(v, w, 3)": "polyfit",
    "f(v, s, s)": "interp",
    "f(v, i)": "take",
    "f(v, i, w)": "put",
    "f(v, i, 0)": "take_along_axis",
    "f(v, i, w, 0)": "put_along_axis",
    "f(v, 0, i)": "gather",
    "f(v, 0, i, w)": "scatter scatter_add",
    "f(v, (i,), w)": "index_put",
    "f(v, 5, 1.0)": "insert",
    "f(v > 0, w)": "compress extract",
    "f(v, v > 0, 1.0)": "place putmask",
    "f(v > 0, v, w)": "where",
    "f([v > 0], [w])": "select",
    "f(v, [v > 0], [1.0, 2.0])": "piecewise",
    "f(i, [v, w])": "choose",
    "f(i)": "bincount",
    "f(i, (n, n))": "unravel_index",
    "f((i, i), (n, n))": "ravel_multi_index",
    "f([a, b])": "block cat concat concatenate column_stack dstack hstack stack vstack",
    "f([a, b, r])": "linalg.multi_dot",
    "f([v, w])": "lexsort",
    "f(t[:, :2])": "histogramdd",
    "f(t[:, :3], t[:, 3:6])": "cross linalg.cross",
    "f(t, rowvar=False)": "cov corrcoef",
    "f(t.T)": "unstack",
    "f(a, 4)": "array_split split hsplit vsplit",
    "f(c, 2)": "dsplit",
    "f(c)": "fft.fftn fft.ifftn fft.rfftn fft.irfftn",
    "f(a, 0, 1)": "clip moveaxis swapaxes",
    "f(a, 1)": "expand_dims rollaxis fill_diagonal linalg.tensorinv",
    "f(a, (1, 0))": "permute_dims",
    "f(a, (2, n, n))": "broadcast_to",
    "f(a, (2 * n, n // 2))": "reshape resize",
    "f(a, 'f4')": "astype",
    "f(a, 2)": "full_like linalg.matrix_power",
    "f(a, b[1:], 0, 1)": "slice_scatter",
    "f(abs, a, depth=2, dtype=float)": "map_overlap",
    "f(numpy.sum, 1, a)": "apply_along_axis",
    "f(np.sum, a, [0])": "apply_over_axes",
    "f(numpy.add, 'ij,ij->ij', a, b)": "blockwise",
    "f('ij,jk->ik', a, b)": "einsum einsum_path",
    "f(a, b, 1)": "tensordot",
    "f(a, b)": "dot inner matmul broadcast_arrays",
    "f(a, r)": "matmul matvec linalg.solve linalg.tensorsolve",
    "f(r, a)": "vecmat",
    "f(r, r)": "outer linalg.outer meshgrid ix_",
    "f(r)": "diag diagflat",
    "f(v, 4)": "vander",
    "f(a, numpy.eye(2))": "kron",
    "f(t, v[::64])": "linalg.lstsq",
    "f(t)": "linalg.qr linalg.svdvals linalg.pinv linalg.matrix_rank",
    "f(t, False)": "linalg.svd",
    "f(a.astype('M8[s]'))": "isnat",
    "f(a, k)": "ldexp",
    "f(k)": "bitwise_count bitwise_invert bitwise_not invert",
    "f(k, k)": """bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift
        left_shift right_shift gcd lcm""",
    "f((n, n))": "empty zeros ones indices",
    "f((n, n), 2.0)": "full",
    "f(numpy.add, (n, n))": "fromfunction",
    "f(n)": "eye identity tri tril_indices triu_indices diag_indices",
    "f(m)": """arange bartlett blackman hamming hanning fft.fftfreq fft.rfftfreq random.rand
        random.randn""",
    "f(m, 2.0)": "kaiser",
    "f(1, 2, m)": "linspace logspace geomspace",
    "f(size=m)": """random.exponential random.lognormal random.normal random.poisson random.random
        random.random_sample random.ranf random.sample random.standard_exponential
        random.standard_normal random.uniform""",
    "f(5, size=m)": "random.gamma random.randint",
    "f(5, 0.5, m)": "random.binomial",
    "f(v, m)": "random.choice",
    "f([0, 0], numpy.eye(2), m)": "random.multivariate_normal",
    "f(lambda x, y: x * y + x)(a, b)": "fuse jit",
    "f(lambda x: (x * x).sum())(a)": "grad value_and_grad",
    "f(np.sin, a)[1](b)": "vjp",
    "f(lambda _, x: x * 0.5, a, 3)": "loop",
}
"""A function that is not listed is called as f(a), or as f(a, b) if it needs two arguments."""

METHODS = [
    "a[5:-5, 3:]",
    "v[7::3]",
    "v[3:] * v[:-3]",
    "v[::-1] + v",
    "a + a.T",
    "a + r",
    "a[5, 7] + 1",
    "v[i]",
    "a[1:-1, 1:-1] + a[2:, 1:-1] + a[1:-1, 2:]",
    "np.add.at(v, i, w)",
    "t.T @ t",
    "a[::2].rebalance()",
    "a.redistribute(np.Layout(a.mesh, [np.Shard(1)] * a.mesh.ndim))",
    "np.Halo(a, 1).exchange()",
]

NOT_CALLED = {
    "it takes no large array": """base_repr binary_repr broadcast_shapes can_cast custom_vjp explain
        format_float_positional format_float_scientific get_printoptions geterr isdtype issubdtype
        poly1d polyder polyint printoptions promote_types record roots set_printoptions seterr show
        stop_requested random.PCG64 random.SeedSequence random.default_rng random.get_state
        random.seed random.set_state""",
    "it needs real blocks or files": """distribute from_blocks from_dlpack from_local fromfile
        fromiter genfromtxt load loadtxt save savetxt savez savez_compressed""",
}


def public_functions() -> dict[str, Callable[..., Any]]:
    modules = {"": mpa, "linalg.": mpa.linalg, "fft.": mpa.fft, "random.": mpa.random}
    found = {p + name: getattr(m, name) for p, m in modules.items() for name in m.__all__}
    return {name: f for name, f in found.items() if callable(f) and not isinstance(f, type)}


def expressions() -> Iterator[str]:
    left_out = " ".join(NOT_CALLED.values()).split()
    for name, function in public_functions().items():
        calls = [call for call, names in CALLS.items() if name in names.split()]
        if name not in left_out:
            yield from (f"np.{name}{call[1:]}" for call in calls or [_plain_call(function)])
    yield from METHODS


def _plain_call(function: Any) -> str:
    if isinstance(function, mpa.typing.Ufunc):
        return "f(a, b)" if function.nin == 2 else "f(a)"
    parameters = inspect.signature(function).parameters.values()
    required = [p for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL]
    return "f(a, b)" if len(required) == 2 else "f(a)"


def operands(ranks: int, share: int) -> dict[str, Any]:
    """On the default mesh. `ranks` and `share` are squares."""
    m = ranks * share
    n, edge = round(m**0.5), 2 ** (m.bit_length() // 3)
    shapes = {"a": (n, n), "b": (n, n), "v": m, "w": m, "t": (m // 64, 64), "r": n}
    shapes["c"] = edge, edge, m // edge**2
    arrays = {name: mpa.empty(shape) for name, shape in shapes.items()}
    arrays |= {"i": mpa.empty(m, int), "k": mpa.empty((n, n), int)}
    return arrays | {"np": mpa, "numpy": numpy, "m": m, "n": n, "s": numpy.arange(5.0)}
