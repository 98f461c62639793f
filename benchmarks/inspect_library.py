"""`gpuprov inspect` beside `cuobjdump`, on PyTorch's CUDA library.

    python -m benchmarks.inspect_library [LIBRARY]

Each runs as a whole command, in turn, with the file in the page cache.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

RUNS = 5
GPUPROV = Path(sys.executable).with_name("gpuprov")

# A child starts with its parent's peak memory, so the parent stays small and fetches elsewhere.
FETCH = (
    "from tests.toolchains import cuda_tool, wheel; import sys; "
    "print(cuda_tool('cuobjdump')); sys.argv[1:] or print(wheel('torch==2.14.1'))"
)


def measure(command: list[str]) -> tuple[float, float]:
    """Seconds, and peak resident megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def compare(library: str, cuobjdump: str) -> None:
    commands = {
        "gpuprov inspect": [str(GPUPROV), "inspect", "--json", library],
        "cuobjdump -lelf -lptx": [cuobjdump, "-lelf", "-lptx", library],
    }
    rounds = [[measure(command) for command in commands.values()] for _ in range(RUNS)]
    print(f"{Path(library).name}, {os.path.getsize(library) / 1e6:.0f} MB, median of {RUNS}")
    medians = []
    for name, runs in zip(commands, zip(*rounds, strict=True), strict=True):
        medians.append(statistics.median(seconds for seconds, _ in runs))
        print(f"{name:24}{medians[-1]:6.2f} s{max(peak for _, peak in runs):7.0f} MB")
    print(f"gpuprov is {medians[1] / medians[0]:.1f} times as fast")


def main() -> None:
    fetched = subprocess.check_output([sys.executable, "-c", FETCH, *sys.argv[1:]], text=True)
    cuobjdump, *wheel = fetched.splitlines()
    if not wheel:
        compare(sys.argv[1], cuobjdump)
        return
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(wheel[0]) as archive:
        compare(archive.extract("torch/lib/libtorch_cuda.so", folder), cuobjdump)


if __name__ == "__main__":
    main()
