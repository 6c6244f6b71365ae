"""Build the runtime, and each of CuPy's kernels, with g++. All is kept in `build/emulated`."""

import fcntl
import functools
import hashlib
import importlib.util
import re
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
CUPY = Path(importlib.util.find_spec("cupy").origin).parent
INCLUDES = [f"-I{HERE / 'include'}", f"-I{CUPY / '_core/include'}"]
# No optimisation: most kernels run on a few elements, and compiling is what takes the time.
FLAGS = "-std=c++17 -O0 -w -fPIC -fpermissive -fwrapv -fno-strict-aliasing -fno-exceptions".split()  # noqa: SIM905
PRECOMPILED = re.compile(
    r"#include <(cuda_runtime\.h|cupy/(math_constants\.h|(complex|carray|atomics)\.cuh))>"
)


def _digest(*texts):
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:24]


@functools.cache
def _folder():
    """A new one for each version of CuPy and of the emulation."""
    sources = sorted([HERE / "runtime.cc", Path(__file__), *HERE.rglob("*.h")])
    version = _digest((CUPY / "_version.py").read_text(), *(p.read_text() for p in sources))
    folder = HERE.parents[1] / "build" / "emulated" / version
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _built(name, arguments, source=None, check=lambda: None):
    """Ranks often want the same file at once. One builds it, and the others wait."""
    target = _folder() / name
    if not target.exists():
        with open(_folder() / f"{_digest(name)[:2]}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not target.exists():
                check()
                _compile([*arguments, "-o", f"{target}.part"], source)
                Path(f"{target}.part").rename(target)
    return target


def _compile(arguments, source):
    done = subprocess.run(
        ["g++", *map(str, arguments)], input=source, text=True, capture_output=True
    )
    if done.returncode:
        errors = [line for line in done.stderr.splitlines() if "error" in line]
        raise RuntimeError("\n".join(["g++ refuses this code:", *errors[:5], source or ""]))


def runtime_library():
    flags = ["-std=c++17", "-O1", "-Wall", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"]
    return _built("libcuda.so.1", [*flags, *INCLUDES, HERE / "runtime.cc"])


def kernel_library(source, options, templates, check):
    """It has `launch_NAME` for each kernel, and `launch_templateN` for each of `templates`.

    `check` is called if it has to be built.
    """
    _built("device.h.gch", [*FLAGS, *INCLUDES, "-x", "c++-header", HERE / "include/device.h"])
    names = re.findall(r"__global__\s+void\s+(\w+)", source)
    kernels = {f"template{n}": f"&{text}" for n, text in enumerate(templates)}
    synchronises = re.search("__sync|__shfl", source) is not None
    # Dynamic shared memory gets the most elements that a block could have.
    code = re.sub(r"extern\s+__shared__\s+(.*?)\[\]", r"static \1[16384]", source)
    code = code.replace("_in_ind.set(", "emulated_terms++, _in_ind.set(")  # in a reduction
    lines = [PRECOMPILED.sub("", code), 'extern "C" {']
    lines.append(f"bool emulated_synchronises = {int(synchronises)};")
    for name, kernel in (kernels or dict(zip(names, names, strict=True))).items():
        lines.append(f"void launch_{name}(void** given) {{ launch({kernel}, given); }}")
    text, macros = "\n".join([*lines, "}"]), [o for o in options if o.startswith("-D")]
    linking = ["-pipe", "-shared", "-Wl,-Bsymbolic", "-nostartfiles"]
    arguments = [*FLAGS, f"-I{_folder()}", *INCLUDES, *macros, "-include", "device.h", *linking]
    return _built(f"{_digest(text, *macros)}.so", [*arguments, "-x", "c++", "-"], text, check)
