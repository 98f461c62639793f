"""`gpuprov drift --from`, at 10,000 nodes beside 1,000.

    python -m benchmarks.drift_snapshot

The snapshots are made up: four classes, with one node in fifty on another kernel. In the worst
case no two nodes read alike, so that each is parsed and judged on its own.
"""

import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

RUNS = 3
SIZES = (1_000, 10_000)
GPUPROV = Path(sys.executable).with_name("gpuprov")


def make(folder: Path, count: int, alike: bool) -> None:
    from tests.report.sample import CARDS, sample
    from tests.workflows.drift.readings import node, snapshot

    site, _ = sample(folder, count)
    answers = {}
    for name, spec in site.compute.items():
        gpus = [{"product_name": CARDS[name]}] * 4
        usual, odd = (node(kernel, driver=spec.driver, gpus=gpus) for kernel in ("5.14", "6.1"))
        for index, each in enumerate(spec.nodes):
            answers[each] = usual if index % 50 else odd
            if not alike:
                system = node("5.14" if index % 50 else "6.1", 512 + index / 1024, gpus=[])
                answers[each] = answers[each] | {"system": system["system"]}
    (folder / "snapshot.json").write_text(snapshot(site, **answers).dumps())


def measure(folder: Path) -> tuple[float, float]:
    """CPU seconds, and peak resident megabytes."""
    reports = ["--html=page.html", "--prometheus=drift.prom"]
    command = [GPUPROV, "drift", "site.yaml", "--from=snapshot.json", *reports]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != 1 or not (folder / "page.html").exists():
        raise SystemExit("drift did not report the planted findings")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def growth(alike: bool) -> tuple[float, float]:
    """Prints the costs, and returns the ratios of time and of memory."""
    with tempfile.TemporaryDirectory() as top:
        folders = [Path(top, str(size)) for size in SIZES]
        for folder, size in zip(folders, SIZES, strict=True):
            folder.mkdir()
            # A child starts with its parent's peak memory, so the parent stays small.
            maker = multiprocessing.Process(target=make, args=(folder, size, alike))
            maker.start()
            maker.join()
        rounds = [[measure(folder) for folder in folders] for _ in range(RUNS)]
    small, large = (
        [statistics.median(values) for values in zip(*runs, strict=True)]
        for runs in zip(*rounds, strict=True)
    )
    print("\nLike nodes" if alike else "No two nodes alike")
    for size, (seconds, megabytes) in zip(SIZES, (small, large), strict=True):
        print(f"{size:8,} nodes{seconds:7.2f} CPU s{megabytes:6.0f} MB")
    return large[0] / small[0], large[1] / small[1]


def main() -> None:
    for alike in (True, False):
        seconds, memory = growth(alike)
        print(f"{'ratio':>14}{seconds:7.1f}{memory:12.1f}")


if __name__ == "__main__":
    main()
