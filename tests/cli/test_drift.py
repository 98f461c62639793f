"""Reports from a snapshot. The command runs in a process of its own, as it patches Python."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from gpuprov.errors import InputError
from gpuprov.workflows.drift import Snapshot
from tests.workflows.drift.readings import TAKEN, node, snapshot


@pytest.fixture
def site(make_site):
    return make_site("compute: {big: {nodes: 'gpu[1-4]', driver: '535'}}")


def drift(site, saved, *arguments):
    (site.path.parent / "saved.json").write_text(saved.dumps())
    command = [Path(sys.executable).with_name("gpuprov"), "drift", site.path, "--from=saved.json"]
    options = {"cwd": site.path.parent, "env": {"PATH": ""}, "capture_output": True, "text": True}
    return subprocess.run([*command, *arguments], **options)


def test_every_report_is_made_from_a_snapshot(site, tmp_path):
    saved = snapshot(site, gpu2=node(driver="550.54.15"))
    del saved.answers["gpu4"]
    saved.unreached["gpu4"] = "Slurm reports it down"

    result = drift(site, saved, "--html=page.html", "--prometheus=drift.prom")

    assert result.returncode == 1, result.stderr
    assert "gpu2  NVIDIA driver 550.54.15, but class big wants 535\n" in result.stdout
    assert "gpu4  node: Slurm reports it down\n" in result.stdout
    assert "550.54.15" in (tmp_path / "page.html").read_text()
    assert f'command="drift"}} {TAKEN}\n' in (tmp_path / "drift.prom").read_text()
    assert not list(tmp_path.glob(".*.prom*"))


def test_a_limit_leaves_the_other_nodes_as_peers(site):
    saved = snapshot(site, gpu2=node("6.1.0"), gpu3=node(driver="550.54.15"))
    findings = json.loads(drift(site, saved, "--limit=gpu[1-2]", "--json").stdout)["findings"]
    assert [(each["check"], each["nodes"]) for each in findings] == [("peers.kernel", ["gpu2"])]


@pytest.mark.parametrize(("limited", "status"), [(True, 0), (False, 3)])
def test_a_node_that_a_whole_snapshot_lacks_is_unchecked(site, limited, status):
    saved = Snapshot(site.name, TAKEN, {"gpu1": node()}, limited=limited)
    assert drift(site, saved).returncode == status


@pytest.mark.parametrize(
    ("argument", "said"),
    [
        ("--limit=gpu9", "matches no node"),
        ("--deep", "holds no hashes"),
        ("--html=absent/page.html", "there is no folder absent"),
        ("--save=/dev/null", "not a regular file"),
    ],
)
def test_bad_arguments_are_refused(site, argument, said):
    result = drift(site, snapshot(site), argument)
    assert (result.returncode, result.stdout) == (2, "")
    assert said in result.stderr


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda text: text[:-20], "not a whole snapshot"),
        (lambda text: "[]", "not a whole snapshot"),
        (lambda text: text.replace('"system":0', '"system":99'), "not a whole snapshot"),
        (lambda text: text.replace('"status":"ok"', '"status":7'), "not a whole snapshot"),
        (lambda text: '{"schema": 2}', "Upgrade gpuprov"),
        (lambda text: text.replace('"site":"test"', '"site":"other"'), "of site 'other'"),
    ],
)
def test_a_bad_snapshot_is_refused(site, tmp_path, damage, said):
    path, saved = tmp_path / "saved.json", snapshot(site)
    path.write_text(saved.dumps())
    assert Snapshot.read(path, site.name) == saved
    path.write_text(damage(saved.dumps()))
    with pytest.raises(InputError, match=said):
        Snapshot.read(path, site.name)
