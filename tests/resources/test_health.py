import pytest

from gpuprov.findings import Report
from gpuprov.resources.gpus.health import check_health
from gpuprov.slurm.nodes import SlurmNode, parse_gres
from tests.probe.machine import HEALTH_SECTIONS, Machine, bus

WIDTH = "pci/pci_gpu_link_info/link_widths/current_link_width"
REASON = "clocks_event_reasons/clocks_event_reason_"
MIG_ON = {"mig_mode/current_mig": "Enabled", "mig_mode/pending_mig": "Enabled"}
SPLIT = MIG_ON | {"mig_devices/mig_device": [{"fb_memory_usage": {"total": "9856 MiB"}}] * 3}


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def examined(machine, gres=None):
    slurm_node = None if gres is None else SlurmNode("gpu1", gres=parse_gres(gres))
    report = Report()
    report.add(*check_health("gpu1", machine.state(HEALTH_SECTIONS), slurm_node))
    return report


def found(report):
    assert all(finding.fix for finding in report.findings)
    return [(finding.check, finding.severity) for finding in report.findings]


def links(*active, model="A100-SXM4-40GB"):
    return "".join(
        f"GPU {index}: {model} (UUID: GPU-{index})\n"
        + "".join(f"\t Link {n}: {'25 GB/s' if n < up else '<inactive>'}\n" for n in range(12))
        for index, up in enumerate(active)
    )


def test_a_healthy_nvidia_node(machine):
    report = examined(machine.nvidia({}, {}, nvlink=links(12, 12)), "gpu:a100:2")
    assert report.exit_status == 0
    assert {"nvidia.ecc", "nvidia.nvlink", "slurm.gres"} < {each.check for each in report.passed}


def test_real_healthy_nodes_raise_no_error(captures, machine):
    warned = {}
    for capture in (captures / "nvidia-xml").iterdir():
        machine.tool("nvidia-smi", capture.read_text(), cases={"nvlink": ""})
        report = examined(machine)
        assert "nvidia.responsive" in {passed.check for passed in report.passed}
        if graver := [each for each in found(report) if each[1] != "info"]:
            warned[capture.name] = graver
    # These six really do work through x1 risers.
    assert warned == {"6x-gtx1070_384.66.xml": [("nvidia.pcie", "warning")]}


@pytest.mark.parametrize(
    ("values", "check", "severity"),
    [
        ({"ecc_errors/volatile/dram_uncorrectable": "2"}, "ecc", "error"),
        ({"ecc_errors/volatile/double_bit/total": "1"}, "ecc", "error"),
        ({"ecc_errors/aggregate/sram_threshold_exceeded": "Yes"}, "ecc", "error"),
        ({"ecc_errors/aggregate/sram_uncorrectable_parity": "1"}, "ecc", "info"),
        ({"remapped_rows/remapped_row_failure": "Yes"}, "remapped-rows", "error"),
        ({"remapped_rows/remapped_row_pending": "Yes"}, "remapped-rows", "error"),
        ({"remapped_rows/remapped_row_unc": "1"}, "remapped-rows", "info"),
        ({"retired_pages/pending_blacklist": "Yes"}, "retired-pages", "error"),
        ({"retired_pages/double_bit_retirement/retired_count": "60"}, "retired-pages", "error"),
        ({WIDTH: "8x"}, "pcie", "warning"),
        ({f"{REASON}hw_thermal_slowdown": "Active"}, "slowdown", "warning"),
        ({"persistence_mode": "Disabled"}, "persistence", "info"),
        ({"mig_mode/pending_mig": "Enabled"}, "mig", "warning"),
        (MIG_ON, "mig", "warning"),
        ({"fabric/state": "In Progress"}, "fabric", "error"),
        ({"fabric/state": "Completed", "fabric/status": "Timeout"}, "fabric", "error"),
        ({"fabric/state": "Completed", "fabric/health/bandwidth": "Degraded"}, "fabric", "warning"),
        ({"gpu_recovery_action": "Reboot"}, "responsive", "error"),
        ({"gpu_reset_status/reset_required": "Yes"}, "responsive", "error"),
        ({"fan_speed": "GPU is lost"}, "responsive", "error"),
    ],
)
def test_each_fault_is_found_on_its_gpu(machine, values, check, severity):
    report = examined(machine.nvidia({}, values))
    assert found(report) == [(f"nvidia.{check}", severity)]
    assert report.findings[0].actual.startswith(f"GPU {bus(1)}: ")
    assert f"nvidia.{check}" not in {passed.check for passed in report.passed}


def test_no_alarm_for_a_geforce_an_idle_link_or_a_power_cap(machine):
    geforce = {
        "ecc_errors/volatile/dram_uncorrectable": "N/A",
        "remapped_rows/remapped_row_unc": "N/A",
        f"{REASON}sw_power_cap": "Active",
        "performance_state": "P8",
        WIDTH: "4x",
    }
    report = examined(machine.nvidia(geforce))
    assert (found(report), [each.check for each in report.unchecked]) == ([], ["nvidia.pcie"])
    assert "nvidia.ecc" not in {passed.check for passed in report.passed}


