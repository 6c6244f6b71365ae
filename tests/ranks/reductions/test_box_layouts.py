import numpy as np
import pytest

import mpiarray as mpa
from tests.matrix import BOXED, layout, pair, sample, spread
from tests.oracle import agree, check

SHAPE = (7, 9)

WHOLE = {
    "masked sum": lambda a: a.sum(where=a > 0, initial=2),
    "plain mask": lambda a: a.max(where=np.arange(9) > 2, initial=-9, keepdims=True),
    "masked var": lambda a: a.var(where=a > 0),
    "counts": lambda a: (np.count_nonzero(a, (0, 1)), np.ptp(a), np.average(a, weights=a * a)),
    "nans": lambda a: (np.nansum(a), np.nanmin(a), np.nanmean(a), np.nanstd(a, ddof=1)),
}
WITH_OUT = {
    "sum": lambda a, **where_to: mpa.sum(a, 0, **where_to),
    "mean": lambda a, **where_to: mpa.mean(a, 1, where=a > -5, **where_to),
    "std": lambda a, **where_to: mpa.std(a, 0, **where_to),
    "nanmax": lambda a, **where_to: mpa.nanmax(a, 1, **where_to),
    "cumsum": lambda a, **where_to: mpa.cumsum(a, **where_to),
    "quantile": lambda a, **where_to: mpa.quantile(a, [0.25, 0.5], 1, **where_to),
    "concatenate": lambda a, **where_to: mpa.concatenate([a, a[0]], None, **where_to),
    "stack": lambda a, **where_to: mpa.stack([a, a], 1, **where_to),
}
WITH_LAYOUT = WITH_OUT | {
    "roll": lambda a, **where_to: mpa.roll(a, (2, -1), (0, 1), **where_to),
    "flat roll": lambda a, **where_to: mpa.roll(a, 11, **where_to),
    "pad": lambda a, **where_to: mpa.pad(a, 2, "mean", **where_to),
    "insert": lambda a, **where_to: mpa.insert(a, [1, 3], a[:2], 0, **where_to),
    "convolve": lambda a, **where_to: mpa.convolve(a[0], a[:4, 1], "same", **where_to),
}


def routines_of(function, *args):
    with mpa.record() as log:
        function(*args)
    return [event.routine for event in log.events]


@pytest.mark.parametrize("kind", BOXED)
@pytest.mark.parametrize("name", WHOLE)
def test_a_whole_reduction_moves_no_elements(name, kind):
    a, x = pair(sample(SHAPE), kind)
    agree(WHOLE[name], (a, x), rounding=True)
    assert "Alltoallv" not in routines_of(WHOLE[name], x)


@pytest.mark.parametrize("kind", BOXED)
@pytest.mark.parametrize("function", [np.var, np.ptp, np.nanstd, np.nanmin, np.median])
def test_several_steps_move_an_operand_once(function, kind):
    x = spread(sample(SHAPE), kind)
    once = routines_of(x.rebalance) + routines_of(function, x.rebalance(), 0)
    assert routines_of(function, x, 0) == once


@pytest.mark.parametrize("kind", ["columns", "cyclic"])
@pytest.mark.parametrize("name", WITH_LAYOUT)
def test_results_in_boxes(name, kind):
    (a, x), function = pair(sample(SHAPE), kind), WITH_LAYOUT[name]
    expected = function(a)
    boxes = layout("boxes", expected.shape)
    result = function(x, layout=boxes)
    assert result.layout == boxes
    check(result, expected, rounding=True)
    if name in WITH_OUT:
        out = mpa.zeros_like(result)
        assert function(x, out=out) is out
        check(out, expected, rounding=True)


@pytest.mark.parametrize("kind", BOXED)
def test_ufunc_methods_and_histograms(kind):
    def work(a):
        scans = np.fmax.reduce(a), np.add.accumulate(a, 1), np.add.reduceat(a, [0, 3, 5])
        return *scans, *np.histogram(a, 4, weights=a), *np.histogram2d(a[0], a[1], 3)

    agree(work, pair(sample(SHAPE), kind), rounding=True)


@pytest.mark.parametrize("kind", ["chunks", "partial"])
def test_windows_of_a_copy_are_read_only(kind):
    a, x = pair(sample(SHAPE), kind)
    windows = np.lib.stride_tricks.sliding_window_view(x, 2, 1, writeable=True)
    check(windows, np.lib.stride_tricks.sliding_window_view(a, 2, 1))
    with pytest.raises(ValueError, match="read-only"):
        windows[0] = 1
