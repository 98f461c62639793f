import pytest

from gpuprov.probe.frame import Reading
from gpuprov.probe.modules import Modules, parse_modules
from gpuprov.probe.mounts import MOUNTS, Mount, parse_mounts
from gpuprov.probe.slurm import nodes_section, parse_nodes
from gpuprov.resources.conda.probe import Conda, conda_section, parse_conda
from gpuprov.slurm.nodes import Gres, parse_gres
from tests.probe.machine import Machine

NODE = """NodeName=gpu1 CoresPerSocket=8
   CPUAlloc=0 CPUTot=16
   AvailableFeatures=rome,gpu=A100
   Gres=gpu:A100:4(S:0,1),shard:8
   RealMemory=512000 AllocMem=0
   State={state} ThreadsPerCore=1 NextState=RESUME
   Partitions=gpu,debug
   Reason=State=DOWN is a joke [root@2026-01-05T10:00:00]
"""


def ok(text):
    return Reading("ok", 0, text)


def test_slurm_nodes_from_a_folder_that_is_not_on_the_path(tmp_path):
    machine = Machine(tmp_path)
    machine.write("my slurm/scontrol", f"#!/bin/sh\necho '{NODE.format(state='IDLE')}'", 0o755)
    (absent,) = machine.read([nodes_section(None)]).values()
    (reading,) = machine.read([nodes_section(str(machine.root / "my slurm"))]).values()
    node = parse_nodes(reading)["gpu1"]
    assert (absent.status, parse_nodes(absent)) == ("absent", {})
    assert (node.features, node.partitions) == (("rome", "gpu=A100"), ("gpu", "debug"))
    assert (node.gpus, node.cpus, node.memory_mib) == ((Gres("gpu", "A100", 4),), 16, 512000)
    assert (node.state, node.reason) == (("IDLE",), "State=DOWN is a joke")


@pytest.mark.parametrize(
    ("state", "down", "off"),
    [
        ("MIXED+DRAIN", False, False),
        ("DOWN*+DRAIN", True, False),
        ("IDLE*", True, False),
        ("IDLE+NOT_RESPONDING", True, False),
        ("IDLE+POWER", False, True),
        ("IDLE+CLOUD+POWERED_DOWN", False, True),
        ("ALLOCATED#", False, True),
        ("MIXED+POWER_DOWN", False, False),
    ],
)
def test_slurm_states(state, down, off):
    node = parse_nodes(ok(NODE.format(state=state)))["gpu1"]
    assert (node.is_down, node.is_powered_off) == (down, off)


def test_gres_forms():
    assert parse_gres("gpu,gpu:2,gpu:3090:8,gpu:t4,disk:ssd:no_consume:4K") == (
        Gres("gpu", None, 1),
        Gres("gpu", None, 2),
        Gres("gpu", "3090", 8),
        Gres("gpu", "t4", 1),
        Gres("disk", "ssd", 4096),
    )


def test_conda_absent_half_installed_and_whole(tmp_path):
    machine = Machine(tmp_path)
    prefix = f"{machine.root}/miniforge3"

    def conda(given=prefix):
        return parse_conda(machine.read([conda_section(given)])["conda"])

    assert conda() == Conda("absent")
    for record in ("conda-25.7.0-py312_0", "conda-libmamba-solver-25.4-0", "python-3.12.11-h9e_0"):
        machine.write(f"miniforge3/conda-meta/{record}.json")
    assert conda().status == "error"
    machine.write("miniforge3/bin/conda", mode=0o755).write("miniforge3/envs/a/conda-meta/history")
    assert conda() == conda(None) == Conda("ok", prefix, "25.7.0", "3.12.11", (f"{prefix}/envs/a",))


@pytest.mark.parametrize(
    ("banner", "system", "version"),
    [
        ("\nModules based on Lua: Version 8.6.19  2022-03-22", "lmod", "8.6.19"),
        ("Modules Release 5.2.0 (2022-11-08)", "tcl", "5.2.0"),
        ("VERSION=3.2.10\nDATE=2012-12-21", "tcl", "3.2.10"),
    ],
)
def test_modules(banner, system, version):
    listing = "/apps:\nGCC/\nGCC/12(@GCC/12.3)\nGCC/12.3(default) <L>\n.old/1 <H>\nStdEnv\n"
    parts = {"version": banner, "path": "/apps:/more", "default": "StdEnv", "available": listing}
    reading = ok("".join(f"==> {name} <==\n{text}\n" for name, text in parts.items()))
    assert parse_modules(reading) == Modules(
        "ok", system, version, ("/apps", "/more"), ("StdEnv",), ("GCC/12.3", "StdEnv")
    )


def test_mounts(tmp_path):
    table = "auto /my\\040data autofs rw 0 0\nnas:/d /my\\040data nfs4 rw,hard 0 0\n"
    assert parse_mounts(ok(table)) == {"/my data": Mount("nas:/d", "nfs4", ("rw", "hard"), True)}
    assert parse_mounts(Reading("timeout", None, "")) is None
    assert parse_mounts(Machine(tmp_path).read([MOUNTS])["mounts"])["/proc"].type == "proc"