def test_a_gpu_on_the_bus_that_the_driver_lacks(machine):
    report = examined(machine.nvidia({}).pci(1))
    assert found(report) == [("nvidia.count", "error")]
    assert bus(1) in report.findings[0].actual


def test_hidden_gpus_are_unchecked(machine):
    report = examined(machine.nvidia({}).hide_nvidia(1), "gpu:2")
    assert (found(report), [each.check for each in report.unchecked]) == ([], ["nvidia.hidden"])


def test_the_kernel_module_against_the_library(machine):
    assert found(examined(machine.nvidia({}, module="535.54.03"))) == [("nvidia.module", "error")]


@pytest.mark.parametrize(
    ("status", "down"),
    [
        (links(12, 10), True),
        (links(12, 0), True),
        (links(8, 8), False),
        (links(12, 12, 0, model="A100 80GB PCIe"), False),
    ],
    ids=["two down", "all down", "unwired", "no bridge"],
)
def test_nvlink(machine, status, down):
    report = examined(machine.nvidia({}, {}, nvlink=status))
    assert found(report) == [("nvidia.nvlink", "warning")] * down


@pytest.mark.parametrize(
    ("seconds", "code", "severity"),
    [(199000, 79, "error"), (10, 79, "warning"), (199000, 31, "info"), (199000, 999, "warning")],
)
def test_xids_by_kind_and_age(machine, seconds, code, severity):
    line = f"[{seconds}.000001] NVRM: Xid (PCI:0000:1a:00): {code}, pid=1\n"
    report = examined(machine.nvidia({}).tool("dmesg", line * 3))
    assert found(report) == [("nvidia.xid", severity)]


def test_a_log_that_cannot_be_read_is_unchecked(machine):
    machine.nvidia({}).tool("dmesg", "", 1).tool("journalctl", "")
    assert [each.check for each in examined(machine).unchecked] == ["nvidia.xid"]
    machine.tool("journalctl", "[ 199999.1] gpu1 kernel: NVRM: Xid (PCI:0000:1a:00): 48, pid=1\n")
    assert found(examined(machine)) == [("nvidia.xid", "error")]


@pytest.mark.parametrize(
    ("gpu", "gres", "severities"),
    [
        ({}, "gpu:2", ["error"]),
        ({}, "", ["warning"]),
        ({}, "gpu:v100:1", ["error"]),
        ({}, "gpu:big:1,shard:8", []),
        (SPLIT, "gpu:a100_2g.10gb:3", []),
        (SPLIT, "gpu:a100:1", ["warning"]),
    ],
)
def test_gres_against_the_hardware(machine, gpu, gres, severities):
    assert found(examined(machine.nvidia(gpu), gres)) == [("slurm.gres", s) for s in severities]


def test_a_healthy_amd_node(machine):
    report = examined(machine.amd(2), "gpu:mi210:2")
    assert (report.exit_status, len(report.passed)) == (0, 7)


@pytest.mark.parametrize(
    ("plant", "check", "severity"),
    [
        (lambda m: m.ras(1, "gfx_err_count", "ue: 1\nce: 0\n"), "ecc", "error"),
        (lambda m: m.ras(1, "gpu_vram_bad_pages", "0x01 : 0x1000 : P\n"), "bad-pages", "error"),
        (lambda m: m.ras(1, "gpu_vram_bad_pages", "0x01 : 0x1000 : F\n"), "bad-pages", "error"),
        (lambda m: m.ras(1, "gpu_vram_bad_pages", "0x01 : 0x1000 : R\n"), "bad-pages", "info"),
        (lambda m: m.pci(2, "1002", "740f", "038000"), "count", "error"),
        (lambda m: m.write("dev/kfd", mode=0), "driver", "error"),
        (lambda m: m.write("opt/rocm/.info/version", "7.2.0"), "rocm", "warning"),
    ],
)
def test_each_amd_fault(machine, plant, check, severity):
    assert found(examined(plant(machine.amd(2)))) == [(f"amd.{check}", severity)]


@pytest.mark.parametrize(("driver", "rocm"), [("", "6.2.4"), ("6.16.6", "9.0.0")])
def test_versions_that_the_table_lacks_are_unchecked(machine, driver, rocm):
    report = examined(machine.amd(1, driver=driver, rocm=rocm))
    assert (found(report), [each.check for each in report.unchecked]) == ([], ["amd.rocm"])


def test_a_gpu_with_mig_on_has_no_nvlinks_to_lose(machine):
    assert found(examined(machine.nvidia({}, SPLIT, {}, nvlink=links(12, 0, 12)))) == []
