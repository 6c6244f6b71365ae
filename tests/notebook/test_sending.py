import pytest

from tests.jobs.launch import output_of

PROGRAM = """
from ipyparallel.serialize import deserialize_object, serialize_object
import mpiarray as mpa

def sent(value):
    return deserialize_object(serialize_object(value))[0]

def own():
    return 1

assert all(sent(f) is f for f in (mpa.zeros, mpa.explain, mpa.random.seed, mpa.DistArray.sum))
assert sent(own) is not own and sent(own)() == 1
"""


@pytest.mark.parametrize("first", ["ipyparallel", "mpiarray"])
def test_our_functions_go_by_name_and_the_programs_by_code(first):
    output_of("-c", f"import {first}" + PROGRAM)
