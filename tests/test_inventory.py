import subprocess
import sys
from pathlib import Path

import pytest
from pyinfra.api import Inventory

from gpuprov.errors import InputError
from gpuprov.inventory import groups, select, site_of

SITE = """
    login: {nodes: head}
    storage: {nodes: "nas[1-2]"}
    compute:
      3090: {nodes: "gpu[1-3]", arch: rome}
      a100: {nodes: gpu10, arch: rome}
      desk: {nodes: "@local"}
"""


@pytest.fixture
def site(make_site):
    return make_site(SITE)


def inventory_of(site):
    found = groups(site.path)
    return Inventory(found.pop("all"), **{name: (hosts, {}) for name, hosts in found.items()})


def test_groups_hold_plain_node_names(site):
    inventory = inventory_of(site)
    assert {name: [host.name for host in hosts] for name, hosts in inventory.groups.items()} == {
        "login": ["head"],
        "compute": ["gpu1", "gpu2", "gpu3", "gpu10", "@local"],
        "storage": ["nas1", "nas2"],
        "rome": ["gpu1", "gpu2", "gpu3", "gpu10"],
        "3090": ["gpu1", "gpu2", "gpu3"],
        "a100": ["gpu10"],
        "desk": ["@local"],
        "@local": ["@local"],
    }
    assert inventory.get_host("@local").connector_cls.__name__ == "LocalConnector"
    assert inventory.get_host("gpu1").connector_cls.__name__ == "NodeConnector"


def test_all_hosts_share_one_site(site):
    first, second, *_ = inventory_of(site)
    assert site_of(first) is site_of(second)
    assert site_of(first).nodes == site.nodes


def test_a_plain_host_has_no_site():
    with pytest.raises(InputError, match="web1 belongs to no site"):
        site_of(Inventory((["web1"], {})).get_host("web1"))


def test_a_bad_site_file_stops_pyinfra_without_a_traceback(tmp_path):
    (tmp_path / "site.yaml").write_text("schema: 1\nname: x\nroot: /x\ncomputer: {}\n")
    (tmp_path / "hosts.py").write_text(
        "from gpuprov.inventory import groups\nglobals().update(groups('site.yaml'))\n"
    )
    pyinfra = [Path(sys.executable).parent / "pyinfra", "hosts.py", "debug-inventory"]
    result = subprocess.run(pyinfra, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 2
    assert 'site.yaml:4: unknown key "computer"' in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("limit", "nodes"),
    [
        ([], "head gpu1 gpu2 gpu3 gpu10 @local nas1 nas2"),
        (["3090"], "gpu1 gpu2 gpu3"),
        (["storage", "a100"], "gpu10 nas1 nas2"),
        (["gpu[1,3-20],login"], "head gpu1 gpu3 gpu10"),
        (["nas*"], "nas1 nas2"),
        (["@local"], "@local"),
    ],
)
def test_limits(site, limit, nodes):
    assert select(site, limit) == tuple(nodes.split())


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("rone", 'Did you mean "rome"'),
        ("gpu1,gpu99", '"gpu99" matches no'),
        ("", "not a node"),
        ("gpu[", "not a node"),
    ],
)
def test_a_limit_that_matches_nothing_is_an_error(site, limit, message):
    with pytest.raises(InputError, match=message):
        select(site, [limit])


@pytest.mark.parametrize(
    ("connection", "message"),
    [
        ("via: slurm", 'srun needs a "scheduler"'),
        ("hostname: gpu.cluster", "with {node} in it"),
        ("jump: -oProxyCommand=x", "is not none, or"),
    ],
)
def test_bad_connection_settings(make_site, connection, message):
    with pytest.raises(InputError, match=message):
        make_site(f"{SITE}    connection: {{{connection}}}\n")
