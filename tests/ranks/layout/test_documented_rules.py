"""The table in docs/rules.md is true."""

import re
from pathlib import Path

import pytest

import mpiarray as mpa
from mpiarray._src.publishing import DEFINED_IN
from tests.oracle import SIZE

PAGE = (Path(__file__).parents[3] / "docs" / "rules.md").read_text()
ROWS = [
    (call, routines.replace("routing", "Alltoall, Alltoallv, Alltoallv"))
    for cell, routines in re.findall(
        r"^\| [a-z ]+ \| (`.*`) \| ([A-Za-z, ]+) \|", PAGE, re.MULTILINE
    )
    for call in re.findall(r"`(.*?)`", cell)
]
FAMILIES = [
    "elementwise.comparing", "indexing.put", "indexing.take", "manipulation.axes",
    "manipulation.joining", "manipulation.padding", "manipulation.reshaping",
    "searching.conditions", "searching.sorted_arrays",
]  # fmt: skip


def test_every_operation_has_a_row():
    functions = [getattr(mpa, name) for name in mpa.__all__]
    modules = {f"mpiarray._src.numpy.{family}" for family in FAMILIES}
    names = {f.__name__ for f in functions if callable(f) and DEFINED_IN.get(f) in modules}
    assert len(names) > 30
    assert names <= {name for call, _ in ROWS for name in re.findall(r"\.(\w+)\(", call)}


@pytest.mark.host_only
@pytest.mark.skipif(SIZE != 4, reason="the table is for 4 ranks")
def test_each_row():
    names = {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], names)
    recorded = []
    for call, _ in ROWS:
        with mpa.record() as log:
            exec(call, names)
        recorded.append((call, ", ".join(event.routine for event in log.events) or "none"))
    assert [row for row in recorded if row not in ROWS] == []
