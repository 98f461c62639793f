"""The lines have the forms that NVIDIA's drivers log."""

import pytest

from gpuprov.findings import Finding
from gpuprov.resources.gpus.health.xid import check_xids
from tests.probe.machine import Machine

GPU = "NVRM: Xid (PCI:0000:1a:00): "
SWITCH = "nvidia-nvswitch0: SXid (PCI:0000:05:00.0): "
FATAL = "RLW_SRC_TRACK  Fatal   XC0 i0 Link 01 (0x021425c6 0x00000001)"
NONFATAL = "RLW_SRC_TRACK Nonfatal XC1 i0 Link 12 (0x040988e2 0x00000008)"


@pytest.fixture
def found(tmp_path):
    machine = Machine(tmp_path)

    def found(*lines):
        machine.tool("dmesg", "".join(f"[199000.{n:06}] {line}\n" for n, line in enumerate(lines)))
        outcomes = check_xids("gpu1", machine.state(["kernel-log"]).readings["kernel-log"])
        return [(each.severity, each.actual) for each in outcomes if isinstance(each, Finding)]

    return found


def test_the_xids_that_need_a_reset_are_errors(found):
    codes = (46, 136, 155, 156, 158)
    assert [each[0] for each in found(*(f"{GPU}{code}, pid=1" for code in codes))] == ["error"] * 5


@pytest.mark.parametrize(
    ("text", "severity"),
    [(FATAL, "error"), (NONFATAL, "warning"), (f"pid=7, name=Nonfatal XC0, {FATAL}", "error")],
)
def test_an_nvlink_5_xid_goes_by_what_its_line_says(found, text, severity):
    lines = (f"{GPU}{code}, {text}" for code in range(144, 151))
    assert [each[0] for each in found(*lines)] == [severity] * 7


def test_a_later_nonfatal_xid_does_not_hide_a_fatal_one(found):
    assert found(f"{GPU}145, {FATAL}", *[f"{GPU}145, {NONFATAL}"] * 2) == [
        ("error", "GPU 0000:1a:00.0: Xid 145, fatal NVLink fault"),
        ("warning", "GPU 0000:1a:00.0: Xid 145, non-fatal NVLink fault, logged 2 times"),
    ]


@pytest.mark.parametrize(
    ("text", "severity", "said"),
    [
        ("20034, Fatal, Link 30 LTSSM Fault Up", "error", "fatal: LTSSM Fault Up"),
        ("29999, Fatal, Link 02 a new fault (First)", "error", "fatal: a new fault"),
        ("12028, Non-fatal, Link 32 PRIV error (First)", "warning", "non-fatal: PRIV error"),
        ("22013, Non-fatal, Link 57 DLREQ interrupt", "info", "non-fatal: DLREQ interrupt"),
        ("20001, Correctable, Link 03 TX Replay Error", "info", "correctable: TX Replay Error"),
        ("10004, NVSWITCH Temperature 101C", "warning", "NVSWITCH Temperature 101C"),
    ],
)
def test_an_sxid_is_one_finding_with_its_register_dump(found, text, severity, said):
    code = text[:5]
    dump = f"{code}, Severity 1 Engine instance 30 Sub-engine instance 00", f"{code}, Data {{0x1}}"
    assert found(*(SWITCH + line for line in (text, *dump))) == [
        (severity, f"NVSwitch 0000:05:00.0: SXid {code}, {said}")
    ]
