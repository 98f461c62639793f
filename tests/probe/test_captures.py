"""Real tools' output, replayed through the section scripts."""

import csv
import re
import shutil
from collections import Counter

import pytest

from gpuprov.probe.frame import Reading
from gpuprov.probe.gpus import cards_among
from gpuprov.probe.modules import parse_available
from gpuprov.probe.mounts import parse_mounts
from gpuprov.probe.slurm import parse_nodes
from gpuprov.resources.gpus.health.probe import parse_xids
from gpuprov.slurm.nodes import Gres, parse_gres
from tests.probe.machine import Machine


def ok(text):
    return Reading("ok", 0, text)


def replayed(capture, folder):
    folder.mkdir()
    machine, kind = Machine(folder), capture.parent.name
    if kind == "kfd-topology":
        shutil.copytree(capture, machine.root / "sys/class/kfd/kfd/topology")
        return machine.write("dev/kfd").state(["amd"])
    text = capture.read_text()
    if kind == "cpuinfo":
        return machine.write("proc/cpuinfo", text).state(["system"])
    if kind == "nvidia-xml":
        return machine.tool("nvidia-smi", text).state(["nvidia"])
    if kind == "rocm-version":
        machine.write("opt/rocm/.info/version", text)
    elif kind == "amd-smi":
        machine.script(kind, f'[ "$1" = {re.split("[-_]", capture.name)[0]} ] && cat {capture}')
    else:
        machine.tool(kind, text)
    return machine.state(["amd", "toolkits"])


