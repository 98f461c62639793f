import ast
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from ClusterShell.NodeSet import NodeSet
from hypothesis import given
from hypothesis import strategies as st

from gpuprov import slurm
from gpuprov.slurm.hostlist import ranges
from gpuprov.slurm.nodes import SlurmNode, parse_scontrol, why_unavailable
from gpuprov.slurm.options import JobOptions

BIG = SlurmNode("big", partitions=("gpu", "debug"), memory_mib=512000)
SMALL = SlurmNode("small", partitions=("gpu",), memory_mib=4000)
CLUSTER = [BIG, SMALL, SlurmNode("other", partitions=("gpu",)), SlurmNode("far", partitions=("x",))]


@pytest.mark.parametrize(
    ("partition", "nodes", "wanted"),
    [
        ("gpu", [BIG], "--partition=gpu --mem=8G --nodelist=big"),
        ("gone", [BIG], "--partition=gpu,debug --mem=8G --nodelist=big"),
        ("gpu", [BIG, SMALL], "--partition=gpu --mem=4000M --exclude=far,other"),
    ],
)
def test_a_job_is_fitted_to_the_nodes_that_it_may_use(partition, nodes, wanted):
    job = JobOptions(partitions=[partition], nodes=None, mebibytes=8192)
    assert job.on_any_of(nodes, CLUSTER).arguments() == wanted.split()


@given(st.sets(st.from_regex(r"(a|r[12]n)(0?[0-9]|1[01])?", fullmatch=True), min_size=1))
def test_ranges_name_the_same_nodes(nodes):
    assert set(NodeSet(",".join(ranges(nodes)))) == nodes


def test_a_large_cluster_fits_in_an_argument():
    assert ranges(f"nid{n:06}" for n in range(1, 20001) if n != 7) == [
        "nid[000001-000006]",
        "nid[000008-020000]",
    ]


@pytest.mark.parametrize(
    ("sites", "users", "wanted"),
    [
        ("ib", None, "ib&(gpu=A|gpu=B)"),
        ("ib", "ib", "ib&(gpu=A|gpu=B)"),
        ("ib|opa", "rome", "rome&(ib|opa)&(gpu=A|gpu=B)"),
        ("(ib&new)|opa", "rome", "(ib&new)|opa&rome&(gpu=A|gpu=B)"),
    ],
)
def test_the_sites_constraint_holds_with_the_users_and_the_gpu_type(sites, users, wanted):
    job = JobOptions(nodes=None, gpus=1, gpu_type="A,B", gpu_request="feature", constraint=sites)
    arguments = replace(job, others={"constraint": users} if users else {}).arguments()
    assert arguments == ["--gres=gpu:1", f"--constraint={wanted}"]


def test_a_drained_node_gets_commands_but_no_job():
    node = SlurmNode("gpu1", ("IDLE", "DRAIN"))
    assert why_unavailable(node, for_job=False) is None
    assert why_unavailable(node) == "Slurm reports it drained"


def test_the_package_needs_only_the_standard_library():
    for path in Path(slurm.__file__).parent.glob("*.py"):
        for each in ast.walk(ast.parse(path.read_text())):
            if isinstance(each, ast.Import | ast.ImportFrom):
                name = getattr(each, "module", each.names[0].name)
                assert (
                    name.startswith("gpuprov.slurm")
                    or name.split(".")[0] in sys.stdlib_module_names
                )


@pytest.mark.parametrize(
    ("record", "cpus"),
    [("", 128), ("CPUEfctv=120", 120), ("CoreSpecCount=2 ThreadsPerCore=2", 124)],
)
def test_a_whole_node_job_asks_for_all_that_the_node_can_give(record, cpus):
    [node] = parse_scontrol(f"NodeName=n1 CPUTot=128 Gres=gpu:h100:8 {record}").values()
    arguments = set(JobOptions(mebibytes=8192).on_all_of([node]).arguments())
    assert {"--exclusive", f"--cpus-per-task={cpus}", "--mem=0G", "--gres=gpu:8"} <= arguments
