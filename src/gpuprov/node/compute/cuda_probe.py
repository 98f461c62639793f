"""Run a kernel through the CUDA driver alone on every visible GPU, and check the result."""

from __future__ import annotations

import ctypes
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p

from .harness import (
    BLOCKS,
    COUNT,
    NO_CUDA_GPU,
    THREADS,
    DriverError,
    NothingToTryError,
    check_tripled,
)

# values[i] = values[i] * 3 + i, in PTX old enough for any driver to compile for any GPU.
PTX = b"""
.version 4.0
.target sm_30
.address_size 64

.visible .entry triple(.param .u64 values)
{
    .reg .u32 %block, %width, %thread, %index, %value;
    .reg .u64 %address;

    mov.u32 %block, %ctaid.x;
    mov.u32 %width, %ntid.x;
    mov.u32 %thread, %tid.x;
    mad.lo.u32 %index, %block, %width, %thread;
    ld.param.u64 %address, [values];
    cvta.to.global.u64 %address, %address;
    mad.wide.u32 %address, %index, 4, %address;
    ld.global.u32 %value, [%address];
    mad.lo.u32 %value, %value, 3, %index;
    st.global.u32 [%address], %value;
    ret;
}
"""


class Driver:
    def __init__(self) -> None:
        try:
            self.library = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise NothingToTryError(f"there is no CUDA driver: {error}") from None

    def __call__(self, function: str, *arguments: object) -> None:
        status = getattr(self.library, function)(*arguments)
        if function == "cuInit" and status in NO_CUDA_GPU:
            raise NothingToTryError("the CUDA driver finds no GPU")
        if status:
            name = c_char_p()
            self.library.cuGetErrorName(status, byref(name))
            raise DriverError(function, (name.value or b"error").decode(), status)


def probe(gpus: list[str]) -> str:
    call, count = Driver(), c_int()
    call("cuInit", 0)
    call("cuDeviceGetCount", byref(count))
    if not count.value:
        raise NothingToTryError("the CUDA driver finds no GPU")
    for index in range(count.value):
        device, name = c_int(), ctypes.create_string_buffer(256)
        call("cuDeviceGet", byref(device), index)
        call("cuDeviceGetName", name, len(name), device)
        gpus.append(name.value.decode(errors="replace"))
        check_tripled(compute(call, device))
    return "a kernel computed correctly through the CUDA driver"


def compute(call: Driver, device: c_int) -> list[int]:
    context, module, kernel, address = c_void_p(), c_void_p(), c_void_p(), c_uint64()
    values = (c_uint32 * COUNT)(*range(COUNT, 0, -1))
    size = c_size_t(ctypes.sizeof(values))
    call("cuDevicePrimaryCtxRetain", byref(context), device)
    call("cuCtxSetCurrent", context)
    call("cuModuleLoadData", byref(module), PTX)
    call("cuModuleGetFunction", byref(kernel), module, b"triple")
    call("cuMemAlloc_v2", byref(address), size)
    call("cuMemcpyHtoD_v2", address, values, size)
    arguments = (c_void_p * 1)(ctypes.addressof(address))
    call("cuLaunchKernel", kernel, BLOCKS, 1, 1, THREADS, 1, 1, 0, None, arguments, None)
    call("cuCtxSynchronize")
    call("cuMemcpyDtoH_v2", values, address, size)
    call("cuDevicePrimaryCtxRelease", device)
    return list(values)
