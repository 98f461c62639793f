"""Multiply and convolve with JAX on every visible GPU, and check the results.

Runs alone under Python 3.8 or later. Exits 0 passed, 1 failed, 3 nothing to try.
"""

from __future__ import annotations

import ctypes
import importlib.util
import json
import os
import sys
from typing import Any

SIZE = 32
# Small whole numbers, which reduced precision such as TF32 still holds exactly.
MATRIX = [[float((3 * row + 5 * column) % 7) for column in range(SIZE)] for row in range(SIZE)]
STUB_DRIVER, NO_DEVICE = 34, 100


class NothingToTryError(Exception):
    pass


def probe(gpus: list[str]) -> str:
    if not importlib.util.find_spec("jax"):
        raise NothingToTryError("jax is not installed")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or it takes most memory
    jax = importlib.import_module("jax")
    try:
        devices = jax.local_devices(backend="gpu")
    except RuntimeError as error:
        if not any(map(importlib.util.find_spec, ("jax_plugins", "jaxlib.cuda", "jaxlib.rocm"))):
            raise NothingToTryError(f"jax {jax.__version__} is a CPU build") from None
        raise no_gpu(f"jax {jax.__version__} finds no GPU: {error}") from None
    for device in devices:
        gpus.append(device.device_kind)
        check(*compute(jax, device))
    return f"jax {jax.__version__} computed correctly"


def compute(jax: Any, device: Any) -> tuple[Any, Any]:
    """Uses XLA's compiler, the vendor's BLAS, and cuDNN or MIOpen."""
    numpy = importlib.import_module("numpy")
    matrix = jax.device_put(numpy.array(MATRIX, "float32"), device)
    window = jax.device_put(numpy.ones((1, 1, 3, 3), "float32"), device)
    sums = jax.lax.conv(matrix[None, None], window, (1, 1), "VALID")
    return (matrix @ matrix + 1).tolist(), sums[0, 0].tolist()


def check(product: list[list[float]], sums: list[list[float]]) -> None:
    """`product` is MATRIX times itself, plus 1; `sums` are those of its 3 by 3 windows."""
    for row in range(SIZE):
        for column in range(SIZE):
            wanted = sum(MATRIX[row][k] * MATRIX[k][column] for k in range(SIZE)) + 1
            expect("matrix product", product[row][column], wanted)
            if max(row, column) < SIZE - 2:
                wanted = sum(sum(line[column : column + 3]) for line in MATRIX[row : row + 3])
                expect("convolution", sums[row][column], wanted)


def expect(what: str, actual: float, wanted: float) -> None:
    if not abs(actual - wanted) < 0.1:  # written so that NaN fails
        raise ArithmeticError(f"the {what} gave {actual} in place of {wanted}")


def no_gpu(detail: str) -> Exception:
    """Finding none is a failure where the system has one on offer."""
    try:
        offered = ctypes.CDLL("libcuda.so.1").cuInit(0) not in (STUB_DRIVER, NO_DEVICE)
    except OSError:
        offered = os.path.exists("/dev/kfd")
    return RuntimeError(detail) if offered else NothingToTryError(detail)


def main() -> int:
    gpus: list[str] = []
    try:
        status, detail = "passed", probe(gpus)
    except NothingToTryError as error:
        status, detail = "unavailable", str(error)
    except Exception as error:
        where = f"GPU {len(gpus) - 1} ({gpus[-1]}): " if gpus else ""
        status, detail = "failed", f"{where}{type(error).__name__}: {error}"
    line = {"schema": 1, "probe": "jax", "status": status, "detail": detail, "gpus": gpus}
    print(json.dumps(line), flush=True)
    return {"passed": 0, "failed": 1, "unavailable": 3}[status]


if __name__ == "__main__":
    sys.exit(main())
