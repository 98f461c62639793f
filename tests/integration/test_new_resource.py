"""The architecture page's walk-through, on a copy of the source."""

import json
import re
import shutil

from tests.conftest import CHECKOUT
from tests.integration.building import deployed
from tests.integration.warm_root import ROOT

RESOURCE, REGISTRATION = re.findall(
    r"```(?:python|diff)\n(.*?)```", (CHECKOUT / "docs/architecture.md").read_text(), re.DOTALL
)


def with_the_resource(source):
    shutil.copytree(CHECKOUT / "src", source)
    resources = source / "gpuprov/resources"
    (resources / "scratch").mkdir()
    (resources / "scratch/__init__.py").write_text(RESOURCE)
    added, old, new = (line[1:] for line in REGISTRATION.splitlines())
    registry = (resources / "registry.py").read_text()
    assert old in registry
    (resources / "registry.py").write_text(f"{added}\n{registry.replace(old, new)}")
    return {"PYTHONPATH": str(source)}


def test_one_folder_and_one_registration_give_deploy_dry_and_drift(make_lab, tmp_path):
    site = "login: {nodes: head}\nshared_root: true\ncompute: {a: {nodes: 'n[1-2]'}}"
    lab, env = make_lab(site, warm=True), with_the_resource(tmp_path / "src")

    def findings():
        report = json.loads(lab.gpuprov("drift", lab.inventory, "--json", env=env).stdout)
        return [(f["check"], f["nodes"], f["mendable"]) for f in report["findings"]]

    plan = deployed(lab, "--dry", env=env)
    assert sorted(re.findall(r"\[(\w+)\] +would make /tmp/scratch", plan)) == ["n1", "n2"]
    assert not lab.host("n1").file("/tmp/scratch").exists

    deployed(lab, env=env)
    assert lab.host("n1").file("/tmp/scratch").mode == 0o1777
    assert lab.host("n1").file(f"{ROOT}/bin/activate_gpu_env").exists
    assert findings() == []
    assert "] Success" not in deployed(lab, env=env)

    lab.host("n2").check_output("chmod 700 /tmp/scratch")
    assert findings() == [("scratch", ["n2"], True)]
    deployed(lab, env=env)
    assert lab.host("n2").file("/tmp/scratch").mode == 0o1777
    assert findings() == []
