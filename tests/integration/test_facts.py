"""Facts, verification and health over real ssh and Slurm. The GPUs are the lab's stand-ins."""

import json
import sys

import pytest

SITE = """
    scheduler: {partition: gpu}
    probe_timeout: 6
    login: {nodes: head}
    compute:
      rome:
        nodes: gpu[1-3]
        cpu: zen2
        glibc: "2.28"
        driver: 535.104.05
        gpu: {model: RTX 2080 Ti, count: 2, type: 2080Ti}
      mi:
        nodes: amd1
        cpu: zen3
        gpu: {model: MI250X, count: 2, type: mi250x}
"""
HEALTH = """
import sys
from pathlib import Path
from gpuprov import fleet
from gpuprov.findings import Report
from gpuprov.resources.gpus.hardware import check_hardware
from gpuprov.resources.gpus.health import HEALTH, check_health
from gpuprov.report import json
from gpuprov.site import load_site

site, report = load_site(Path(sys.argv[1])), Report()
with fleet.connect(site, ["compute"]) as nodes:
    states, unreached = nodes.probe(lambda _: HEALTH)
    assert not unreached
    for node, state in states.items():
        name = site.class_of[node]
        report.add(*check_hardware(node, name, site.compute[name], state))
        report.add(*check_health(node, state, nodes.slurm_nodes()[node]))
print(json.render(report))
"""
DEPLOY = """
from pyinfra.operations import server
from gpuprov.operations import gpus

gpus.verified(count=2)
server.shell(commands="touch /tmp/after-verifying")
"""


@pytest.fixture(scope="module")
def cluster(make_module_lab):
    return make_module_lab(SITE, {"deploy.py": DEPLOY}, lab="modules: {GCC/12.3.0: {}}")


@pytest.fixture
def lab(cluster):
    yield cluster
    cluster.clear_faults()


def health(lab):
    result = lab.run(sys.executable, "-c", HEALTH, lab.site_file)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_pyinfra_finds_every_fact_by_its_short_name(lab):
    names = "cpu.Cpu os.Os cuda.Cuda rocm.Rocm modules.Modules slurm.Slurm mounts.Mounts"
    facts = [f"facts.{name}" for name in names.split()]
    facts += ["facts.conda.Conda", "prefix=/tmp/base"]
    lab.host("gpu1").check_output(
        "mkdir -p /tmp/base/bin /tmp/base/conda-meta && cd /tmp/base"
        " && touch conda-meta/conda-25.7.0-0.json && install /dev/null bin/conda"
    )
    result = lab.run(
        "pyinfra", "--json", "--limit", "gpu1", "--limit", "amd1", lab.inventory, "fact", *facts
    )
    assert result.returncode == 0, result.stderr
    answers = {
        name.split()[0].rpartition(".")[2]: hosts
        for name, hosts in json.loads(result.stdout).items()
    }
    gpu1, amd1 = ({name: answers[name][node] for name in answers} for node in ("gpu1", "amd1"))

    assert (gpu1["Cpu"]["microarch"], amd1["Cpu"]["microarch"]) == ("zen2", "zen3")
    assert gpu1["Os"]["glibc"] == "2.28"
    assert [gpu["arch"] for gpu in gpu1["Cuda"]["gpus"]] == ["sm_75"] * 2
    assert [gpu["arch"] for gpu in amd1["Rocm"]["gpus"]] == ["gfx90a"] * 2
    assert (gpu1["Cuda"]["driver"], amd1["Rocm"]["rocm"]) == ("535.104.05", "6.2.4")
    assert (gpu1["Rocm"]["status"], amd1["Cuda"]["status"]) == ("absent", "absent")
    assert (gpu1["Conda"]["status"], gpu1["Conda"]["version"]) == ("ok", "25.7.0")
    assert gpu1["Modules"]["system"] == "lmod"
    assert "GCC/12.3.0" in gpu1["Modules"]["available"]
    assert gpu1["Slurm"]["version"]
    assert gpu1["Slurm"]["nodes"]["amd1"]["gres"] == [{"name": "gpu", "type": "mi250x", "count": 2}]
    assert gpu1["Mounts"]["mounts"]["/proc"]["type"] == "proc"


@pytest.mark.slow
def test_like_nodes_are_shown_together(lab):
    result = lab.gpuprov("facts", lab.inventory)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "gpu[1-3]\n  zen2, " in result.stdout
    assert "2 x NVIDIA GeForce RTX 2080 Ti, sm_75, NVIDIA driver 535.104.05" in result.stdout


def test_no_gpu_a_broken_driver_and_a_hung_tool_are_three_answers(lab):
    lab.fault("gpu1", "driver-not-loaded")
    lab.fault("gpu2", "hang")
    result = lab.gpuprov("facts", lab.inventory, "--json", "--limit", "head,rome")
    nodes = json.loads(result.stdout)["nodes"]
    statuses = {node: facts["nvidia"]["status"] for node, facts in nodes.items()}
    assert statuses == {"head": "absent", "gpu1": "error", "gpu2": "timeout", "gpu3": "ok"}
    assert (result.returncode, nodes["gpu2"]["cpu"]["microarch"]) == (1, "zen2")


def test_nodes_that_cannot_be_read_exit_3(lab):
    lab.fault("gpu1", "sshd-stopped")
    lab.fault("gpu2", "down")
    result = lab.gpuprov("facts", lab.inventory, "--json", "--limit", "rome")
    statuses = [facts["status"] for facts in json.loads(result.stdout)["nodes"].values()]
    assert (result.returncode, statuses) == (3, ["unreachable", "skipped", "ok"])


def test_a_faulty_node_fails_alone_with_its_reason(lab):
    lab.fault("gpu1", "hang")
    lab.fault("gpu2", "gpu-count", 1)
    result = lab.deploy("--limit", "compute", deploy=lab.folder / "deploy.py")
    lines = (result.stdout + result.stderr).splitlines()
    assert result.returncode == 1
    assert any("gpu1" in line and "nvidia-smi hung" in line for line in lines)
    assert any("gpu2" in line and "GPU count 1, but the deploy wants 2" in line for line in lines)
    nodes = ("gpu1", "gpu2", "gpu3", "amd1")
    went_on = [node for node in nodes if lab.host(node).file("/tmp/after-verifying").exists]
    assert went_on == ["gpu3", "amd1"]


def test_healthy_nodes_raise_no_finding(lab):
    report = health(lab)
    assert (report["findings"], report["unchecked"]) == ([], [])
    passed = {each["check"]: each["nodes"] for each in report["passed"]}
    assert passed["slurm.gres"] == ["amd1", "gpu1", "gpu2", "gpu3"]


def test_planted_faults_are_found_on_their_nodes_alone(lab):
    lab.fault("gpu1", "xid", 48)
    lab.fault("gpu2", "lost-gpu")
    lab.fault("amd1", "ecc", 2)
    found = {(each["check"], *each["nodes"]) for each in health(lab)["findings"]}
    assert found == {("nvidia.xid", "gpu1"), ("nvidia.driver", "gpu2"), ("amd.ecc", "amd1")}


@pytest.mark.slow
def test_tcl_modules(make_lab):
    lab = make_lab("compute: {box: {nodes: box}}", lab="module_system: tcl\nmodules: {GCC/12: {}}")
    result = lab.run("pyinfra", "--json", lab.inventory, "fact", "facts.modules.Modules")
    (answer,) = json.loads(result.stdout).values()
    assert (answer["box"]["system"], bool(answer["box"]["version"])) == ("tcl", True)
    assert "GCC/12" in answer["box"]["available"]
