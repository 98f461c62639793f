import archspec.cpu
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuprov.hardware.target import Target
from gpuprov.probe.frame import Reading
from gpuprov.probe.gpus import Gpu
from gpuprov.probe.state import SYSTEM, NodeState
from gpuprov.report.facts import node_data
from gpuprov.resources.gpus.hardware import check_hardware
from gpuprov.resources.gpus.health import HEALTH, check_health
from gpuprov.site.nodes import NodeClass
from gpuprov.slurm.nodes import Gres, SlurmNode
from tests.probe.machine import A100, HEALTH_SECTIONS, Machine, bus, report

NOT_LOADED = "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver."
ROCMINFO = """ROCk module version 6.8.5 is loaded
Agent 1
  Name:            Sample EPYC
  Device Type:     CPU
Agent 2
  Name:            gfx90a
  Marketing Name:  AMD Instinct MI210
  Device Type:     GPU
  Chip ID:         29711(0x740f)
    Pool 1
      Segment:     GLOBAL; FLAGS: COARSE GRAINED
      Size:        67108864(0x4000000) KB
"""
ROCM_SMI = (
    'WARNING: a sensor is missing\n{"card0": {"Device ID": "0x740f", "Card Series": "N/A", '
    '"GFX Version": "gfx9010", "PCI Bus": "0000:1A:00.0", "VBIOS version": "113-D67301"}}'
)


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_a_node_without_gpus(machine):
    state = machine.tool("getconf", "glibc 2.28\n").state()
    assert (state.os.distribution, state.os.memory_mib) == ("rocky 8.10", 16384)
    assert (state.nvidia.status, state.amd.status) == ("absent", "absent")
    assert state.target == Target(cpu="haswell", glibc="2.28", gpus=())


def test_this_machine_is_named_as_archspec_names_it(machine):
    assert NodeState(machine.read([SYSTEM])).cpu.microarch == archspec.cpu.host().name


def test_glibc_from_ldd_and_a_power_cpu(machine):
    machine.tool("getconf", "", 1).tool("ldd", "ldd (GNU libc) 2.17\nCopyright\n")
    machine.write("proc/cpuinfo", "cpu\t: POWER9, altivec supported\n")
    state = machine.tool("uname", "Linux 4.18.0 ppc64le\n").state()
    assert (state.cpu.microarch, state.os.glibc, state.os.kernel) == ("power9le", "2.17", "4.18.0")


def test_an_arm_cpu(machine):
    features = " ".join(archspec.cpu.TARGETS["neoverse_n1"].features)
    machine.write("proc/cpuinfo", f"Features: {features}\nCPU implementer: 0x41\nCPU part: 0xd0c\n")
    assert machine.state().cpu.microarch == "neoverse_n1"


def test_nvidia_gpus_and_toolkits(machine):
    machine.write("usr/local/cuda-12.2/version.json", '{"cuda": {"version": "12.2.2"}}')
    machine.write("usr/local/cuda-10.2/version.txt", "CUDA Version 10.2.89")
    state = machine.tool("nvcc", "Cuda compilation tools, release 11.8").nvidia({}, {}).state()
    name, vbios = A100["product_name"], A100["vbios_version"]
    assert state.gpus[1] == Gpu("nvidia", name, "sm_80", 40960, bus(1), "20b0", vbios)
    assert {toolkit.version for toolkit in state.nvidia.toolkits} == {"12.2.2", "10.2.89", "11.8"}
    target = state.target
    assert (target.gpus, target.driver, target.cuda) == (("sm_80",), "535.104.05", "12.2")


@pytest.mark.parametrize(("capabilities", "archs"), [("13.1\n", ("sm_131",)), ("", None)])
def test_a_card_in_no_table_is_what_the_driver_says(machine, capabilities, archs):
    card = {"product_name": "NVIDIA Z900", "pci/pci_device_id": "FFF010DE"}
    assert machine.nvidia(card, capabilities=capabilities).state().target.gpus == archs


def test_a_hung_tool_is_named_and_the_rest_is_still_read(machine):
    state = machine.nvidia({}).script("nvidia-smi", "sleep 60").state(seconds=3)
    assert (state.nvidia.status, state.nvidia.problem.cause) == ("timeout", "hung")
    assert state.nvidia.problem.reason.startswith("nvidia-smi hung")
    assert (state.target.cpu, state.target.gpus) == ("haswell", None)


def test_a_broken_driver_leaves_the_gpus_unknown(machine):
    state = machine.pci(0).tool("nvidia-smi", NOT_LOADED, 9).state()
    assert (state.nvidia.status, state.target.gpus) == ("error", None)


def test_a_cpu_node_with_the_gpu_nodes_image_has_no_gpu(machine):
    machine.pci(0, "1002", "515e", "030000").pci(1, kind="040300").pci(2, driver="vfio-pci")
    state = machine.tool("nvidia-smi", NOT_LOADED, 9).state()
    assert (state.target.gpus, state.amd.status) == ((), "absent")


def test_gpus_without_any_driver_are_not_absent(machine):
    state = machine.pci(0, driver="nouveau").pci(1, "1002", "740f", "038000").state()
    assert (state.nvidia.problem.cause, state.amd.problem.cause) == ("not-installed", "not-loaded")
    assert "nouveau" in state.nvidia.problem.fix


