"""Made-up haswell machines, read by the real section scripts."""

from dataclasses import replace
from pathlib import Path

import pytest

from gpuprov.discovery.classes import completed, sort_nodes
from gpuprov.discovery.effects import effects_on
from gpuprov.discovery.found import LAYOUT, found
from gpuprov.discovery.sites import site_from, with_groups
from gpuprov.discovery.slurm_conf import gres_conf, slurm_conf
from gpuprov.discovery.writing import site_text
from gpuprov.probe.frame import Reading
from gpuprov.probe.state import NodeState
from gpuprov.resources.profiles.probe import LoadedProfile
from gpuprov.resources.recorded import RecordedNode
from gpuprov.resources.root.probe import Installed
from gpuprov.site.nodes import NodeClass
from gpuprov.site.yamlfile import Document, parse_yaml
from gpuprov.slurm.nodes import SlurmNode, parse_gres
from tests.probe.machine import Machine

NOVEL = {"product_name": "NVIDIA Z900 #1: X", "pci/pci_device_id": "FFFF10DE"}
PASCAL = {"product_name": "GeForce GTX 1080 Ti", "pci/pci_device_id": "1B0610DE"}
MISMATCH = "Failed to initialize NVML: Driver/library version mismatch"
KINDS = {
    "a100": lambda m: m.nvidia({}, {}),
    "single": lambda m: m.nvidia({}),
    "upgraded": lambda m: m.nvidia({}, {}, driver="550.54.15"),
    "novel": lambda m: m.nvidia(NOVEL, capabilities="13.0\n"),
    "pascal": lambda m: m.nvidia(PASCAL, driver="580.65.06"),
    "amd": lambda m: m.amd(2),
    "plain": lambda m: m,
    "broken": lambda m: m.pci(0).tool("nvidia-smi", MISMATCH, 18),
}


@pytest.fixture(scope="module")
def states(tmp_path_factory):
    return {
        kind: fit(Machine(tmp_path_factory.mktemp(kind))).state() for kind, fit in KINDS.items()
    }


@pytest.fixture
def node(states):
    def node(name, kind, gres=None, features=(), partitions=("gpu",)):
        slurm = SlurmNode(name, (), None, partitions, features, parse_gres(gres or ""))
        return found(name, states.get(kind, kind), slurm if gres else None)

    return node


def written(*nodes):
    """The site as it is read back, and its text."""
    groups = sort_nodes(nodes, {}, {}, "gpu")
    text = site_text({"schema": 1, "name": "x", "root": "/x"}, groups, [])
    return site_from(parse_yaml(Path("site.yaml"), text).data), text


def test_each_kind_gets_a_class_and_each_vendor_an_arch(node):
    kinds = ("plain", "a100", "single", "amd", "novel")
    site, _ = written(*(node(f"n{i}", kind) for i, kind in enumerate(kinds)))
    assert {name: spec.arch for name, spec in site.compute.items()} == {
        "cpu": "haswell-cpu",
        "a100-haswell": "haswell",
        "a100-haswell-x1": "haswell",
        "mi210": "haswell-amd",
        "z9001x": "haswell",
    }
    gpu = site.compute["z9001x"].gpu
    assert (gpu.model, gpu.arch) == (NOVEL["product_name"], "sm_130")


def test_what_nodes_disagree_on_is_not_declared(node):
    site, text = written(node("n1", "a100"), node("n2", "upgraded"))
    assert site.compute["a100"].driver is None
    assert "535.104.05 on n1, 550.54.15 on n2" in text


def test_unread_nodes_are_classed_from_slurm_and_never_as_cpu_nodes(node):
    site, text = written(
        node("n1", "a100", "gpu:a100:2"),
        node("n2", "broken", "gpu:a100:2"),
        node("n3", "no route", "gpu:h100:4", ("genoa", "ib"), ("new",)),
        node("n4", "broken"),
    )
    assert site.class_of == {"n1": "a100", "n2": "a100", "n3": "h100"}
    h100 = site.compute["h100"]
    assert (h100.cpu, h100.gpu.model, h100.gpu.count, h100.partition) == ("zen4", "H100", 4, "new")
    assert "# n3: not read, and classed from what Slurm says: no route" in text


def test_a_node_joins_a_class_only_if_it_would_pass_as_one_of_it(node):
    vague = completed(NodeClass(nodes="n0", arch="hsw", driver="535"), node("n0", "a100"))
    nodes = [node("n1", "a100"), node("n2", "upgraded"), node("n3", "single")]
    groups = sort_nodes(nodes, {"old": vague}, {}, None)
    assert [(g.nodes, g.name, g.spec and g.spec.arch) for g in groups] == [
        (("n1",), "old", None),
        (("n2",), "a100-hsw", "hsw"),
        (("n3",), "a100-hsw-x1", "hsw"),
    ]


@pytest.fixture
def grow(make_site):
    def grow(*nodes):
        text = """
            scheduler: {partition: gpu}
            compute: {old: {nodes: n0, arch: rome, cpu: zen2, gpu: {model: A100}}}
            profiles: {tools: {modules: [GCC]}}
            envs: {train: {file: env.yaml, profile: tools}}
        """
        site = make_site(text, {"env.yaml": "dependencies: [{pip: [torch==2.8.0+cu128]}]"})
        groups = sort_nodes(nodes, site.compute, {}, "gpu")
        return with_groups(site, groups, Document(site.path))

    return grow


def test_an_env_that_cannot_work_is_told_with_its_cure(node, grow):
    site = grow(node("n1", "pascal"))
    [effect] = effects_on(site, "1080ti", RecordedNode("", {}), Installed(), {})
    assert effect.verdict == "cannot work"
    assert "sm_61" in effect.reason
    assert "cu126" in effect.reason
    profiles = {"tools": LoadedProfile(problem="there is no module GCC")}
    [effect] = effects_on(site, "1080ti", RecordedNode("", {}), Installed(), profiles)
    assert (effect.verdict, "no module GCC" in effect.reason) == ("cannot work", True)


def test_an_env_whose_compatibility_is_waived_is_not_refused(node, grow):
    site = grow(node("n1", "pascal")).model_copy(update={"waive": {"compatibility": "we know"}})
    [effect] = effects_on(site, "1080ti", RecordedNode("", {}), Installed(), {})
    assert (effect.verdict, "waived" in effect.reason) == ("needs a build", True)


def test_slurm_lines_fold_alike_nodes_and_name_real_devices(node, grow, states):
    cpus = "".join(f"{cpu},{cpu % 8},{cpu % 8 // 4}\n" for cpu in range(16))
    devices = "/dev/dri/renderD129\n/dev/dri/renderD130"
    layout = Reading("ok", 0, f"==> lscpu <==\n# CPU\n{cpus}\n==> devices <==\n{devices}\n")
    state = NodeState({**states["amd"].readings, LAYOUT.name: layout})
    nodes = [replace(node(name, "amd"), state=state) for name in ("n1", "n2")]
    site = grow(*nodes)
    assert slurm_conf(site, nodes) == [
        "NodeName=n[1-2] CPUs=16 Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=15872 "
        "Features=haswell Gres=gpu:2",
        "# Add n[1-2] to the Nodes of PartitionName=gpu",
    ]
    line = "NodeName=n[1-2] Name=gpu File=/dev/dri/renderD[129-130] Flags=amd_gpu_env"
    assert gres_conf(site, nodes) == [line]
