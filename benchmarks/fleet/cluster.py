"""The lab that every tool runs on, and the way to it: always through the login node."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml

from benchmarks.fleet.delay import LOOPBACK, delayed
from gpuprov.lab import Lab
from gpuprov.site import Site, load_site

LOGIN = "head"
ROOT = "/shared/gpuprov"
GPU = "A100"

_SITE = """\
schema: 1
name: fleet
root: {root}
shared_root: true
probe_timeout: 120
connection: {{timeout: 120}}
login: {{nodes: {login}}}
compute:
  rome: {{nodes: "n[1-{size}]", cpu: zen2, driver: 535.104.05, gpu: {{model: {gpu}, count: 4}}}}
envs: {{tiny: {{file: tiny.yaml}}}}
"""
_INVENTORY = "from gpuprov.inventory import groups\nglobals().update(groups({site!r}))\n"
_LINK = """\
Host {login}
    Port {port}
    UserKnownHostsFile {folder}/known_hosts
"""
# gpuprov arranges this by itself. Without it, the login node's MaxStartups turns the peers away.
_ONE_LOGIN = """\
    ControlMaster auto
    ControlPath {folder}/login
    ControlPersist 1h
Host * !{login}
    ProxyCommand ssh -F /dev/null -S {folder}/login -o ProxyCommand=false -W %h:%p {login}
"""


@dataclass(frozen=True)
class Cluster:
    """Some of the lab's nodes, over one link."""

    site: Site
    folder: Path
    """Has `inventory.py` for gpuprov, and `peers.ssh`, the others' ssh config."""
    variables: dict[str, str]

    @property
    def nodes(self) -> list[str]:
        return list(self.site.class_of)


@contextmanager
def running_lab(folder: Path, size: int) -> Iterator[Lab]:
    lab = Lab(_site(folder, size), folder / "lab", say=print)
    with lab.borrowed():
        yield lab


@contextmanager
def cluster_of(lab: Lab, size: int, delay_ms: int = 0) -> Iterator[Cluster]:
    port = direct = lab.running().node(LOGIN).ssh_port
    if delay_ms:
        port = delayed(direct, delay_ms)
    site = _site(lab.folder.path.parent, size)
    # Not in the lab's folder, whose path may be too long for a socket's.
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        known = lab.folder.ssh_config.with_name("known_hosts").read_text()
        known = known.replace(f"[{LOOPBACK}]:{direct},", f"[{LOOPBACK}]:{port},")
        link = _LINK.format(login=LOGIN, port=port, folder=folder)
        one_login = _ONE_LOGIN.format(login=LOGIN, folder=folder)
        the_rest = f"Host *\n{lab.folder.ssh_config.read_text()}"
        overlay = yaml.safe_load(lab.folder.overlay.read_text())
        overlay["connection"] = {"ssh_config": str(folder / "gpuprov.ssh")}
        for name, text in {
            "known_hosts": known,
            "gpuprov.ssh": link + the_rest,
            "peers.ssh": link + one_login + the_rest,
            "overlay.yaml": yaml.safe_dump(overlay),
            "inventory.py": _INVENTORY.format(site=str(site.path)),
        }.items():
            (folder / name).write_text(text)
        variables = lab.environment() | {"GPUPROV_OVERLAY": os.fspath(folder / "overlay.yaml")}
        yield Cluster(site, folder, variables)


def _site(folder: Path, size: int) -> Site:
    (folder / "tiny.yaml").write_text("dependencies: [python=3.11]\n")
    (folder / "site.yaml").write_text(_SITE.format(root=ROOT, login=LOGIN, size=size, gpu=GPU))
    return load_site(folder / "site.yaml")
