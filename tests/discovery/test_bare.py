"""Made-up haswell machines with GPUs on the bus and no driver, read by the real scripts."""

from pathlib import Path

import pytest

from gpuprov.discovery.bare import declare_drivers, driver_report, next_commands
from gpuprov.discovery.classes import sort_nodes
from gpuprov.discovery.editing import edited
from gpuprov.discovery.found import found
from gpuprov.discovery.sites import site_from
from gpuprov.discovery.slurm_conf import gres_conf, slurm_conf
from gpuprov.discovery.writing import site_text
from gpuprov.envs.lock import Lock, write_lock
from gpuprov.envs.locking import request_for
from gpuprov.hardware.lookup import SHIPPED
from gpuprov.probe.state import NodeState
from gpuprov.site import load_site
from gpuprov.site.yamlfile import parse_yaml
from gpuprov.slurm.nodes import SlurmNode, parse_gres
from tests.probe.machine import Machine

SUDO = "system: {sudo: true}\n"
NOT_LOADED = "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver."


@pytest.fixture
def bare(tmp_path_factory):
    def bare(*devices, name="n1", driver=None, slurm=None, fit=None, tables=SHIPPED):
        machine = Machine(tmp_path_factory.mktemp("bare"))
        for index, device in enumerate(devices):
            is_amd = device.startswith("7")
            kind = ("1002", device, "038000") if is_amd else ("10de", device, "030200")
            machine.pci(index, *kind, driver)
        readings = (fit(machine) if fit else machine).state().readings
        return found(name, NodeState(readings, tables), slurm, tables)

    return bare


@pytest.fixture
def grow(make_site):
    def grow(site, *nodes):
        """The site as it is read back after the edit, and what is said of the drivers."""
        site = make_site(site) if isinstance(site, str) else site
        groups = sort_nodes(nodes, site.compute, {}, None)
        reasons = declare_drivers(site, groups, {})
        site.path.write_text(edited(site.path, site.path.read_text(), groups))
        grown = load_site(site.path)
        return grown, "\n".join(driver_report(grown, [node.name for node in nodes], reasons))

    return grow


def old(model="A100", driver="550.54.15", more=""):
    gpu = f"gpu: {{model: {model}, count: 2}}, driver: {driver}"
    return f"compute:\n  old: {{nodes: n0, arch: hsw, cpu: haswell, {gpu}, {more}}}\n"


@pytest.mark.parametrize(
    ("device", "model", "arch", "driver"),
    [
        ("1db5", "V100", "sm_70", "580.95.05"),
        ("20b2", "A100", "sm_80", "580.95.05"),
        ("26b9", "L40S", "sm_89", "580.95.05"),
        ("2330", "H100", "sm_90", "580.95.05"),
        ("2335", "H200", "sm_90", "580.95.05"),
        ("2901", "B200", "sm_100", "580.95.05"),
        ("740f", "MI210", "gfx90a", "6.16.13"),
        ("7408", "MI250X", "gfx90a", "6.16.13"),
        ("74a1", "MI300X", "gfx942", "6.16.13"),
    ],
)
def test_a_bare_node_gets_a_whole_class_that_can_be_installed(
    bare, grow, device, model, arch, driver
):
    site, _ = grow(SUDO + "compute:\n  cpus: {nodes: n0}\n", node := bare(device, device))
    spec = site.compute[model.lower()]
    assert (spec.gpu.model, spec.gpu.count, spec.gpu.code_arch) == (model, 2, arch)
    assert (spec.arch, spec.cpu, spec.glibc) == ("haswell", "haswell", node.state.os.glibc)
    assert (spec.driver, spec.install.driver) == (driver, "vendor")


def closed_inbox_amdgpu(machine):
    machine.amd(2).write("dev/kfd", mode=0)
    for name in ("sys/module/amdgpu/version", "opt/rocm/.info/version"):
        (machine.root / name).unlink()
    return machine


def test_nouveau_an_unloaded_module_and_the_kernel_s_closed_amdgpu_count_as_bare(bare):
    nodes = [
        bare("2330", "2330", driver="nouveau"),
        bare("2330", "2330", fit=lambda machine: machine.tool("nvidia-smi", NOT_LOADED, 9)),
        bare(fit=closed_inbox_amdgpu),
        bare("128b", "7408", "7408"),  # with a card for the console
    ]
    seen = [(node.is_bare, node.gpu.model, node.gpu.count) for node in nodes]
    assert seen == [(True, model, 2) for model in ("H100", "H100", "MI210", "MI250X")]


def test_an_unknown_pci_id_is_left_out_with_a_cure_that_works(bare, make_site):
    slurm = SlurmNode("n1", gres=parse_gres("gpu:a100:2"))
    node = bare("3fff", "3fff", slurm=slurm)
    assert not sort_nodes([node], make_site(old()).compute, {"n0": slurm}, None)
    assert "PCI id 10de:3fff" in node.unread
    cure = node.unread.split("`")[1].replace("MODEL", "Z9").replace("sm_NN", "sm_90")
    tables = make_site(old() + cure).hardware
    assert bare("3fff", "3fff", tables=tables).gpu.model == "Z9"