def expected_memory(text, count):
    if groups := re.findall(r"(\d+) \((\d+) nodes\)", text):
        return Counter({int(size): int(nodes) for size, nodes in groups})
    sizes = [int(size) for size in text.split(",")]
    return Counter(sizes * (count // len(sizes)))


def check_row(row, state):
    if row["file"].startswith("cpuinfo"):
        assert (state.cpu.microarch, state.cpu.model) == (row["arch"], row["model"])
        return
    stack = state.nvidia if row["file"].startswith("nvidia") else state.amd
    count = int(row["gpu_count"] or 0)
    assert (stack.status, len(stack.gpus)) == ("ok" if count else "absent", count)
    assert stack.driver == row["driver_version"]
    assert state.nvidia.cuda == row["cuda_version"]
    for column in ("model", "arch"):
        if row[column]:
            assert {getattr(gpu, column) for gpu in stack.gpus} == {row[column]}
    if memory := row["memory_mib_per_gpu"]:
        assert Counter(gpu.memory_mib for gpu in stack.gpus) == expected_memory(memory, count)
    if (row["note"] or "").startswith("ROCm"):
        assert f"ROCm {stack.rocm}" == row["note"]


def test_every_row_of_the_expected_values(captures, tmp_path, subtests):
    with (captures / "EXPECTED.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert len(rows) >= 43
    for number, row in enumerate(rows):
        row = {key: None if value == "-" else value for key, value in row.items()}
        with subtests.test(row["file"]):
            check_row(row, replayed(captures / row["file"], tmp_path / str(number)))


def test_partitions_are_counted_as_their_cards(captures, tmp_path):
    state = replayed(captures / "kfd-topology/mi308-partitioned", tmp_path / "node")
    assert cards_among(state.gpus) == 8


def test_mig_devices(captures, tmp_path):
    state = replayed(captures / "nvidia-xml/a100-80gb-mig_535.54.03.xml", tmp_path / "node")
    assert [(gpu.arch, gpu.mig) for gpu in state.gpus] == [("sm_80", (19968,) * 4)]


@pytest.mark.parametrize(
    ("name", "cause", "detail"),
    [
        ("cannot-communicate", "not-loaded", "not loaded"),
        ("device-handle-unknown-error", "no-handle", "0000:09:00.0"),
        ("err-in-table_525.125.06", "sensor", "ERR!"),
        ("gpu-lost", "lost", "0000:05:00.0"),
        ("inforom-warning-after-table_460.32.03", "inforom", "0008:00:00.0"),
        ("mismatch-one-line", "mismatch", "mismatch"),
        ("mismatch-with-library-version_570", "mismatch", "570.124"),
        ("no-devices", "no-devices", "no devices"),
    ],
)
def test_each_error_text_has_its_own_diagnosis(captures, tmp_path, name, cause, detail):
    text = (captures / "nvidia-errors" / f"{name}.txt").read_text()
    nvidia = Machine(tmp_path).tool("nvidia-smi", text, 255).state(["nvidia"]).nvidia
    assert (nvidia.status, nvidia.problem.cause) == ("error", cause)
    assert detail in nvidia.problem.reason


def test_cuda_toolkits(captures, tmp_path):
    machine = Machine(tmp_path)
    for number, capture in enumerate(sorted((captures / "cuda-version").iterdir())):
        folder, text = f"usr/local/cuda-{number}", capture.read_text()
        if capture.name.startswith("nvcc"):
            machine.write(f"{folder}/bin/nvcc", f"#!/bin/sh\ncat {capture}\n", 0o755)
        else:
            machine.write(f"{folder}/version{capture.suffix}", text)
    versions = [toolkit.version for toolkit in machine.state().nvidia.toolkits]
    assert versions == ["10.1", "12.0", "11.8.0", "12.8.2", "9.0.176"]


@pytest.mark.parametrize(
    ("name", "code", "bus"),
    [
        ("xid13-dmesg-decode-iso", 13, "0000:38:00.0"),
        ("xid79-fallen-off-bus", 79, "0000:ca:00.0"),
        ("xid119-dmesg-T", 119, "0000:9b:00.0"),
        ("fallen-off-bus-no-xid-multiline", 79, "0000:b3:00.0"),
    ],
)
def test_xids(captures, tmp_path, name, code, bus):
    machine = Machine(tmp_path).tool("dmesg", (captures / f"nvidia-xid/{name}.log").read_text())
    xids = parse_xids(machine.state(["kernel-log"]).readings["kernel-log"])
    assert (code, bus) in {(xid.code, xid.bus) for xid in xids}


def test_slurm_nodes(captures):
    def nodes(name):
        return parse_nodes(ok((captures / "slurm-scontrol" / name).read_text()))

    drained = nodes("drain-gres-count-low_24.05.txt")["node-dev-1-68"]
    assert (drained.state, drained.is_down) == (("IDLE", "DRAIN"), False)
    assert drained.reason == "gres/gpu count reported lower than configured (0 < 1)"
    old = nodes("rtx2080ti_19.05.5.txt")["node-2080ti-3"]
    assert (old.gres, old.cpus, old.memory_mib) == ((Gres("gpu", "rtx2080ti", 4),), 40, 92000)
    assert (old.features, old.partitions) == ((), ("compute", "lab-compute"))
    assert nodes("rtx8000_20.11.8.txt")["test-node"].features == ("x86_64", "turing", "48gb")
    one_a_line = nodes("oneliner-testcluster_24.11.7.txt")
    assert (len(one_a_line), one_a_line["na1"].gres) == (20, ())
    mig = (captures / "slurm-scontrol/a100-mig-gres-line-only.txt").read_text().strip()
    assert [(gres.type, gres.count) for gres in parse_gres(mig.removeprefix("Gres="))] == [
        ("3g.40gb", 8),
        ("2g.20gb", 8),
        ("1g.10gb", 16),
    ]


def test_terse_module_listings(captures):
    def listed(name):
        return parse_available((captures / "modules" / f"{name}.txt").read_text())

    assert listed("tcl3-terse-avail") == ("foo/1.1", "foo/1.2")
    assert len(listed("lmod-terse-avail-andes")) == 14
    assert listed("lmod-terse-avail-aliases")[:3] == ("Rstats/2.1.5", "a/13.1.23", "a/13.2.345")
    hidden = listed("lmod-terse-avail-hidden")
    assert hidden[:2] == ("PrgEnv", "admin/admin-1.0")
    assert "hidden/.1.0" not in hidden


def test_mounts(captures):
    mounts = parse_mounts(ok("".join(f.read_text() for f in (captures / "mounts").iterdir())))
    assert {path: mount.type for path, mount in mounts.items() if mount.network} == {
        "/soft": "gpfs",
        "/arf": "lustre",
        "/sa/net": "nfs",
        "/users": "nfs",
    }
    assert mounts["/arf"].source.endswith("@o2ib2:/lustre1/arf")
