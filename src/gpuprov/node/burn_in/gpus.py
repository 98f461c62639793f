"""One GPU, through the CUDA driver or through HIP, whose calls differ mostly in name."""

from __future__ import annotations

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Callable
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

from gpuprov.node.compute.cuda_probe import Driver
from gpuprov.node.compute.harness import DriverError, NothingToTryError
from gpuprov.node.compute.hip_probe import Hip, compiled

from .kernels import FP32, HIP, PATTERN, TENSOR, THREADS, Kernel
from .protocol import GpuResult

_NOT_FOUND = 500
_CALLS = {
    "name": ("cuDeviceGetName", "hipDeviceGetName"),
    "bus": ("cuDeviceGetPCIBusId", "hipDeviceGetPCIBusId"),
    "uuid": ("cuDeviceGetUuid", "hipDeviceGetUuid"),
    "attribute": ("cuDeviceGetAttribute", "hipDeviceGetAttribute"),
    "load": ("cuModuleLoadData", "hipModuleLoadData"),
    "function": ("cuModuleGetFunction", "hipModuleGetFunction"),
    "launch": ("cuLaunchKernel", "hipModuleLaunchKernel"),
    "memory": ("cuMemGetInfo_v2", "hipMemGetInfo"),
    "allocate": ("cuMemAlloc_v2", "hipMalloc"),
    "pin": ("cuMemAllocHost_v2", "hipMemAllocHost"),
    "fill": ("cuMemsetD32_v2", "hipMemsetD32"),
    "copy": ("cuMemcpyDtoD_v2", "hipMemcpyDtoD"),
    "to-gpu": ("cuMemcpyHtoD_v2", "hipMemcpyHtoD"),
    "to-host": ("cuMemcpyDtoH_v2", "hipMemcpyDtoH"),
    "to-peer": ("cuMemcpyPeer", "hipMemcpyPeer"),
    "reaches": ("cuDeviceCanAccessPeer", "hipDeviceCanAccessPeer"),
    "open-peer": ("cuCtxEnablePeerAccess", "hipDeviceEnablePeerAccess"),
    "event": ("cuEventCreate", "hipEventCreateWithFlags"),
    "record": ("cuEventRecord", "hipEventRecord"),
    "await": ("cuEventSynchronize", "hipEventSynchronize"),
    "elapsed": ("cuEventElapsedTime", "hipEventElapsedTime"),
}


class Gpu(ABC):
    """Nothing is freed: each stage of a burn-in has its own process."""

    column: int
    multiprocessor_count: int
    is_integrated: int
    """These two are the numbers of attributes."""
    driver: Callable[..., None]
    device: int
    handle: object
    """What names it to a peer."""

    @abstractmethod
    def __init__(self, number: int) -> None: ...

    @classmethod
    @abstractmethod
    def count(cls) -> int: ...

    @abstractmethod
    def select(self) -> None:
        """Later calls go to this GPU."""

    @abstractmethod
    def kernels(self) -> dict[str, Kernel]:
        """pattern, fp32, and tensor where it has tensor cores."""

    @abstractmethod
    def image(self, source: str) -> bytes: ...

    def call(self, name: str, *arguments: object) -> None:
        self.driver(_CALLS[name][self.column], *arguments)

    def get(self, name: str, kind: Callable[[], Any], *arguments: object) -> Any:
        result = kind()
        self.call(name, byref(result), *arguments)
        return result

    def describe(self, number: int) -> GpuResult:
        def text(name: str) -> str:
            characters = self.get(name, ctypes.c_char * 256, 256, self.device)
            return str(characters.value.decode(errors="replace"))

        uuid = self.get("uuid", ctypes.c_char * 16, self.device).raw.hex()
        return GpuResult(number, text("bus").lower(), text("name"), uuid)

    def attribute(self, key: int) -> int:
        return int(self.get("attribute", c_int, key, self.device).value)

    def function(self, kernel: Kernel) -> c_void_p:
        module = self.get("load", c_void_p, self.image(kernel.source))
        return c_void_p(self.get("function", c_void_p, module, kernel.entry.encode()).value)

    def launch(self, function: c_void_p, blocks: int, *values: Any) -> None:
        pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
        self.call("launch", function, blocks, 1, 1, THREADS, 1, 1, 0, None, pointers, None)

    def allocate(self, size: int) -> c_uint64:
        return c_uint64(self.get("allocate", c_uint64, c_size_t(size)).value)

    def free_bytes(self) -> int:
        return int(self.get("memory", c_size_t, byref(c_size_t())).value)


class CudaGpu(Gpu):
    column, multiprocessor_count, is_integrated = 0, 16, 18

    def __init__(self, number: int) -> None:
        self.driver, device, self.handle = Driver(), c_int(), c_void_p()
        self.driver("cuInit", 0)
        self.driver("cuDeviceGet", byref(device), number)
        self.device = device.value

    @classmethod
    def count(cls) -> int:
        call, count = Driver(), c_int()
        call("cuInit", 0)
        call("cuDeviceGetCount", byref(count))
        return count.value

    def select(self) -> None:
        if not self.handle:
            self.handle = context = c_void_p()
            self.driver("cuDevicePrimaryCtxRetain", byref(context), self.device)
        self.driver("cuCtxSetCurrent", self.handle)

    def kernels(self) -> dict[str, Kernel]:
        capability = 10 * self.attribute(75) + self.attribute(76)
        if capability < 50:
            raise NothingToTryError(f"the kernels need sm_50, and it is sm_{capability}")
        kernels = {"pattern": Kernel(PATTERN, "pattern"), "fp32": FP32}
        if suitable := [lowest for lowest in TENSOR if lowest <= capability]:
            kernels["tensor"] = TENSOR[max(suitable)]
        return kernels

    def image(self, source: str) -> bytes:
        return source.encode()


class HipGpu(Gpu):
    column, multiprocessor_count, is_integrated = 1, 63, 16

    def __init__(self, number: int) -> None:
        self.driver = self._hip = Hip()
        self.device = self.handle = number
        self._code = b""

    @classmethod
    def count(cls) -> int:
        count = c_int()
        Hip()("hipGetDeviceCount", byref(count))
        return count.value

    def select(self) -> None:
        self.driver("hipSetDevice", self.device)

    def kernels(self) -> dict[str, Kernel]:
        kernels = {name: Kernel(HIP, name) for name in ("pattern", "fp32")}
        try:
            self.function(tensor := Kernel(HIP, "tensor", depth=16))
        except DriverError as error:
            if error.status != _NOT_FOUND:
                raise
            return kernels
        return {**kernels, "tensor": tensor}

    def image(self, source: str) -> bytes:
        self._code = self._code or compiled(self._hip, source.encode())
        return self._code


GPUS: dict[str, type[Gpu]] = {"nvidia": CudaGpu, "amd": HipGpu}
