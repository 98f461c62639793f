"""Multiply and convolve with PyTorch on every visible GPU, and check the results.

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
    if not importlib.util.find_spec("torch"):
        raise NothingToTryError("torch is not installed")
    torch = importlib.import_module("torch")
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
        check(*compute(torch, f"cuda:{index}"))
    return f"torch {torch.__version__} computed correctly"


def compute(torch: Any, device: str) -> tuple[Any, Any]:
    """Uses the vendor's BLAS, one of PyTorch's own kernels, and cuDNN or MIOpen."""
    matrix = torch.tensor(MATRIX, device=device)
    sums = torch.nn.functional.conv2d(matrix[None, None], torch.ones(1, 1, 3, 3, device=device))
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
    line = {"schema": 1, "probe": "torch", "status": status, "detail": detail, "gpus": gpus}
    print(json.dumps(line), flush=True)
    return {"passed": 0, "failed": 1, "unavailable": 3}[status]


if __name__ == "__main__":
    sys.exit(main())
