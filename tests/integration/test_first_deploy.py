"""A root that is made from nothing. These tests run in order, on two nodes with a root each."""

import json

import pytest

from tests.integration.building import deployed, listing, output_in_env, write_site
from tests.integration.warm_root import ROOT, TINY_ENV

pytestmark = pytest.mark.slow

SITE = """
compute: {plain: {nodes: "gpu[1-2]"}}
probe_timeout: 120
envs: {ml: {file: env.yaml}}
"""
FOLDERS = {"conda": f"{ROOT}/conda", "tools": f"{ROOT}/tools/linux-64-*"}


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return make_module_lab(SITE, files={"env.yaml": TINY_ENV})


def locked(lab, name):
    """The tools' micromamba is a bare program, of which conda keeps no record."""
    packages = json.loads((lab.site.locks / f"root/{name}-linux-64.lock").read_text())["conda"]
    return {p["name"]: (p["version"], p["sha256"]) for p in packages if p["name"] != "micromamba"}


def installed(lab, node, name):
    program = (
        "import json, sys; print(json.dumps([json.load(open(path)) for path in sys.argv[1:]]))"
    )
    command = f"{ROOT}/conda/bin/python -Bc %s {FOLDERS[name]}/conda-meta/*.json"
    records = json.loads(lab.host(node).check_output(command, program))
    return {each["name"]: (each["version"], each["sha256"]) for each in records}


def test_a_deploy_of_the_base_alone_locks_the_base_and_no_env(lab):
    write_site(lab, SITE + "conda: {version: '26.1'}")
    (only_base := lab.folder / "base.py").write_text(
        "from gpuprov.deploys import steps\nsteps.base_conda()"
    )
    assert "solving" not in deployed(lab, "--limit=gpu1", deploy=only_base)
    assert [path.name for path in lab.site.locks.iterdir()] == ["root"]
    assert installed(lab, "gpu1", "conda") == locked(lab, "conda")


def test_another_root_gets_the_locked_packages_while_its_env_is_prepared(lab):
    older = locked(lab, "conda")
    write_site(lab, SITE + "conda: {version: '26'}")  # which allows a newer one
    output = deployed(lab, "--limit=gpu2")
    assert output.index("ml_plain: solving") < output.index("installed conda 26.1")
    assert output.count("ml_plain: solving") == 1
    assert installed(lab, "gpu2", "conda") == locked(lab, "conda") == older
    assert installed(lab, "gpu2", "tools") == locked(lab, "tools")
    assert lab.host("gpu2").check_output(f"{FOLDERS['tools']}/bin/micromamba --version")
    assert "up to date" in lab.gpuprov("lock", lab.inventory, "--check").stdout


def test_a_terminal_is_found_by_its_alias_and_the_hashes_hold(lab):
    node, alias = lab.host("gpu2"), "share/terminfo/76/vt100-am"
    for prefix in (f"{ROOT}/envs/ml_plain", *FOLDERS.values()):
        node.check_output(f"cd {prefix} && cmp {alias} share/terminfo/76/vt100")
    assert output_in_env(node, "tput -T vt100-am cols") == "80"
    record = json.loads(node.check_output(f"cat {ROOT}/envs/ml_plain/conda-meta/ncurses-*.json"))
    assert record["files"][0].startswith("share/terminfo/"), "the aliases' targets are not first"
    drift = lab.gpuprov("drift", lab.inventory, "--deep", "--limit=gpu2")
    assert drift.returncode == 0, drift.stdout


def test_a_new_lock_rebuilds_no_base_until_its_marker_is_removed(lab):
    node = lab.host("gpu2")
    before = listing(node, *FOLDERS.values())
    assert "~ conda 26.1" in lab.gpuprov("lock", lab.inventory, "--update", "conda").stdout
    assert "] Success" not in deployed(lab, "--limit=gpu2")
    assert listing(node, *FOLDERS.values()) == before
    node.check_output(f"rm {ROOT}/conda/.gpuprov")
    deployed(lab, "--limit=gpu2")
    assert installed(lab, "gpu2", "conda") == locked(lab, "conda")


def test_a_lock_that_cannot_be_written_stops_no_repair(lab):
    folder = lab.site.locks / "root"
    folder.rename(folder.with_name("away"))
    folder.write_text("no folder")
    lab.host("gpu2").check_output(f"rm {FOLDERS['tools']}/bin/micromamba")
    assert "root/tools-linux-64 is not locked" in deployed(lab, "--limit=gpu2")
    assert lab.host("gpu2").check_output(f"{FOLDERS['tools']}/bin/micromamba --version")