@pytest.mark.parametrize(
    ("model", "devices", "joins"),
    [
        ("A100", ["20b0"] * 2, True),
        ("A100", ["20b0"] * 4, False),
        ("A100", ["2330"] * 2, False),
        ("A100", ["740f"] * 2, False),
        ("MI250X", ["740c"] * 2, True),
        ("MI250X", ["740f"] * 2, False),
    ],
)
def test_a_bare_node_joins_only_a_class_of_its_gpus(bare, grow, model, devices, joins):
    site, said = grow(old(model, "6.12.12" if "MI" in model else "550.54.15"), bare(*devices))
    assert (site.class_of["n1"] == "old") == joins
    assert not site.compute[site.class_of["n1"]].install
    assert "`install: {driver: vendor}` in the class and `system: {sudo: true}`" in said


def test_the_site_s_driver_is_preferred_where_it_suits_the_gpus(bare, grow):
    site, said = grow(SUDO + old(), bare("2330"), bare("2901", name="n2"))
    assert [site.compute[name].driver for name in ("h100", "b200")] == ["550.54.15", "580.95.05"]
    assert "Proposed driver 550.54.15, which class old has" in said
    assert "Not 550.54.15: driver 550.54.15 is older than the B200." in said
    site, said = grow(SUDO + old(driver="590.44.01"), bare("1db5"))
    assert site.compute["v100"].driver == "580.95.05"
    assert "Not 590.44.01: driver 590.44.01 has dropped the V100." in said


def test_a_driver_that_would_fail_an_env_is_passed_over(bare, grow, make_site):
    files = {"env.yaml": "dependencies: [{pip: [torch==2.9.0+cu130]}]"}
    site, said = grow(make_site(old() + "envs: {train: {file: env.yaml}}", files), bare("2330"))
    assert site.compute["h100"].driver == "580.95.05"
    assert "Not 550.54.15: env train would fail." in said
    waived = "envs: {train: {file: env.yaml, waive: {compatibility: we know}}}"
    site, _ = grow(make_site(old() + waived, files), bare("2330"))
    assert site.compute["h100"].driver == "550.54.15"


def test_a_driver_that_would_outdate_a_lock_is_passed_over(bare, grow, make_site):
    text = old("V100", "580", "glibc: 2.17")
    text += "  far: {nodes: n9, gpu: {model: T4}, driver: 535.104.05}\n"
    site = make_site(text + "envs: {tiny: {file: env.yaml}}", {"env.yaml": "dependencies: [numpy]"})
    request = request_for(site, "tiny", "hsw")
    lock = Lock(inputs=request.inputs, target=request.target, conda=(), pip=(), sources=())
    write_lock(request.lock_path, lock)
    site, said = grow(site, bare("2330"))
    assert site.compute["h100"].driver == "580.95.05"
    assert "Not 535.104.05: env tiny would have to be locked again." in said


def test_a_gpu_that_no_proposal_suits_is_told(bare, grow):
    site, said = grow(SUDO + old(), bare("102d"))
    assert (site.compute["k80"].driver, site.compute["k80"].install) == (None, None)
    assert "Its last branch is 470. Declare the class's `driver`." in said


def test_the_next_commands_limit_pyinfra_by_names_that_it_knows(bare, grow):
    include = "scheduler: {include: {slurm_conf: /e/a, gres_conf: /e/b}}\nlogin: {nodes: head}\n"
    site, _ = grow(include + old(), bare("20b0", "20b0"), bare("2330", name="n2"))
    first, _, last = next_commands(site, ["n1", "n2"], "inv.py")
    assert first == "pyinfra inv.py deploys/gpu_node.py --limit n1 --limit h100 --limit head"
    assert last == "pyinfra inv.py deploys/gpu_env.py"


@pytest.mark.parametrize(
    ("devices", "mig", "gres", "line"),
    [
        (["2330"] * 2, "null", "gpu:X:2", "Name=gpu Type=X File=/dev/nvidia[0-1]"),
        (["2330"] * 2, "[]", "gpu:X:2", "Name=gpu Type=X File=/dev/nvidia[0-1]"),
        (["2330"] * 2, "[4g.40gb, 2g.20gb, 1g.10gb]", "gpu:6", "AutoDetect=nvml"),
        (["128b", "2330", "2330"], "null", "gpu:X:2", "AutoDetect=nvml"),
        (["7408"] * 2, "null", "gpu:X:2", "AutoDetect=rsmi"),
    ],
)
def test_slurm_s_lines_for_a_bare_node(bare, make_site, devices, mig, gres, line):
    node = bare(*devices)
    gpu, driver = node.gpu.model, "6.12.12" if node.vendor == "amd" else "580.95.05"
    install = f"driver: {driver}, install: {{driver: vendor, mig: {mig}}}"
    site = make_site(
        SUDO + f"compute: {{a: {{nodes: n1, gpu: {{model: {gpu}, type: X}}, {install}}}}}"
    )
    assert f" Gres={gres} " in slurm_conf(site, [node])[0]
    assert gres_conf(site, [node])[0] == f"NodeName=n1 {line}"


def test_a_node_of_an_unknown_cpu_gets_no_arch():
    node = found("n1", "no route", SlurmNode("n1", gres=parse_gres("gpu:h100:4")))
    text = site_text({"schema": 1, "name": "x", "root": "/x"}, sort_nodes([node], {}, {}, None), [])
    assert list(site_from(parse_yaml(Path("site.yaml"), text).data).archs) == ["h100"]
