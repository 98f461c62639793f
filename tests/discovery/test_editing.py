from pathlib import Path

import pytest

from gpuprov.discovery.classes import Group
from gpuprov.discovery.editing import edited
from gpuprov.discovery.found import Found
from gpuprov.errors import InputError
from gpuprov.site.nodes import NodeClass

JOINING = Group([Found("gpu3")], "a")
NEW = Group([Found("n1"), Found("n2")], "b", NodeClass(nodes="n[1-2]", glibc="2.30"))
BLOCK = '  b:\n    nodes: n[1-2]\n    glibc: "2.30"\n'


def edit(text, group):
    return edited(Path("site.yaml"), text, [group])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("\n    nodes: gpu[1-2]  # old", "\n    nodes: gpu[1-3]  # old"),
        ("\n    nodes: 'gpu1'", '\n    nodes: "gpu[1,3]"'),
        (" {nodes: gpu2, cpu: zen2}", ' {nodes: "gpu[2-3]", cpu: zen2}'),
        (" {nodes: [gpu1, gpu2]}", " {nodes: [gpu1, gpu2, gpu3]}"),
        ("\n    nodes:\n    - gpu1  # é", "\n    nodes:\n    - gpu1  # é\n    - gpu3"),
    ],
)
def test_nodes_join_a_class_in_its_own_style(before, after):
    assert edit(f"compute:\n  a:{before}\n", JOINING) == f"compute:\n  a:{after}\n"


@pytest.mark.parametrize(
    ("head", "tail"),
    [
        ("compute:\n  a:\n    nodes: gpu1\n", ""),
        ("compute:\n  a: {nodes: gpu1} # c\n", "\n# Of the envs.\nenvs: {}\n"),
        ("compute:\n  a:\n    nodes: gpu1\n    # cpu: zen2\n", "envs: {}\n"),
        ("x-s: &s {cpu: zen2}\ncompute:\n  a:\n    nodes: gpu1\n    <<: *s\n", "envs: {}\n"),
    ],
)
def test_a_class_follows_the_last(head, tail):
    assert edit(head + tail, NEW) == head + BLOCK + tail


def test_a_class_takes_the_files_indentation_or_its_braces():
    wide = edit("compute:\n    a:\n        nodes: gpu1", NEW)
    assert "\n    b:\n        nodes: n[1-2]\n" in wide
    inline = 'compute: {a: {nodes: gpu1}, b: {nodes: "n[1-2]", glibc: "2.30"}}  # c\n'
    assert edit("compute: {a: {nodes: gpu1}}  # c\n", NEW) == inline


@pytest.mark.parametrize(
    "text",
    [
        "login: {nodes: &n gpu1}\ncompute:\n  a: {nodes: *n}\n",
        "x-a: &a {nodes: gpu1}\ncompute:\n  a: {<<: *a}\n",
        "compute:\n  other: {nodes: gpu1}\n",
    ],
)
def test_an_edit_that_would_reach_elsewhere_is_left_to_the_admin(text):
    with pytest.raises(InputError, match="Add by hand:\ngpu3 to a"):
        edit(text, JOINING)
