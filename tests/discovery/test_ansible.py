import json

import pytest

from gpuprov.discovery.ansible import Inventory, read_inventory
from gpuprov.errors import InputError

INI = """
lone
[heads]
head ansible_user=admin  # a comment
; another
[login:children]
entry
[entry]
door:2222
[gpu]
gpu[08:10]
rack[a:b]-[1:3:2]
[gpu:vars]
ntp=clock
[lustre_oss]
oss1
"""
YAML = """
all:
  hosts: {lone: }
  children:
    heads: {hosts: {head: {ansible_user: admin}}}
    login: {children: {entry: {hosts: {door: }}}}
    gpu:
      vars: {ntp: clock}
      hosts:
        gpu[08:10]:
        rack[a:b]-[1:3:2]:
    lustre_oss: {hosts: {oss1: }}
"""
COMPUTE = ["gpu08", "gpu09", "gpu10", "racka-1", "racka-3", "rackb-1", "rackb-3"]
GROUPS = {"lone": set(), "head": {"heads"}, "door": {"entry", "login"}, "oss1": {"lustre_oss"}}
GROUPS |= {host: {"gpu"} for host in COMPUTE}


@pytest.mark.parametrize(("name", "text"), [("hosts", INI), ("hosts.yml", YAML), ("hosts", YAML)])
def test_both_forms_give_the_same_hosts(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    inventory = read_inventory(tmp_path / name)
    groups = {host: names - {"all", "ungrouped"} for host, names in inventory.groups.items()}
    assert (groups, inventory.sets_routes) == (GROUPS, True)


def test_a_folder_is_one_inventory(tmp_path):
    files = {
        "groups": "[login:children]\nentry\n# door ansible_host=10.0.0.1",
        "hosts.yml": "entry: {children: {rack: }}\nrack: {hosts: {door: }}",
        "hosts.yml.bak": "old",
        "group_vars/all.yml": "ntp: clock",
    }
    (tmp_path / "group_vars").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert read_inventory(tmp_path) == Inventory({"door": {"rack", "entry", "login"}})


def test_what_ansible_inventory_lists(tmp_path):
    listed = {"_meta": {"hostvars": {}}, "all": {"children": ["gpu"]}, "gpu": {"hosts": ["g1"]}}
    (tmp_path / "hosts.json").write_text(json.dumps(listed, indent=4))
    assert read_inventory(tmp_path / "hosts.json") == Inventory({"g1": {"gpu", "all"}})


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("hosts", "[gpu]\n-oProxyCommand=x\n", "hosts:2: .* is not a node name"),
        ("hosts", "gpu[1:999999999]\n", "hosts:1: .* limit"),
        ("hosts", "[login]\n#head\n", "it lists no host"),
        ("hosts", "#!/bin/sh\necho {}\n", "dynamic inventory.*ansible-inventory -i"),
        ("cloud.yml", "plugin: openstack\n", "dynamic inventory"),
        ("hosts.yml", "all:\n  hosts: [gpu1]\n", "hosts.yml:2: expected keys and values"),
    ],
)
def test_a_bad_inventory_is_refused_with_its_place(tmp_path, name, text, said):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=said):
        read_inventory(tmp_path / name)
