"""Public GPU projects' own files, unedited. The verdicts are model-labelled."""

import json
import os
import subprocess
import sys

import pytest
import yaml
from click.testing import CliRunner

from gpuprov.cli import main
from tests.conftest import CHECKOUT

MNIST = "nvidia-gpu-ml-library-test"
FAILING = [
    ("nanochat/uv.lock", {"extras": "gpu"}, "P100", "torch 2.9.1+cu128 has no code for sm_60"),
    ("nanochat/pyproject.toml", {"extras": "cpu"}, "A100", "is a CPU build"),
    ("openpi/uv.lock", {}, "B200", "Move torch 2.7.1, which uv.lock pins"),
    ("openpi/pyproject.toml", {}, "B200", "torch 2.7.1 for CUDA 12.6 has no code for sm_100"),
    ("alphafold3/uv.lock", {}, "P100", "nvidia-cudnn-cu12 9.17.1.4 has no code for GPUs below"),
    ("dinov2/requirements.txt", {}, "B200", "torch 2.0.0 for CUDA 11.7 has no code for sm_100"),
    (f"{MNIST}/pixi.lock", {"environment": "gpu"}, "P100", "Move cudnn 9.12.0.46"),
    (f"{MNIST}/pixi.lock", {"environment": "cpu"}, "A100", "is a CPU build"),
]


@pytest.mark.parametrize(("file", "keys", "gpu", "said"), FAILING)
def test_it_validates_and_the_tables_find_its_fault(captures, tmp_path, file, keys, gpu, said):
    hardware = {"cpu": "zen2", "glibc": "2.28", "gpu": {"model": gpu}, "driver": "570.86.15"}
    site = {"schema": 1, "name": "t", "root": "/r", "compute": {"x": {"nodes": "n", **hardware}}}
    site["envs"] = {"e": {"file": str(captures / "projects" / file), **keys}}
    (tmp_path / "site.yaml").write_text(yaml.dump(site))
    assert CliRunner().invoke(main, ["validate", str(tmp_path)]).exit_code == 0
    done = CliRunner().invoke(main, ["check", str(tmp_path)], catch_exceptions=False)
    assert (done.exit_code, said in done.stdout) == (1, True), done.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "gpu", "driver", "verdict"),
    [
        ("nanochat/uv.lock", "A100", "570.86.15", "works"),
        ("alphafold3/uv.lock", "H100", "570.86.15", "works"),
        ("boltz/pyproject.toml", "H100", "580.65.06", "works"),
        ("boltz/pyproject.toml", "V100", "550.54.15", "fails"),
    ],
)
def test_its_packages_are_solved_and_read(captures, file, gpu, driver, verdict):
    command = [sys.executable, "-c", "from gpuprov.cli import main; main()", "check", "--json"]
    command += [captures / "projects" / file, "--gpu", gpu, "--driver", driver]
    env = {"GPUPROV_CACHE": str(CHECKOUT / ".cache" / "gpuprov"), **os.environ}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert [row["verdict"] for row in json.loads(done.stdout)["results"]] == [verdict], done
