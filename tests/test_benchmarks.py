"""The benchmarks use gpuprov's internals, and no other test runs them."""

import subprocess
import sys

from tests.conftest import CHECKOUT


def test_the_fleet_benchmark_can_be_imported():
    subprocess.run(
        [sys.executable, "-c", "import benchmarks.fleet.__main__"], cwd=CHECKOUT, check=True
    )


def test_the_benchmark_beside_pixi_can_be_imported():
    subprocess.run(
        [sys.executable, "-c", "import benchmarks.beside_pixi"], cwd=CHECKOUT, check=True
    )
