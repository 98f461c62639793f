"""An Xid stays in the kernel's log after its repair. The node and scontrol are stand-ins."""

import json
import os

import pytest
from click.testing import CliRunner

from gpuprov.cli import main
from gpuprov.probe.parts import section_of_parts
from gpuprov.resources.gpus.health.repairs import RECORD
from tests.probe.machine import HEALTH_SECTIONS, Machine

SITE = "scheduler: {partition: gpu}\ncompute: {a100: {nodes: gpu1}}"
XID = "NVRM: Xid (PCI:0000:1a:00): 119, pid=1"
SXID = "nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, Link 30 LTSSM Fault Up"
LOST = """NVRM: The NVIDIA GPU 0000:b3:00.0
               NVRM: (PCI ID: 10de:26b5) installed in this system has
               NVRM: fallen off the bus and is not responding to commands."""
NHC = 'NHC: check_cmd_status:  1 (expected 0) returned by "/g/bin/gpu_health --nhc".'
BOOT_ID = "proc/sys/kernel/random/boot_id"
SCONTROL = """
[ ! -e {0}/refuse-$1 ] || exit 1
[ "$1" = show ] || {{ echo "${{4#Reason=}}" >{0}/reason; exit; }}
reason=$(cat {0}/reason)
# As a real Slurm has a node that was resumed a moment ago.
[ -n "$reason" ] && state=IDLE+DRAIN || state=IDLE+NOT_RESPONDING
echo "NodeName=gpu1 State=$state Gres=gpu:1"
[ -z "$reason" ] || echo "   Reason=$reason [root@2030-01-01T00:00:00]"
"""


class Node(Machine):
    def __init__(self, folder, site):
        super().__init__(folder)
        self.site, self.lines = site, []
        self.record = self.root / RECORD.relative_to("/")
        self.nvidia({}).script("scontrol", SCONTROL.format(self.root))
        self.write(BOOT_ID, "first\n").write("run/other").resume()

    def log(self, line):
        self.lines.append(f"[199000.{len(self.lines):06}] {line}\n")
        return self.tool("dmesg", "".join(self.lines))

    def resume(self):
        return self.write("reason")

    def health(self, *options):
        env = {"PATH": f"{self.bin}:{os.environ['PATH']}", "SLURMD_NODENAME": "gpu1"}
        arguments = ["health", str(self.site.path), *options]
        return CliRunner(catch_exceptions=False).invoke(main, arguments, env=env)

    def reason_after_check(self):
        self.health("--drain")
        return (self.root / "reason").read_text().strip()


@pytest.fixture
def node(tmp_path, make_site, monkeypatch):
    node = Node(tmp_path, make_site(SITE))
    sections = {name: section_of_parts(name, sysroot=node.root) for name in HEALTH_SECTIONS}
    monkeypatch.setattr("gpuprov.cli.health.HEALTH", list(sections.values()))
    monkeypatch.setattr("gpuprov.cli.health.KERNEL_LOG", sections["kernel-log"])
    monkeypatch.setattr("gpuprov.resources.gpus.health.repairs.RECORD", node.record)
    return node


@pytest.mark.parametrize(
    ("line", "name"), [(XID, "Xid 119"), (SXID, "SXid 20034"), (LOST, "Xid 79")]
)
def test_each_xid_drains_once(node, line, name):
    assert name in node.log(line).reason_after_check()
    assert node.resume().reason_after_check() == ""
    assert name in node.log(line).reason_after_check()
    assert name in node.resume().log(line).reason_after_check()


def test_an_xid_joins_gpuprovs_own_drain(node):
    node.nvidia({"ecc_errors/volatile/dram_uncorrectable": "2"})
    assert "more" not in node.reason_after_check()
    assert node.log(XID).reason_after_check().endswith("; and 1 more, which gpu_health lists")
    assert node.nvidia({}).resume().reason_after_check() == ""


def test_an_xid_outlasts_someone_elses_drain_however_long(node):
    assert node.write("reason", "new disk").log(XID).reason_after_check() == "new disk"
    assert "Xid 119" in node.write("proc/uptime", "900000.0 1").resume().reason_after_check()


def test_nhc_is_failed_until_an_admin_resumes_the_node(node):
    """NHC resumes a node as soon as its checks pass."""
    node.log(XID)
    for reason in ("", "", NHC, NHC):
        assert node.write("reason", reason).health("--nhc").exit_code == 1
    assert node.resume().health("--nhc").exit_code == 0


def test_a_failed_drain_or_a_silent_slurm_is_no_resume(node):
    assert node.log(XID).write("refuse-update").reason_after_check() == ""
    (node.root / "refuse-update").unlink()
    assert "Xid 119" in node.reason_after_check()
    assert node.write("refuse-show").health("--nhc").exit_code == 1


def test_a_repair_can_be_recorded_by_hand(node):
    result = node.log(XID).health("--repaired", "--json")
    [finding] = json.loads(result.stdout)["findings"]
    assert (result.exit_code, finding["severity"]) == (0, "info")
    assert node.log(XID).health("--nhc").exit_code == 1
    assert node.health("--repaired", "--drain").exit_code == 2


@pytest.mark.parametrize(
    ("change", "drains"),
    [
        ({}, False),
        ({"boot_id": "earlier"}, True),
        ({"schema": 2}, True),
        ({"repaired_until": "soon"}, True),
    ],
)
def test_only_a_sound_record_of_this_boot_counts(node, change, drains):
    record = {"schema": 1, "boot_id": "first", "repaired_until": 199000.5} | change
    node.log(XID).write(node.record, json.dumps(record))
    assert bool(node.reason_after_check()) == drains


@pytest.mark.parametrize("umask", [0, 0o077])
def test_all_may_read_the_record_and_only_its_owner_write(node, umask):
    before = os.umask(umask)
    try:
        node.log(XID).health("--drain")
    finally:
        os.umask(before)
    modes = [path.stat().st_mode & 0o777 for path in (node.record.parent, node.record)]
    assert modes == [0o755, 0o644]


def test_a_record_that_cannot_be_written_stops_no_drain(node):
    result = node.log(XID).write("run/gpuprov").health("--drain")
    assert "Drained gpu1." in result.stderr
    assert "cannot be written" in result.stderr
