"""Call every public function on virtual meshes, and list those whose cost grows too fast.

python benchmarks/scaling.py

Each rank's share is 2 MiB at any rank count. The figures are one inner rank's, from arrays without
values: the time of a first call with empty caches, the memory that it leaves in them, the plans
that a second call makes, and its MPI calls and bytes. A call is listed if, on the largest mesh, it
takes over 0.2 s or plans again, or if its MPI calls, bytes or memory are far above the smallest's.
"""

import argparse
import gc
import math
import re
import resource
import signal
import time
import tracemalloc
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import public_calls
import tables

import mpiarray as mpa
from mpiarray._src.devices.base import NoValuesError
from mpiarray._src.devices.meta import stand_in
from mpiarray._src.diagnostics.recording import DryRun, dry_run
from mpiarray._src.layout import caching

SHARE = 2**18
SHARE_BYTES = 8 * SHARE
MOST_SECONDS = 0.2
MOST_MEMORY = 2**32


class Cost(NamedTuple):
    seconds: float
    kept: int
    plans_again: int
    calls: int
    shares: float


def misses() -> int:
    caches = (getattr(forget, "__self__", None) for forget in caching.forgetters)
    return sum(cache.cache_info().misses for cache in caches if hasattr(cache, "cache_info"))


def first_call(call: Callable[[], object]) -> float:
    caching.forget()
    started = time.process_time()
    call()
    return time.process_time() - started


def kept_bytes(call: Callable[[], object]) -> int:
    caching.forget()
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def measured(call: Callable[[], object], rounds: int) -> Cost:
    seconds = first_call(call)
    if seconds < 3 * MOST_SECONDS:
        seconds = min(seconds, *(first_call(call) for _ in range(rounds)))
    before = misses()
    with mpa.record() as log:
        call()
    again = abs(misses() - before)
    kept = kept_bytes(call) if seconds < 3 * MOST_SECONDS else 0
    return Cost(seconds, kept, again, len(log.events), log.bytes_sent / SHARE_BYTES)


def give_up(*_: object) -> None:
    raise TimeoutError


def cost_of(expression: str, variables: dict[str, Any], options: argparse.Namespace) -> Cost | str:
    code = compile(expression, expression, "eval")
    signal.alarm(options.patience)
    try:
        return measured(lambda: eval(code, variables), options.rounds)
    except NoValuesError:
        return "needs values"
    except TimeoutError:
        return f"takes over {options.patience} s"
    except MemoryError:
        return "builds the whole array"
    except ValueError as error:
        if not hasattr(error, "_is_refusal"):
            raise
        return "is past a stated limit"
    finally:
        signal.alarm(0)


def excesses(small: Cost, large: Cost, growth: int) -> list[str]:
    """A tree may have more levels, and an exchange with all ranks a longer plan."""
    limits = {
        "time": large.seconds > MOST_SECONDS,
        "plans again": large.plans_again > 0,
        "calls": large.calls > small.calls + 2 * math.log2(growth),
        "bytes": large.shares > 1.5 * small.shares + 1,
        "memory": large.kept > 2 * growth * max(small.kept, 2**13),
    }
    return [name for name, is_over in limits.items() if is_over]


HEADER = ["Call", "First call", "Kept", "MPI calls", "Shares sent", "Grows in"]


def cells(expression: str, costs: list[Cost], grown: list[str]) -> list[str]:
    return [
        expression,
        tables.duration(costs[-1].seconds),
        tables.size(costs[-1].kept),
        "/".join(str(cost.calls) for cost in costs),
        "/".join(f"{cost.shares:.1f}" for cost in costs),
        ", ".join(grown),
    ]


def survey(ndim: int, expressions: list[str], options: argparse.Namespace) -> None:
    jobs = []
    for ranks in options.ranks:
        side = math.isqrt(ranks)
        with (mesh := mpa.Mesh.virtual(ranks if ndim == 1 else (side, side), rank=side * 2 + 2)):
            jobs.append((mesh, public_calls.operands(ranks, SHARE)))
    print(f"\n{ndim}-D meshes of {options.ranks} ranks\n{tables.aligned(HEADER, HEADER)}")
    unmeasured, growth = defaultdict(list), options.ranks[-1] // options.ranks[0]
    for expression in expressions:
        costs = []
        for mesh, variables in jobs:
            with mesh:
                cost = cost_of(expression, variables, options)
            if isinstance(cost, str):
                unmeasured[cost].append(expression)
                break
            costs.append(cost)
        else:
            if (grown := excesses(costs[0], costs[-1], growth)) or options.all:
                print(tables.aligned(cells(expression, costs, grown), HEADER), flush=True)
    print(f"{len(expressions) - sum(map(len, unmeasured.values()))} calls were measured.")
    for reason, listed in unmeasured.items():
        print(f"Not, since it {reason}: {', '.join(listed)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--ranks", type=int, nargs="+", default=[64, 1024, 16384], help="squares")
    parser.add_argument("--ndim", type=int, nargs="+", default=[1, 2], choices=[1, 2])
    parser.add_argument("--only", default="", help="a regular expression for the calls")
    parser.add_argument("--all", action="store_true", help="list every call")
    parser.add_argument("--rounds", type=int, default=1, help="further timings of a first call")
    parser.add_argument("--patience", type=int, default=10, help="seconds for a call on one mesh")
    options = parser.parse_args()
    signal.signal(signal.SIGALRM, give_up)
    resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
    gc.freeze()
    expressions = [e for e in public_calls.expressions() if re.search(options.only, e)]
    with dry_run(DryRun(stand_in("meta"))):
        for ndim in options.ndim:
            survey(ndim, expressions, options)


if __name__ == "__main__":
    main()
