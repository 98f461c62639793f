import json
import os
import subprocess
import sys

import pytest

from tests.probe.machine import Machine


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.fixture
def facts(machine, make_site):
    site = make_site("compute: {here: {nodes: '@local'}}")

    def run(*arguments):
        return subprocess.run(
            [
                sys.executable,
                "-c",
                "from gpuprov.cli import main; main()",
                "facts",
                site.path,
                *arguments,
            ],
            env=os.environ | {"PATH": f"{machine.bin}:{os.environ['PATH']}"},
            capture_output=True,
            text=True,
        )

    return run


def test_json_for_this_machine(machine, facts):
    machine.nvidia({}, {})
    result = facts("--json")
    document = json.loads(result.stdout)
    node = document["nodes"]["@local"]
    assert (result.returncode, document["schema"], node["status"]) == (0, 1, "ok")
    assert [(gpu["arch"], gpu["memory_mib"]) for gpu in node["gpus"]] == [("sm_80", 40960)] * 2
    assert (node["nvidia"]["driver"], node["nvidia"]["cuda"]) == ("535.104.05", "12.2")


def test_a_broken_driver_exits_1_with_the_reason(machine, facts):
    machine.tool("nvidia-smi", "Failed to initialize NVML: Driver/library version mismatch", 18)
    result = facts()
    assert result.returncode == 1
    assert "@local  driver/library version mismatch" in result.stdout


def test_a_limit_that_matches_nothing_exits_2(facts):
    result = facts("--limit", "hree")
    assert (result.returncode, result.stdout) == (2, "")
    assert 'Did you mean "here"?' in result.stderr
