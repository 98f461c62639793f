import pytest

from gpuprov.findings import Report, sentence
from gpuprov.resources.gpus.hardware import check_hardware
from gpuprov.site.nodes import NodeClass
from tests.probe.machine import Machine

NOT_LOADED = "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver."


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.fixture(scope="module")
def two_a100s(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("node"))
    return machine.tool("getconf", "glibc 2.28").nvidia({}, {}).state()


def compared(state, **declared):
    report = Report()
    report.add(*check_hardware("gpu1", "big", NodeClass(nodes="gpu1", **declared), state))
    return report


def said(report):
    return [(finding.severity, sentence(finding)) for finding in report.findings]


def test_a_node_as_declared_passes_every_check(two_a100s):
    gpu = {"model": "A100", "count": 2, "arch": "sm_80"}
    report = compared(two_a100s, cpu="haswell", glibc="2.28", driver="535", gpu=gpu)
    assert (report.exit_status, len(report.passed)) == (0, 7)
    assert compared(two_a100s, cpu="x86_64_v3").exit_status == 0


@pytest.mark.parametrize(
    ("declared", "severity", "actual", "wanted"),
    [
        ({"cpu": "zen2"}, "error", "CPU haswell", "zen2"),
        ({"cpu": "ivybridge"}, "warning", "CPU haswell", "ivybridge"),
        ({"glibc": "2.34"}, "error", "glibc 2.28", "2.34"),
        ({"glibc": "2.17"}, "warning", "glibc 2.28", "2.17"),
        ({"driver": "535.10"}, "error", "NVIDIA driver 535.104.05", "535.10"),
        ({"gpu": {"count": 4}}, "error", "GPU count 2", "4"),
        ({"gpu": {"arch": "sm_90"}}, "error", "GPU architecture sm_80", "sm_90"),
        ({"gpu": {"type": "V100"}}, "error", "GPU architecture sm_80", "sm_70"),
        ({"gpu": {"model": "A10"}}, "error", "the node has 2 x NVIDIA A100-SXM4-40GB", "A10"),
        ({"gpu": {"model": "MI210"}}, "error", "the node has 2 x NVIDIA A100-SXM4-40GB", "MI210"),
    ],
)
def test_each_difference(two_a100s, declared, severity, actual, wanted):
    report = compared(two_a100s, **declared)
    assert said(report) == [(severity, f"{actual}, but class big wants {wanted}")]


def test_missing_gpus(machine):
    state = machine.state()
    ((severity, text),) = said(compared(state, gpu={"model": "A100", "count": 4}))
    assert severity == "error"
    assert text == "the node has no GPU and no GPU driver, but class big wants 4 x A100"
    assert compared(state).exit_status == 0


def test_a_driver_with_nothing_to_drive_matters_only_where_gpus_are_declared(machine):
    state = machine.tool("nvidia-smi", NOT_LOADED, 9).state()
    assert (compared(state).exit_status, compared(state, gpu={"count": 1}).exit_status) == (0, 1)


def test_a_broken_driver_is_one_error_even_where_nothing_is_declared(machine):
    text = (
        "Failed to initialize NVML: Driver/library version mismatch\nNVML library version: 550.54"
    )
    state = machine.nvidia({}).tool("nvidia-smi", text, 18).state()
    for report in (compared(state), compared(state, gpu={"count": 1}, driver="550")):
        ((severity, text),) = said(report)
        assert severity == "error"
        assert "(535.104.05)" in text
        assert "(550.54)" in text


def test_gpus_that_slurm_hides_are_no_alarm_but_a_missing_one_still_is(machine):
    state = machine.nvidia({}).hide_nvidia(1).hide_nvidia(2).state()
    assert compared(state, gpu={"model": "A100", "count": 3}, driver="535").exit_status == 0
    assert compared(state, gpu={"model": "A100", "count": 4}).exit_status == 1


def test_a_display_card_beside_the_declared_ones_is_no_alarm(machine):
    state = machine.nvidia({}, {"product_name": "T400", "pci/pci_device_id": "1FB210DE"}).state()
    assert compared(state, gpu={"model": "A100", "count": 1}).exit_status == 0
    assert compared(state, gpu={"model": "A100", "count": 2}).exit_status == 1


def test_amd_models_that_share_a_pci_id_are_unchecked_not_wrong(machine):
    state = machine.amd(2, device="66a1", target=90006).state()
    assert compared(state, gpu={"model": "MI50", "count": 2}).exit_status == 0
    assert compared(state, gpu={"model": "MI60", "count": 2}).exit_status == 3
    assert compared(state, gpu={"model": "MI100", "count": 2}).exit_status == 1


def test_what_cannot_be_read_is_unchecked(machine):
    state = machine.write("proc/cpuinfo").tool("getconf", "", 1).state()
    report = compared(state, cpu="zen2", glibc="2.28")
    assert ([each.check for each in report.unchecked], report.exit_status) == (["cpu", "glibc"], 3)
