from dataclasses import replace

from gpuprov.probe.frame import Reading
from gpuprov.probe.state import NodeState
from gpuprov.resources.profiles.probe import parse_profile
from gpuprov.workflows.drift.normalize import normalize
from tests.probe.machine import HASWELL
from tests.workflows.drift.readings import node, parts


def steadied(readings):
    return {name: normalize(name, reading) for name, reading in readings.items()}


def hardware(readings):
    state = NodeState(readings)
    return state.cpu, state.os, replace(state.nvidia, conditions=())


def busy(number):
    gpu = {"uuid": f"GPU-{number}", "processes/process_info/process_name": f"train{number}"}
    meminfo = f"MemTotal:  104858{number} kB\nMemFree:   {number} kB\nHugePages_Free:   {number}"
    system = parts({"cpuinfo": f"cpu MHz\t\t: {number}.0\n{HASWELL}", "/proc/meminfo": meminfo})
    mounts = f"n:/a /a nfs4 rw,clientaddr=10.0.0.{number} 0 0\nt /run/user/{number} tmpfs rw 0 0\n"
    scratch = {"mount /scratch": parts({"type": "xfs", "usage": f"4096 99 {number} 1 9 9"})}
    return node(gpus=[gpu], system=system, **scratch) | {"mounts": node(mounts=mounts)["mounts"]}


def test_like_nodes_read_alike_and_say_what_they_said():
    assert steadied(busy(1)) == steadied(busy(2))
    assert hardware(steadied(busy(1))) == hardware(busy(1))
    assert "train" not in str(steadied(busy(1)))


def test_real_output_means_the_same(captures):
    logs = [path.read_text() for path in (captures / "nvidia-xml").iterdir()]
    cpus = [path.read_text() for path in (captures / "cpuinfo").iterdir()]
    assert logs
    assert cpus
    for readings in (
        *({"nvidia": parts({"nvidia-smi": log, "nvidia-smi exit": 0})} for log in logs),
        *({"system": parts({"cpuinfo": text, "uname": "Linux 5 x86_64"})} for text in cpus),
    ):
        assert hardware(steadied(readings)) == hardware(readings)


def test_a_token_that_a_profile_prints_is_not_kept():
    reading = Reading("error", 1, "curl: https://me:s3cret@example.org failed")
    assert normalize("profile site", reading).text == "curl: https://***@example.org failed"
    assert "s3cret" not in parse_profile(reading).problem
