"""The other tools, tuned, reading what drift reads of a compute node. They judge none of it."""

import json
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path

import yaml

from benchmarks.fleet.cluster import GPU, LOGIN, ROOT, Cluster
from benchmarks.fleet.jobs import Job, Output
from gpuprov.connectors.fanout import AT_ONCE
from gpuprov.probe.frame import Section, probe_script, read_answers
from gpuprov.site.nodes import fold
from gpuprov.workflows.drift.collecting import questions

# The probe's commands, one by one.
ITEMS = (
    "sed '/^$/q' /proc/cpuinfo",
    "uname -srm",
    "getconf GNU_LIBC_VERSION",
    "cat /etc/os-release",
    "cat /proc/meminfo",
    "cd /sys/bus/pci/devices && grep . */vendor */device */class",
    "cat /proc/driver/nvidia/version /proc/driver/nvidia/gpus/*/information",
    "ls -l /dev/nvidia*",
    "nvidia-smi -q -x",
    "nvidia-smi --query-gpu=compute_cap --format=csv,noheader",
    "cat /usr/local/cuda*/version.json /opt/rocm*/.info/version || true",
    "cat /proc/self/mounts",
    f"cat {ROOT}/.gpuprov",
)

_ANSIBLE_CFG = """\
[defaults]
forks = {forks}
gathering = explicit
interpreter_python = /usr/bin/python3
internal_poll_interval = 0.01
timeout = 120
[ssh_connection]
pipelining = true
ssh_args = -F {folder}/peers.ssh -o ControlMaster=auto -o ControlPersist=1h
control_path = {folder}/%%p
"""
_PYINFRA_DEPLOY = """\
from pyinfra import host
from pyinfra.facts.server import Command

answer = host.get_fact(Command, {probe!r})
print("".join(f"{{host.name}}: {{line}}\\n" for line in answer.splitlines()), end="")
"""

Lines = Mapping[str, list[str]]


def clush(cluster: Cluster) -> Job:
    probe = _written(cluster, "probe.sh", _probe(cluster))
    ssh = f"-F {cluster.folder}/peers.ssh"
    words = ["clush", "-S", f"-f{AT_ONCE}", "-t120", "-o", ssh, "-w", fold(cluster.nodes), "sh"]
    return _job(cluster, f"{shlex.join(words)} <{probe}", partial(_answered, cluster, _labelled))


def plain_pyinfra(cluster: Cluster) -> Job:
    data = {"ssh_config_file": f"{cluster.folder}/peers.ssh"}
    hosts = _written(cluster, "hosts.py", f"nodes = {(cluster.nodes, data)!r}")
    config = _written(cluster, "config.py", "CONNECT_TIMEOUT = 120")
    deploy = _written(cluster, "probe.py", _PYINFRA_DEPLOY.format(probe=_probe(cluster)))
    command = f"pyinfra -y --config={config} --parallel={AT_ONCE} {hosts} {deploy}"
    return _job(cluster, command, partial(_answered, cluster, _labelled))


def ansible_one_task(cluster: Cluster) -> Job:
    probe = _written(cluster, "probe.sh", _probe(cluster))
    task = {"command": {"cmd": "sh", "stdin": f"{{{{ lookup('file', '{probe}') }}}}"}}
    return _job(cluster, _playbook(cluster, "one", [task]), partial(_answered, cluster, _results))


def ansible_task_per_item(cluster: Cluster) -> Job:
    def all_ran(output: Output) -> bool:
        done = set(re.findall(rf"^(\w+) +: ok={len(ITEMS)} ", output.stdout, re.MULTILINE))
        lines = _results(output)
        return all(node in done and GPU in "".join(lines[node]) for node in cluster.nodes)

    return _job(cluster, _playbook(cluster, "items", [{"shell": item} for item in ITEMS]), all_ran)


def _job(cluster: Cluster, command: str, did_its_work: Callable[[Output], bool]) -> Job:
    """The time includes the one login, as gpuprov's does."""
    script = f"ssh -F {cluster.folder}/peers.ssh {LOGIN} true && exec {command}"
    variables = {"ANSIBLE_CONFIG": f"{cluster.folder}/ansible.cfg", "LC_ALL": "C.UTF-8"}
    return Job(["sh", "-c", script], did_its_work, variables=cluster.variables | variables)


def _playbook(cluster: Cluster, name: str, tasks: Iterable[object]) -> str:
    _written(cluster, "ansible.cfg", _ANSIBLE_CFG.format(forks=AT_ONCE, folder=cluster.folder))
    hosts = _written(cluster, "hosts.ini", "\n".join(cluster.nodes))
    play = _written(cluster, f"{name}.yaml", yaml.safe_dump([{"hosts": "all", "tasks": tasks}]))
    return f"ansible-playbook -v -i {hosts} {play}"


def _written(cluster: Cluster, name: str, text: str) -> Path:
    (cluster.folder / name).write_text(text)
    return cluster.folder / name


def _sections(cluster: Cluster) -> list[Section]:
    return questions(cluster.site, cluster.site.nodes)(cluster.nodes[-1])


def _probe(cluster: Cluster) -> str:
    return probe_script(_sections(cluster), cluster.site.probe_timeout) + "\n"


def _answered(cluster: Cluster, split: Callable[[Output], Lines], output: Output) -> bool:
    sections, lines = _sections(cluster), split(output)
    return all(
        GPU in readings["nvidia"].text and all(r.status == "ok" for r in readings.values())
        for readings in (read_answers(sections, lines[node]) for node in cluster.nodes)
    )


def _labelled(output: Output) -> Lines:
    lines = defaultdict(list)
    for node, line in re.findall(r"^(\w+): (.*)", output.stdout, re.MULTILINE):
        lines[node].append(line)
    return lines


def _results(output: Output) -> Lines:
    lines = defaultdict(list)
    for node, result in re.findall(r"^changed: \[(\w+)\] => (.*)", output.stdout, re.MULTILINE):
        lines[node] += json.loads(result)["stdout_lines"]
    return lines
