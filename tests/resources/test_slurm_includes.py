"""Which nodes get lines, with the real script reading a Slurm configuration in a folder."""

import os
import subprocess

import pytest

from gpuprov.probe.frame import Reading, probe_script, read_answers
from gpuprov.probe.state import NodeState
from gpuprov.resources.recorded import RecordedNode
from gpuprov.resources.slurm_includes.lines import LAYOUT
from gpuprov.resources.slurm_includes.plan import make_plan
from gpuprov.resources.slurm_includes.probe import HEADER, files_section, parse_file
from gpuprov.slurm.nodes import SlurmNode
from tests.probe.machine import Machine


@pytest.fixture
def plan(make_site, tmp_path):
    """For two bare nodes with 16 GiB, given the files of Slurm's folder."""
    (tmp_path / "node").mkdir()
    readings = Machine(tmp_path / "node").pci(0).state().readings
    layout = Reading("ok", 0, "==> lscpu <==\n0,0,0\n")
    states = dict.fromkeys(("n1", "n2"), NodeState({**readings, LAYOUT.name: layout}))
    paths = {"slurm.conf": f"{tmp_path}/ours.conf", "gres.conf": f"{tmp_path}/our-gres.conf"}
    text = f"""
        scheduler:
          include: {{slurm_conf: {paths["slurm.conf"]}, gres_conf: {paths["gres.conf"]}}}
        login: {{nodes: head}}
        compute: {{a100: {{nodes: "n[1-2]", gpu: {{model: A100}}}}}}
    """

    def plan(files, running=()):
        site = make_site(text, {"slurm.conf": "", **files})
        section = files_section(site.scheduler.include, None)
        env = os.environ | {"SLURM_CONF": str(tmp_path / "slurm.conf")}
        said = subprocess.check_output(["sh"], input=probe_script([section]), env=env, text=True)
        reading = read_answers([section], said.splitlines())[section.name]
        slurm = None if running is None else {name: SlurmNode(name) for name in running}
        own = [parse_file(reading, kind, path) for kind, path in paths.items()]
        return make_plan(site, RecordedNode("head", states), *own, slurm).settings

    return plan


NESTED = {"slurm.conf": "ClusterName=Big\n include  %c.conf # x", "big.conf": "Include deep.conf"}


@pytest.mark.parametrize(
    ("files", "running", "nodes"),
    [
        ({"slurm.conf": "# NodeName=n1"}, (), ["n1", "n2"]),
        ({}, ["n1"], ["n2"]),
        (NESTED | {"deep.conf": "NodeName=x,n[0-1] \\\n CPUs=4"}, (), ["n2"]),
        (NESTED, (), []),
        ({"slurm.conf": "Include slurm.conf"}, (), []),
        ({}, None, []),
        ({"ours.conf": f"{HEADER}\nNodeName=n2,gone CPUs=9"}, None, ["gone", "n2"]),
        ({"slurm.conf": "Include ours.conf\nNodeName=n1"}, None, ["n2"]),
    ],
    ids=["new", "running", "on-disk", "unread", "loop", "no-scontrol", "kept", "deleted"],
)
def test_a_node_gets_lines_only_if_nothing_else_can_define_it(plan, files, running, nodes):
    assert sorted(plan(files, running)["slurm.conf"]) == nodes


@pytest.mark.parametrize(
    ("theirs", "nodes"),
    [
        ("NodeName=n1 Name=gpu File=/dev/nvidia0\nNodeName=n2 Name=shard Count=8", ["n2"]),
        ("Name=gpu File=/dev/nvidia0", []),
        ("AutoDetect=nvml", ["n1", "n2"]),
    ],
)
def test_gpus_that_gres_conf_has_already_are_not_listed_again(plan, theirs, nodes):
    assert sorted(plan({"gres.conf": theirs})["gres.conf"]) == nodes


@pytest.mark.parametrize(("written", "wanted"), [(15616, 15616), (20000, 15872), (8000, 15872)])
def test_a_little_more_or_less_memory_changes_no_line(plan, written, wanted):
    lines = plan({"ours.conf": f"{HEADER}\nNodeName=n1 RealMemory={written}"})
    assert f" RealMemory={wanted} " in lines["slurm.conf"]["n1"]
