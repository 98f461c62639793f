"""Real PyTorch and Gloo under real Slurm, on CPUs. link.c sets the speed of each node's link."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.integration.building import deployed, resume

pytestmark = pytest.mark.slow

SITE = """
scheduler: {partition: gpu}
login: {nodes: head}
connection: {queue_wait: 120}
probe_timeout: 120
compute: {rome: {nodes: "node[1-8]", cpu: zen2}}
profiles: {link: {steps: [set: {LD_PRELOAD: /shared/link.so}]}}
envs:
  plain: {file: plain.yaml}
  train: {file: train.yaml, profile: link}
"""
FILES = {
    "plain.yaml": "dependencies: [python=3.11]",
    "train.yaml": "dependencies: [python=3.11, pytorch-cpu]",
}
CHECK = "burn-in.all-reduce-between-nodes"


@pytest.fixture(scope="module")
def cluster(make_module_lab):
    lab = make_module_lab(SITE, files=FILES, warm=True)
    code, library = Path(__file__).with_name("link.c"), lab.path("/shared/link.so")
    subprocess.run(["gcc", "-w", "-shared", "-fPIC", code, "-o", library], check=True)
    deployed(lab)
    return lab


@pytest.fixture
def lab(cluster):
    for node in cluster.site.class_of:
        cluster.path("/tmp/link", node).write_text("10")
    return cluster


def all_reduce(lab, *arguments):
    """The report, and the nodes of each job that had two."""
    before = len(lab.jobs())
    options = "--burn-in=1", "--json", "--reset-history", *arguments
    done = lab.gpuprov("verify", lab.site_file, *options)
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    report["findings"] = [row for row in report["findings"] if row["severity"] != "info"]
    return report, [job["NodeList"] for job in lab.jobs()[before:] if job["NumNodes"] == "2"]


def passed(report):
    return [node for row in report["passed"] if row["check"] == CHECK for node in row["nodes"]]


def test_healthy_nodes_pass_in_one_round(lab):
    report, pairs = all_reduce(lab)
    assert (report["findings"], len(passed(report)), len(pairs)) == ([], 8, 4), report
    for figure in report["measurements"]:
        assert figure["model"] == "gloo in train, 1 rank a node"
        assert figure["value"] == pytest.approx(0.01, rel=0.4)


@pytest.mark.parametrize(("speed", "said"), [(5, "% slow"), (0, "it hung")])
def test_the_bad_node_of_8_is_named_in_two_rounds(lab, speed, said):
    lab.path("/tmp/link", "node6").write_text(str(speed))
    report, pairs = all_reduce(lab)
    [finding] = report["findings"]
    print(finding)
    assert (finding["nodes"], finding["check"]) == (["node6"], CHECK)
    assert said in finding["actual"]
    assert (len(passed(report)), len(pairs)) == (7, 4 + 2)
    assert lab.slurm("squeue", "-h") == ""


def test_a_drained_node_pairs_over_ssh_with_one_that_is_in_service(lab):
    lab.slurm("scontrol", "update", "NodeName=node1", "State=DRAIN", "Reason=repair")
    try:
        report, pairs = all_reduce(lab, "--limit", "node[1-2]")
    finally:
        resume(lab, "node1")
    assert (report["findings"], pairs) == ([], [])
    assert [figure["node"] for figure in report["measurements"]] == ["node1", "node2"]


def test_an_env_without_pytorch_leaves_it_unchecked(lab):
    report, _ = all_reduce(lab, "--env", "plain", "--limit", "node[1-2]")
    [row] = [row for row in report["unchecked"] if row["check"].startswith("burn-in")]
    assert row["reason"] == "found no env with PyTorch."
