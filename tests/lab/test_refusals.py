import pytest

from gpuprov.errors import GpuprovError, InputError
from gpuprov.lab import Lab, faults, machines, programs
from gpuprov.lab.plan import Node

SITE = "compute: {box: {nodes: box1}}"


def test_missing_programs_are_named(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "USR", tmp_path / "usr")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(GpuprovError, match="needs lmod, munge, and has no apt-get"):
        programs.provide(["munge", "lmod"], tmp_path, print)


def test_missing_namespaces_are_named(tmp_path, monkeypatch):
    monkeypatch.setattr(machines, "_PATH", str(tmp_path))
    with pytest.raises(GpuprovError, match="Missing: unshare, setsid, mount, pivot_root"):
        machines.check_machine()
    for name in ("unshare", "setsid", "mount", "pivot_root"):
        (tmp_path / name).write_text("#!/bin/sh\necho not permitted >&2; exit 1")
        (tmp_path / name).chmod(0o755)
    with pytest.raises(GpuprovError, match="namespaces, which are refused here: not permitted"):
        machines.check_machine()


def test_a_folder_with_other_files_is_left_alone(make_site, tmp_path):
    (tmp_path / "shared").mkdir()
    with pytest.raises(InputError, match="holds files, and is no lab"):
        Lab(make_site(SITE), tmp_path).up(fresh=True)
    assert {path.name for path in tmp_path.iterdir()} == {"shared", "site.yaml"}


def test_an_error_in_the_overlay_points_at_lab_yaml(make_site, tmp_path):
    site = make_site(SITE, {"lab.yaml": "schema: 1\nsite: {probe_timeot: 3}"})
    with pytest.raises(InputError, match=r'lab\.yaml:2: unknown key "probe_timeot"'):
        Lab(site, tmp_path / "lab").up()


@pytest.mark.parametrize(
    ("kind", "value", "message"),
    [
        ("hung", None, 'Did you mean "hang"'),
        ("driver", None, "takes a value, as in driver=550"),
        ("dead", 1, "takes no value"),
        ("mismatch", None, "has no NVIDIA GPU"),
        ("down", None, "is no node of Slurm's"),
    ],
)
def test_a_fault_must_suit_its_node(kind, value, message):
    node = Node(name="n", arch="a", cpu="zen2", gpu={"model": "MI100"})
    with pytest.raises(InputError, match=message):
        faults.checked_value(node, kind, value)
