"""Machine code from LLVM's intermediate representation, through llvmlite."""

import ctypes
import functools
import importlib
import importlib.util
import threading
from typing import Any

from .flags import MASK

_RUNTIME = """
define internal void @note(ptr %all, ptr %own) strictfp noinline {{
entry:
  %raised = call i32 inttoptr (i64 {test} to ptr)(i32 {mask}) strictfp
  %any = icmp ne i32 %raised, 0
  br i1 %any, label %keep, label %done
keep:
  store i32 1, ptr %all
  %before = load i32, ptr %own
  %both = or i32 %before, %raised
  store i32 %both, ptr %own
  call i32 inttoptr (i64 {clear} to ptr)(i32 {mask}) strictfp
  br label %done
done:
  ret void
}}
"""
_DRIVER = """
define void @kernel(ptr %first, ptr %blocks) strictfp {
entry:
  %stale = alloca i32
  call void @note(ptr %stale, ptr %stale) strictfp
  br label %head
head:
  %table = phi ptr [%first, %entry], [%next, %body]
  %kernel = load ptr, ptr %table
  %is_end = icmp eq ptr %kernel, null
  br i1 %is_end, label %end, label %body
body:
  %next = call ptr %kernel(ptr %table, ptr %blocks) strictfp
  br label %head
end:
  ret void
}
"""
_lock = threading.Lock()


@functools.cache
def is_available() -> bool:
    return bool(MASK) and importlib.util.find_spec("llvmlite") is not None


@functools.cache
def _binding() -> Any:
    """Imported at the first use, since that is slow."""
    binding = importlib.import_module("llvmlite.binding")
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding


def _address_of(function: str) -> int | None:
    """In the C library."""
    return ctypes.cast(ctypes.CDLL(None)[function], ctypes.c_void_p).value


class MachineCode:
    """The function `kernel` of some text, for this processor. It lives as long as this object."""

    def __init__(self, text: str) -> None:
        test, clear = map(_address_of, ("fetestexcept", "feclearexcept"))
        text += _RUNTIME.format(test=test, clear=clear, mask=MASK)
        with _lock:
            binding = _binding()
            module = binding.parse_assembly(text, binding.create_context())
            module.verify()
            target = binding.Target.from_triple(binding.get_process_triple())
            cpu = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
            machine = target.create_target_machine(*cpu, opt=2, jit=True)
            self._engine = binding.create_mcjit_compiler(module, machine)
            self._engine.finalize_object()
            self.address: int = self._engine.get_function_address("kernel")


@functools.cache
def driver() -> Any:
    """Runs the kernels of consecutive tables, up to a zero, without the GIL."""
    code = MachineCode(_DRIVER)
    function = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p)(code.address)
    vars(function)["code"] = code
    return function
