"""Public GPU projects' own files, unedited, from their releases. Verdicts are model-labelled."""

import json
import os
import subprocess
import sys

import pytest
import yaml
from click.testing import CliRunner

from gpuprov.cli import main
from tests.conftest import CHECKOUT
from tests.toolchains import sdist

RELEASES = {
    "boltz": ("2.2.1", "355a033ce2b49543a927470d585136794521d8639b2eeb5a1818d74dc3e513c3"),
    "careamics": ("0.3.5", "a4e514c3ce3014bcd2336023386f62ccf69aa3f1021b624a411b4714bb18aa02"),
    "kokoro": ("0.9.4", "fbf633262797f8cf46fdac3315cf9cade67dc8b762c0feccf334892772fb9ac4"),
    "moshi": ("0.2.9", "058cdf3e3ccc3e6c475ab0bec0e7fad08312f01c24cc6f7e7742659de654f086"),
    "ott-jax": ("0.6.0", "86fda8aea68a6c29c989b1be2fc8bc7e5344e6353d3e486a3edbc36364b07483"),
    "ptychi": ("2.2.0", "6fd6dab15a132d76fd4dfbabde47ca77d10bbb8aa49a7bbb32e330026db82f6b"),
}
FAILING = [
    ("careamics/uv.lock", {}, "P100", "torch 2.9.1 for CUDA 12.8 has no code for sm_60"),
    ("kokoro/uv.lock", {}, "B200", "Move torch 2.6.0, which uv.lock pins"),
    ("moshi/requirements.txt", {}, "B200", "torch 2.2.0 for CUDA 12.1 has no code for sm_100"),
    ("ott-jax/pyproject.toml", {}, "A100", "jax is a CPU build"),
    ("ptychi/uv.lock", {"extras": "cpu"}, "A100", "torch 2.12.1+cpu is a CPU build"),
    ("ptychi/uv.lock", {"extras": "cuda126"}, "B200", "torch 2.12.1+cu126 has no code for sm_100"),
]


def released(file):
    project, _, name = file.partition("/")
    return sdist(project, *RELEASES[project]) / name


@pytest.mark.parametrize(("file", "keys", "gpu", "said"), FAILING)
def test_it_validates_and_the_tables_find_its_fault(tmp_path, file, keys, gpu, said):
    hardware = {"cpu": "zen2", "glibc": "2.28", "gpu": {"model": gpu}, "driver": "570.86.15"}
    site = {"schema": 1, "name": "t", "root": "/r", "compute": {"x": {"nodes": "n", **hardware}}}
    site["envs"] = {"e": {"file": str(released(file)), **keys}}
    (tmp_path / "site.yaml").write_text(yaml.dump(site))
    assert CliRunner().invoke(main, ["validate", str(tmp_path)]).exit_code == 0
    done = CliRunner().invoke(main, ["check", str(tmp_path)], catch_exceptions=False)
    assert (done.exit_code, said in done.stdout) == (1, True), done.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "gpu", "driver", "verdict"),
    [
        ("careamics/uv.lock", "A100", "570.86.15", "works"),
        ("boltz/pyproject.toml", "H100", "580.65.06", "works"),
        ("boltz/pyproject.toml", "V100", "550.54.15", "fails"),
    ],
)
def test_its_packages_are_solved_and_read(file, gpu, driver, verdict):
    command = [sys.executable, "-c", "from gpuprov.cli import main; main()", "check", "--json"]
    command += [released(file), "--gpu", gpu, "--driver", driver]
    env = {"GPUPROV_CACHE": str(CHECKOUT / ".cache" / "gpuprov"), **os.environ}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert [row["verdict"] for row in json.loads(done.stdout)["results"]] == [verdict], done
