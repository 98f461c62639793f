import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from gpuprov.cli import main

EMBL = Path(__file__).parents[2] / "inventories" / "embl" / "site.yaml"
CLASSES = ["1080ti", "2080ti-skylake", "v100", "2080ti-rome", "3090", "a100"]


@pytest.fixture
def site(tmp_path):
    """A site with one env of pip requirements, by default on EMBL's classes."""

    def write(*pip, compute=None, **keys):
        compute = compute or yaml.safe_load(EMBL.read_text())["compute"]
        envs = {"env": {"file": "env.yaml"}}
        text = {"schema": 1, "name": "test", "root": "/shared", "compute": compute, "envs": envs}
        (tmp_path / "env.yaml").write_text(yaml.dump({"dependencies": [{"pip": list(pip)}]}))
        (tmp_path / "site.yaml").write_text(yaml.dump(text | keys, sort_keys=False))
        return str(tmp_path / "site.yaml")

    return write


def check(*arguments):
    done = CliRunner().invoke(main, ["check", "--json", *arguments], catch_exceptions=False)
    return done.exit_code, {row["class"]: row for row in json.loads(done.stdout)["results"]}


def in_a_process(path):
    code = (
        "import atexit, sys; from gpuprov.cli import main\n"
        "atexit.register(lambda: print('gpuprov.fleet' in sys.modules, file=sys.stderr)); main()"
    )
    command = [sys.executable, "-c", code, "check", path]
    return subprocess.run(command, capture_output=True, text=True)


def test_cu128_fails_on_the_1080_ti_alone_and_the_fix_suits_all_six(site):
    status, results = check(site("torch==2.8.0+cu128"))
    assert (status, list(results)) == (1, CLASSES)
    assert [row for row in results.values() if row["verdict"] != "works"] == [
        {
            "env": "env",
            "class": "1080ti",
            "verdict": "fails",
            "reason": "torch 2.8.0+cu128 has no code for sm_61.",
            "fix": "Use torch==2.8.0+cu126.",
            "examined": "torch, by the env file's pins and the tables",
            "unexamined": [],
        }
    ]
    status, results = check(site(results["1080ti"]["fix"].removeprefix("Use ").rstrip(".")))
    assert (status, [row["verdict"] for row in results.values()]) == (0, ["works"] * 6)


def test_it_says_when_no_build_suits_all(site):
    compute = {
        name: {"nodes": name, "driver": "580.65.06", "gpu": {"model": name}}
        for name in ("P100", "B200")
    }
    fix = check(site("torch==2.8.0+cu128", compute=compute))[1]["P100"]["fix"]
    assert fix.startswith("No known build of torch suits all classes.")
    assert "torch==2.8.0+cu126" in fix


def test_what_an_upgrade_would_break(site):
    path = site("torch==2.8.0+cu126")
    assert check(path, "--driver", "580.65.06")[0] == 0
    done = CliRunner().invoke(main, ["check", path, "--driver", "590.44.01"])
    broken = [line.split()[0] for line in done.stdout.splitlines() if "fails (now works)" in line]
    assert (done.exit_code, broken) == (1, ["1080ti", "v100"])
    assert CliRunner().invoke(main, ["check", path, "--driver", "latest"]).exit_code == 2


def test_degraded_exits_0_unknown_3_and_a_waiver_changes_nothing(site):
    assert check(site("jax[cuda12]==0.6.2", "tensorflow-cpu"))[0] == 0
    assert check(site("torch"))[0] == 3
    assert check(site("torch==2.8.0+cu128", waive={"compatibility": "we know"}))[0] == 1


def test_declared_hardware_needs_no_node(site):
    done = in_a_process(site("torch"))
    assert (done.returncode, done.stderr) == (3, "False\n")


def test_undeclared_hardware_is_read_from_the_node(site):
    done = in_a_process(site("torch==2.8.0+cu128", compute={"here": {"nodes": "@local"}}))
    assert done.stderr == "True\n"
    assert "env on here: " in done.stdout
    assert "GPUs are not known" not in done.stdout
