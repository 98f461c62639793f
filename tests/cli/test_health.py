"""A made-up machine, with stand-ins for nvidia-smi and scontrol."""

import json
import os

import pytest
from click.testing import CliRunner

from gpuprov.cli import main
from tests.probe.machine import Machine

SITE = """
scheduler: {partition: gpu}
compute: {a100: {nodes: gpu1, gpu: {model: A100, count: 1}, driver: 535.104.05}}
"""
BAD_MEMORY = {"ecc_errors/volatile/dram_uncorrectable": "2"}


@pytest.fixture
def health(tmp_path, make_site):
    machine, site, log = Machine(tmp_path), make_site(SITE), tmp_path / "updates"

    def run(*options, gpu=None, driver="535.104.05", state="IDLE"):
        """The result, and what Slurm was told."""
        machine.nvidia(gpu or {}, driver=driver)
        show = f"echo NodeName=gpu1 State={state} Gres=gpu:1"
        machine.script("scontrol", f'if [ "$1" = show ]; then {show}; else echo "$*" >{log}; fi')
        env = {"PATH": f"{machine.bin}:{os.environ['PATH']}", "SLURMD_NODENAME": "gpu1"}
        result = CliRunner(catch_exceptions=False).invoke(
            main, ["health", str(site.path), *options], env=env
        )
        return result, log.read_text() if log.exists() else ""

    return run


def test_a_fault_drains_only_when_asked(health):
    result, told = health("--json", gpu=BAD_MEMORY)
    [finding] = json.loads(result.stdout)["findings"]
    assert (result.exit_code, finding["check"], told) == (1, "nvidia.ecc", "")
    result, told = health("--drain", gpu=BAD_MEMORY)
    assert told.startswith("update NodeName=gpu1 State=DRAIN Reason=gpuprov: nvidia.ecc: ")


def test_an_admins_own_reason_for_a_drain_stands(health):
    assert health("--drain", gpu=BAD_MEMORY, state="IDLE+DRAIN")[1] == ""


def test_an_upgraded_driver_is_reported_and_drains_nothing(health):
    result, told = health("--drain", driver="550.54.15")
    assert (result.exit_code, told) == (1, "")


def test_nhc_is_told_of_faults_alone(health):
    result, _ = health("--nhc")
    assert (result.exit_code, result.stdout) == (0, "")
    result, _ = health("--nhc", gpu=BAD_MEMORY)
    assert (result.exit_code, len(result.stdout.splitlines())) == (1, 1)
