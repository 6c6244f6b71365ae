import re

from .launch import SIMULATED, output_of

SMALL = ["--inputs", "6", "--hidden", "17", "--outputs", "3", "--batch", "32", "--steps", "60"]


def test_the_network_learns_as_the_serial_one_does():
    """The example fails by itself if its outputs or its MPI calls are wrong."""
    on_host = output_of("examples/mlp.py", *SMALL, ranks=3)
    on_gpu = output_of("examples/mlp.py", *SMALL, "--device", "cuda", ranks=2, env=SIMULATED)
    first, last = map(float, re.search(r"loss (\S+) -> (\S+)", on_host).groups())
    assert last < first / 3
    assert on_gpu.splitlines()[0] == on_host.splitlines()[0]
    assert "forward pass: Allreduce\n" in on_host
