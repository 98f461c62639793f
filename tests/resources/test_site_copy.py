"""The copy of the site that lies in ROOT/tool."""

from pathlib import Path

import pytest

from gpuprov.envs.spec import read_env_file
from gpuprov.resources import registry
from gpuprov.resources.commands.site_copy import site_copy
from gpuprov.resources.root.files import RootFiles
from gpuprov.site import load_site
from gpuprov.topology import Topology

SITES = sorted((Path(__file__).parents[2] / "inventories").glob("*/site.yaml"))


def root_files(site):
    wanted = registry.wanted(Topology(site), site.nodes[0])
    return {p: f for each in wanted if isinstance(each, RootFiles) for p, f in each.files.items()}


def write(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize("path", SITES, ids=lambda path: path.parent.name)
def test_the_copy_describes_the_same_root(path, tmp_path):
    site = load_site(path)
    copy = load_site(write(tmp_path, site_copy(site)) / "site.yaml")
    assert copy.compute == site.compute
    assert root_files(copy) == root_files(site)


def test_includes_come_along_and_secrets_do_not(tmp_path):
    files = {
        "site/site.yaml": """
            schema: 1
            name: test
            root: /shared/gpuprov
            tool: true
            network: {pip_index: "https://me:hunter2@mirror.example/simple"}
            compute: {a: {nodes: gpu1}}
            envs: {main: {file: ../common/env.yaml}}
        """,
        "site/notes.txt": "hunter2",
        "common/env.yaml": "dependencies:\n  - pip:\n      - -r pip/more.txt\n",
        "common/pip/more.txt": "x @ git+https://hunter2@git.example/x.git\n-c ../pins.txt\n",
        "common/pins.txt": "y<2\n",
    }
    site = load_site(write(tmp_path, files) / "site" / "site.yaml")
    assert not [name for name, file in root_files(site).items() if "hunter2" in file.text]
    copy = load_site(write(tmp_path / "copy", site_copy(site)) / "site.yaml")
    assert copy.network.pip_index == "https://mirror.example/simple"
    spec = read_env_file(copy.envs["main"].file)
    assert (spec.pip, spec.pip_constraints) == (("x @ git+https://git.example/x.git",), ("y<2",))


def test_how_one_admin_connects_changes_nothing(make_site, tmp_path):
    site = make_site(
        "login: {nodes: head}\ncompute: {a: {nodes: n1}}\nconnection: {timeout: 20, jump: gate}"
    )
    (tmp_path / "mine.yaml").write_text("connection: {via: paramiko, timeout: 99}")
    assert site_copy(load_site(site.path, tmp_path / "mine.yaml")) == site_copy(site)
    connection = load_site(write(tmp_path / "copy", site_copy(site)) / "site.yaml").connection
    assert (connection.timeout, connection.jump) == (20, None)
