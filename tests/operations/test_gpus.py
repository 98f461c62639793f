import os
import subprocess
import sys

import pytest

from tests.probe.machine import Machine


@pytest.fixture
def deploy(tmp_path):
    """Run `gpus.verified` on this machine, behind a stand-in for two A100s."""
    machine = Machine(tmp_path).nvidia({}, {})

    def run(arguments, flag="-y"):
        file = tmp_path / "deploy.py"
        file.write_text(f"from gpuprov.operations import gpus\ngpus.verified({arguments})\n")
        return subprocess.run(
            [sys.executable, "-m", "pyinfra", flag, "@local", file],
            env=os.environ | {"PATH": f"{machine.bin}:{os.environ['PATH']}"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    return run


def test_gpus_as_described_change_nothing(deploy):
    result = deploy("model='A100', count=2, driver=535")
    assert result.returncode == 0, result.stdout
    assert "No changes" in result.stdout


def test_a_dry_run_gives_the_reason(deploy):
    assert "would fail: GPU count 2, but the deploy wants 4" in deploy("count=4", "--dry").stdout


def test_a_bad_argument_fails_the_host_without_a_traceback(deploy):
    result = deploy("arch='ampere'")
    assert result.returncode == 1
    assert "sm_75" in result.stdout
    assert "Traceback" not in result.stdout
