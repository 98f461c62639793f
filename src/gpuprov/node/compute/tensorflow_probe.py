"""Multiply and convolve with TensorFlow on every visible GPU, and check the results.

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
    if not importlib.util.find_spec("tensorflow"):
        raise NothingToTryError("tensorflow is not installed")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # or it takes all the memory
    tf = importlib.import_module("tensorflow")
    if not (tf.test.is_built_with_cuda() or tf.test.is_built_with_rocm()):
        raise NothingToTryError(f"tensorflow {tf.__version__} is a CPU build")
    if not (devices := tf.config.list_physical_devices("GPU")):
        raise no_gpu(f"tensorflow {tf.__version__} finds no GPU. Its log names what it lacks.")
    for index, device in enumerate(devices):
        details: Any = getattr(tf.config.experimental, "get_device_details", lambda _: {})(device)
        gpus.append(details.get("device_name", device.name))
        check(*compute(tf, f"/GPU:{index}"))
    return f"tensorflow {tf.__version__} computed correctly"


def compute(tf: Any, device: str) -> tuple[Any, Any]:
    """Uses the vendor's BLAS, one of TensorFlow's own kernels, and cuDNN or MIOpen."""
    tf.config.set_soft_device_placement(False)  # or it would fall back on the CPU
    with tf.device(device):
        matrix = tf.constant(MATRIX)
        product = tf.matmul(matrix, matrix) + 1
        sums = tf.nn.conv2d(
            tf.reshape(matrix, (1, SIZE, SIZE, 1)), tf.ones((3, 3, 1, 1)), 1, "VALID"
        )
    return product.numpy().tolist(), sums.numpy()[0, :, :, 0].tolist()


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
    line = {"schema": 1, "probe": "tensorflow", "status": status, "detail": detail, "gpus": gpus}
    print(json.dumps(line), flush=True)
    return {"passed": 0, "failed": 1, "unavailable": 3}[status]


if __name__ == "__main__":
    sys.exit(main())
