import pytest

from gpuprov.discovery.ansible import Hosts, read_inventory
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
COMPUTE = ["lone", "gpu08", "gpu09", "gpu10", "racka-1", "racka-3", "rackb-1", "rackb-3"]


@pytest.mark.parametrize(("name", "text"), [("hosts", INI), ("hosts.yml", YAML)])
def test_both_forms_give_the_same_hosts(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert read_inventory(tmp_path / name) == Hosts(["head", "door"], ["oss1"], COMPUTE, True)


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("hosts", "[gpu]\n-oProxyCommand=x\n", "hosts:2: .* is not a node name"),
        ("hosts", "gpu[1:999999999]\n", "hosts:1: .* limit"),
        ("hosts", "[login]\nhead\n", "no host outside"),
        ("hosts.yml", "all:\n  hosts: [gpu1]\n", "hosts.yml:2: expected keys and values"),
    ],
)
def test_a_bad_inventory_is_refused_with_its_place(tmp_path, name, text, said):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=said):
        read_inventory(tmp_path / name)