@pytest.mark.parametrize(
    ("text", "exit_code", "status", "cause", "gpus"),
    [
        ("", 18, "error", "mismatch", 0),
        ("", 0, "error", "unknown", 0),
        (report([A100])[:200], 0, "error", "unknown", 0),
        (report([]), 0, "error", "no-devices", 0),
        (report([A100]) + "WARNING: infoROM is corrupted at gpu 0:1", 14, "ok", "inforom", 1),
        ("GPU 0000:1B:00.0: GPU is lost.\n" + report([A100]), 15, "error", "lost", 1),
    ],
    ids=["silent failure", "silence", "cut short", "no GPU listed", "warning", "one lost"],
)
def test_odd_answers(machine, text, exit_code, status, cause, gpus):
    nvidia = machine.tool("nvidia-smi", text, exit_code).state().nvidia
    assert (nvidia.status, nvidia.problem.cause, len(nvidia.gpus)) == (status, cause, gpus)


def test_gpus_hidden_from_a_login_are_still_known(machine):
    machine.nvidia().tool("nvidia-smi", "No devices were found\n", 6)
    state = machine.hide_nvidia(0).hide_nvidia(1).state()
    assert [(gpu.arch, gpu.hidden) for gpu in state.gpus] == [("sm_80", True)] * 2
    assert (state.nvidia.status, state.target.driver) == ("ok", "535.104.05")


def test_amd_gpus_from_the_kernel_alone(machine):
    state = machine.amd(2).state()
    assert state.gpus[1] == Gpu("amd", "MI210", "gfx90a", 65536, bus(1), "740f")
    assert (state.amd.driver, state.amd.rocm, state.target.gpus) == ("6.8.5", "6.2.4", ("gfx90a",))


def test_amd_tools_fill_in_what_the_kernel_lacks(machine):
    (gpu,) = machine.amd(1).tool("rocminfo", ROCMINFO).tool("rocm-smi", ROCM_SMI).state().gpus
    assert (gpu.model, gpu.vbios) == ("AMD Instinct MI210", "113-D67301")


@pytest.mark.parametrize(
    ("tool", "text"),
    [
        ("rocminfo", ROCMINFO),
        ("rocm-smi", ROCM_SMI),
        ("amd-smi", "GPU: 0\n    ASIC:\n        DEVICE_ID: 0x740f\n"),
    ],
    ids=lambda value: value[:8],
)
def test_any_one_amd_tool_is_enough(machine, tool, text):
    assert machine.tool(tool, text).state().target.gpus == ("gfx90a",)


@pytest.mark.parametrize(
    ("cause", "plant"),
    [
        ("denied", lambda m: m.write("dev/kfd", mode=0).tool("rocm-smi", ROCM_SMI)),
        ("denied", lambda m: m.write("dev/dri/renderD128", mode=0)),
        ("no-kfd", lambda m: (m.root / "dev/kfd").unlink()),
        ("runtime", lambda m: m.tool("rocminfo", "HSA_STATUS_ERROR_OUT_OF_RESOURCES", 1)),
        ("hung", lambda m: m.script("rocminfo", "sleep 60")),
    ],
)
def test_broken_amd_drivers(machine, cause, plant):
    plant(machine.amd(1))
    assert machine.state(seconds=2 if cause == "hung" else 60).amd.problem.cause == cause


def test_hidden_amd_gpus(machine):
    machine.amd(2).write("sys/class/kfd/kfd/topology/nodes/2/properties", mode=0)
    gpus = machine.write("dev/dri/renderD129", mode=0).state().gpus
    assert [(gpu.arch, gpu.hidden) for gpu in gpus] == [("gfx90a", False), ("gfx90a", True)]


def test_nothing_is_known_of_a_node_that_was_not_asked():
    assert NodeState({}).target == Target()


def test_damaged_readings_raise_nothing(machine):
    machine.nvidia({}, nvlink="GPU 0: A100 (UUID: x)\n Link 0: 25 GB/s\n").amd(1)
    machine.tool("rocminfo", ROCMINFO).tool("rocm-smi", ROCM_SMI).hide_nvidia(1)
    machine.infiniband("mlx5_0")
    readings = (
        machine.tool("dmesg", "[1.0] NVRM: Xid (PCI:0:1): 79").state(HEALTH_SECTIONS).readings
    )
    assert set(readings) == {section.name for section in HEALTH}
    spec = NodeClass(nodes="n", cpu="zen2", glibc="2.28", driver="535", gpu={"model": "A100"})
    noise = st.text(max_size=9) | st.sampled_from(["N/A", "9" * 5000, "\n", "²", "<", "\0", "[]"])

    @settings(max_examples=300)
    @given(st.sampled_from(sorted(readings)), st.floats(0, 1), st.integers(0, 60), noise)
    def damage(name, where, length, insert):
        text = readings[name].text
        at = int(where * len(text))
        damaged = Reading("ok", 0, text[:at] + insert + text[at + length :])
        state = NodeState(readings | {name: damaged})
        assert node_data(state)["nvidia"]["status"] in ("ok", "absent", "error")
        assert isinstance(state.target, Target)
        assert list(check_hardware("n", "c", spec, state))
        assert list(check_health("n", state, SlurmNode("n", gres=(Gres("gpu", "a100", 2),))))

    damage()
