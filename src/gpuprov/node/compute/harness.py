"""What the probes share. `program` puts this file in front of each, so that it runs alone."""

from __future__ import annotations

import ctypes
import importlib.util
import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

SIZE = 32
# Small whole numbers, which reduced precision such as TF32 still holds exactly.
MATRIX = [[float((3 * row + 5 * column) % 7) for column in range(SIZE)] for row in range(SIZE)]
BLOCKS, THREADS = 256, 256
COUNT = BLOCKS * THREADS
NO_CUDA_GPU = (34, 100)  # what cuInit gives for a stub of the driver, and for no device
EXIT_STATUS = {"passed": 0, "failed": 1, "unavailable": 3, "skipped": 3}


class NothingToTryError(Exception):
    """There is no GPU or no library, or the package is a CPU build."""


class SkipError(Exception):
    """The package may be sound, but this call cannot be made here."""


class DriverError(RuntimeError):
    def __init__(self, function: str, name: str, status: int) -> None:
        super().__init__(function, name, status)
        self.status = status

    def __str__(self) -> str:
        return "{} gave {} ({})".format(*self.args)


def report(name: str, probe: Callable[[list[str]], str]) -> int:
    """`probe` adds each GPU to the list as it turns to it. Returns the exit status."""
    gpus: list[str] = []
    try:
        status, detail = "passed", probe(gpus)
    except NothingToTryError as error:
        status, detail = "unavailable", str(error)
    except SkipError as error:
        status, detail = "skipped", str(error)
    except Exception as error:
        where = f"GPU {len(gpus) - 1} ({gpus[-1]}): " if gpus else ""
        status, detail = "failed", f"{where}{type(error).__name__}: {error}"
    line = {"schema": 1, "probe": name, "status": status, "detail": detail, "gpus": gpus}
    print(json.dumps(line), flush=True)
    return EXIT_STATUS[status]


def require(module: str) -> Any:
    if not importlib.util.find_spec(module):
        raise NothingToTryError(f"{module} is not installed")
    return importlib.import_module(module)


def no_gpu(detail: str) -> Exception:
    """Finding none is a failure where the system has one on offer."""
    try:
        offered = ctypes.CDLL("libcuda.so.1").cuInit(0) not in NO_CUDA_GPU
    except OSError:
        offered = os.path.exists("/dev/kfd")
    return RuntimeError(detail) if offered else NothingToTryError(detail)


def torch_devices(torch: Any, gpus: list[str]) -> Iterator[str]:
    """Makes each the current one in turn, as Triton and NCCL use no other."""
    if not (torch.version.cuda or getattr(torch.version, "hip", None)):
        raise NothingToTryError(f"torch {torch.__version__} is a CPU build")
    try:
        torch.cuda.init()  # Unlike is_available, this says why.
    except (RuntimeError, AssertionError) as error:
        raise no_gpu(f"torch {torch.__version__} finds no GPU: {error}") from None
    if not torch.cuda.device_count():
        raise no_gpu(f"torch {torch.__version__} finds no GPU")
    for index in range(torch.cuda.device_count()):
        gpus.append(torch.cuda.get_device_name(index))
        torch.cuda.set_device(index)
        yield f"cuda:{index}"


def device_numbers(gpus: list[str]) -> Iterator[int]:
    """For packages that cannot list GPUs. With no CUDA driver to ask, the first alone."""
    count = ctypes.c_int()
    with suppress(OSError):
        driver = ctypes.CDLL("libcuda.so.1")
        driver.cuInit(0)
        driver.cuDeviceGetCount(ctypes.byref(count))
    for index in range(count.value or 1):
        gpus.append(f"device {index}")
        yield index


def check_matrices(product: list[list[float]], sums: list[list[float]]) -> None:
    """`product` is MATRIX times itself, plus 1; `sums` are those of its 3 by 3 windows."""
    for row in range(SIZE):
        for column in range(SIZE):
            wanted = sum(MATRIX[row][k] * MATRIX[k][column] for k in range(SIZE)) + 1
            expect("matrix product", product[row][column], wanted)
            if max(row, column) < SIZE - 2:
                wanted = sum(sum(line[column : column + 3]) for line in MATRIX[row : row + 3])
                expect("convolution", sums[row][column], wanted)


def check_tripled(values: list[int]) -> None:
    """The drivers' kernels triple each of COUNT, COUNT - 1, ..., 1, and add its index."""
    for index, actual in enumerate(values):
        if actual != (wanted := (COUNT - index) * 3 + index):
            raise ArithmeticError(f"element {index} is {actual} in place of {wanted}")


def expect(what: str, actual: float, wanted: float, tolerance: float = 0.1) -> None:
    if not abs(actual - wanted) < tolerance:  # written so that NaN fails
        raise ArithmeticError(f"the {what} gave {actual} in place of {wanted}")


def expect_all(what: str, actual: list[float], wanted: list[float], tolerance: float = 0.1) -> None:
    if len(actual) != len(wanted):
        raise ArithmeticError(f"the {what} gave {len(actual)} values in place of {len(wanted)}")
    for index, value in enumerate(actual):
        expect(what, value, wanted[index], tolerance)
