"""Compile and run a kernel through HIP alone on every visible GPU, and check the result."""

from __future__ import annotations

import ctypes
import os
from contextlib import suppress
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint32, c_void_p

from .harness import BLOCKS, COUNT, THREADS, DriverError, NothingToTryError, check_tripled

TO_DEVICE, TO_HOST = 1, 2
NO_DEVICE = 100
KFD = "/dev/kfd"

# Clang's own words, since releases differ in the headers that a run-time compilation gets.
SOURCE = (
    b"""
extern "C" __attribute__((global)) void triple(unsigned *values) {
    unsigned index = __builtin_amdgcn_workgroup_id_x() * %d + __builtin_amdgcn_workitem_id_x();
    values[index] = values[index] * 3 + index;
}
"""
    % THREADS
)


class Hip:
    def __init__(self) -> None:
        runtime = load("libamdhip64.so")
        if not runtime:
            raise NothingToTryError("there is no HIP library. Load a rocm module or set ROCM_PATH.")
        self.runtime = runtime
        self.compiler = load("libhiprtc.so") or runtime  # one library in early releases

    def __call__(self, function: str, *arguments: object) -> None:
        compiles = function.startswith("hiprtc")
        library = self.compiler if compiles else self.runtime
        status = getattr(library, function)(*arguments)
        if function == "hipGetDeviceCount" and status == NO_DEVICE:
            return
        if status:
            name_of = library.hiprtcGetErrorString if compiles else library.hipGetErrorName
            name_of.restype = c_char_p
            raise DriverError(function, name_of(status).decode(), status)


def load(name: str) -> ctypes.CDLL | None:
    for folder in ("", os.path.join(os.environ.get("ROCM_PATH", "/opt/rocm"), "lib")):
        for suffix in ("", ".7", ".6", ".5"):
            with suppress(OSError):
                return ctypes.CDLL(os.path.join(folder, name + suffix))
    return None


def probe(gpus: list[str]) -> str:
    if os.path.exists(KFD) and not os.access(KFD, os.R_OK | os.W_OK):
        raise PermissionError(f"this user cannot read and write {KFD}")
    call, count = Hip(), c_int()
    call("hipGetDeviceCount", byref(count))
    if not count.value:
        raise NothingToTryError("HIP finds no GPU")
    for index in range(count.value):
        name = ctypes.create_string_buffer(256)
        call("hipDeviceGetName", name, len(name), index)
        gpus.append(name.value.decode(errors="replace"))
        call("hipSetDevice", index)
        check_tripled(compute(call))
    return "a kernel computed correctly through HIP"


def compiled(call: Hip, source: bytes) -> bytes:
    """With no options, hiprtc compiles for the current GPU."""
    program, size = c_void_p(), c_size_t()
    call("hiprtcCreateProgram", byref(program), source, b"kernels.hip", 0, None, None)
    call("hiprtcCompileProgram", program, 0, None)
    call("hiprtcGetCodeSize", program, byref(size))
    code = ctypes.create_string_buffer(size.value)
    call("hiprtcGetCode", program, code)
    return code.raw


def compute(call: Hip) -> list[int]:
    module, kernel, address = c_void_p(), c_void_p(), c_void_p()
    values = (c_uint32 * COUNT)(*range(COUNT, 0, -1))
    size, code = c_size_t(ctypes.sizeof(values)), compiled(call, SOURCE)
    call("hipModuleLoadData", byref(module), code)
    call("hipModuleGetFunction", byref(kernel), module, b"triple")
    call("hipMalloc", byref(address), size)
    call("hipMemcpy", address, values, size, TO_DEVICE)
    arguments = (c_void_p * 1)(ctypes.addressof(address))
    call("hipModuleLaunchKernel", kernel, BLOCKS, 1, 1, THREADS, 1, 1, 0, None, arguments, None)
    call("hipDeviceSynchronize")
    call("hipMemcpy", values, address, size, TO_HOST)
    call("hipFree", address)
    return list(values)
