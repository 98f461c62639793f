"""Each site keeps its own rows, whatever other sites the process has loaded."""

import os
import subprocess
import sys

import pytest

from gpuprov.compatibility import check_site
from gpuprov.lab.plan import Plan, make_plan
from gpuprov.lab.settings import read_settings
from gpuprov.probe.state import NodeState
from gpuprov.site import load_site
from tests.probe.machine import Machine

Z9000 = {"product_name": "NVIDIA Z9000", "pci/pci_device_id": "3FFF10DE"}
SITE = """
schema: 1
name: {name}
root: /shared/gpuprov
compute: {{new: {{nodes: gpu1, cpu: zen2, glibc: "2.28", driver: "700", gpu: {{model: Z9000}}}}}}
envs: {{train: {{file: env.yaml}}}}
tables:
  gpus: {{Z9000: {{arch: {arch}, pci: 3fff}}}}
  branches: {{700: "{cuda}"}}
  floors: {{12: "{floor}"}}
"""


@pytest.fixture
def sites(tmp_path):
    (tmp_path / "env.yaml").write_text("dependencies: [{pip: [torch==2.8.0]}]")
    rows = {"first": ("sm_80", "14.0", "525"), "second": ("sm_90", "15.0", "800")}
    for name, (arch, cuda, floor) in rows.items():
        text = SITE.format(name=name, arch=arch, cuda=cuda, floor=floor)
        (tmp_path / f"{name}.yaml").write_text(text)
    return [load_site(tmp_path / f"{name}.yaml") for name in rows]


def test_declared_hardware(sites):
    targets = [site.compute["new"].declared for site in sites]
    assert [(t.gpus, t.cuda) for t in targets] == [(("sm_80",), "14.0"), (("sm_90",), "15.0")]


def test_verdicts(sites):
    verdicts = [check_site(site, {})["train", "new"].verdict for site in sites * 2]
    assert verdicts == ["works", "fails"] * 2


def test_a_node_s_state(sites, tmp_path):
    readings = Machine(tmp_path).nvidia(Z9000).state().readings
    assert [NodeState(readings, s.hardware).target.gpus for s in sites] == [("sm_80",), ("sm_90",)]
    assert NodeState(readings).target.gpus is None


def test_a_lab_s_stored_plan(sites):
    stored = make_plan(sites[0], *read_settings(sites[0].path)).model_dump_json()
    assert Plan.model_validate_json(stored).nodes["gpu1"].gpu.code_arch == "sm_80"


@pytest.mark.parametrize(("inventory", "arch"), [("inventory.py", "sm_140"), ("@local", "None")])
def test_facts_and_operations_see_the_rows_of_their_host_s_site(
    sites, make_site, tmp_path, inventory, arch
):
    machine = Machine(tmp_path).nvidia(Z9000)
    make_site("compute: {here: {nodes: '@local'}}\ntables: {gpus: {Z9000: {arch: sm_140}}}")
    (tmp_path / "inventory.py").write_text(
        "from gpuprov.inventory import groups\nglobals().update(groups('site.yaml'))\n"
    )
    (tmp_path / "deploy.py").write_text(
        "from pyinfra import host\n"
        "from gpuprov.facts.cuda import Cuda\n"
        "from gpuprov.connectors.host_node import HostNode\n"
        "from gpuprov.site import load_site\n"
        "load_site('first.yaml')\n"
        "print(host.get_fact(Cuda)['gpus'][0]['arch'], HostNode(host).hardware().gpus[0].arch)\n"
    )
    result = subprocess.run(
        [sys.executable, "-m", "pyinfra", "-y", inventory, "deploy.py"],
        cwd=tmp_path,
        env=os.environ | {"PATH": f"{machine.bin}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert result.stdout.split() == [arch, arch], result.stderr
