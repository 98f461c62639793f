"""A lab whose site goes back and forth between two versions, and what must hold in it."""

import hashlib
import os
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

from gpuprov.lab.folder import remove
from tests.faults.machines import Disk
from tests.faults.steps import PATIENCE_SECONDS, Step, Tripwire, steps_of
from tests.integration.building import output_in_env
from tests.integration.people import edit_site, key
from tests.integration.warm_root import ROOT

SITE = """
scheduler: {partition: gpu}
login: {nodes: head}
compute: {plain: {nodes: gpu1, cpu: zen2, glibc: "2.28"}}
envs: {ml: {file: env.yaml, checks: [env true]}}
"""
NODES = ("head", "gpu1")
ADMIN = "labadmin"

_OWN_KEY = f"{key('added-by-hand')}\n"
_VERSION = "python -c 'import marker, ssl, importlib.metadata as m; print(m.version(\"marker\"))'"
_VARYING = re.compile(r"generation\.json|uv_cache\.json|conda-meta/history|RECORD")


class Cluster:
    def __init__(self, lab, mirror, template):
        self.lab, self.mirror = lab, mirror
        self.disk = Disk(lab, NODES)
        self.wires = [Tripwire(lab, node) for node in NODES]
        self.root = self.disk.path(ROOT)
        self.generations = self.root / "generations/ml_plain"
        self.ssh = self.disk.path(f"/home/{ADMIN}/.ssh")
        self.output = lab.folder.parent / "deploy.log"
        self.wheels = {version: mirror.add("marker", version) for version in "12"}
        self.locks, self.contents, self.keys, self.hosts = {}, {}, {}, {}
        for part, place in (("linked", self.root), ("unpacked", self.root / "cache/unpacked")):
            subprocess.run(["cp", "-aT", template / part, place], check=True)
        self.package = next(self.root.glob("cache/unpacked/*/conda/*/*/*/noarch/tzdata-*"))
        # With numbers of one length, a file has the same size in every generation.
        self.host("head").check_output(
            f"mkdir -p {ROOT}/generations/ml_plain/builds/1000 .ssh && "
            "printf %%s %s >.ssh/authorized_keys",
            _OWN_KEY,
        )
        self.wanted = "2"

    def rehearsed(self):
        self._rehearse()
        self.steps = self._rehearse()
        return self

    def host(self, node):
        if node not in self.hosts:
            self.hosts[node] = self.lab.host(node)
        return self.hosts[node]

    def ask_for_a_change(self):
        """Another wheel and another key, with something of every other kind left to do."""
        self.wanted = "1" if self.wanted == "2" else "2"
        wheel = self.wheels[self.wanted]
        pip = f"pip: ['marker @ {self.mirror.url}/{wheel.name}']"
        (self.lab.folder / "env.yaml").write_text(f"dependencies: [python=3.11, {{{pip}}}]")
        edit_site(self.lab, users={ADMIN: {"keys": [key("kept"), key(self.wanted)]}})
        if self.wanted in self.locks:
            self._lock.write_text(self.locks[self.wanted])
        cached = f"files/{hashlib.sha256(wheel.read_bytes()).hexdigest()}"
        for path in (
            self.root / "cache" / cached,
            Path(self.lab.env["GPUPROV_CACHE"], cached),
            self.root / "conda/.condarc",
            *self.root.glob("tools/agent-*"),
            *self.root.glob("cache/files/*/agent.tar.gz"),
            self.package,
            *self.ssh.glob("cluster_user_sshd*"),
            *sorted(self.generations.glob("1*"))[:-3],
        ):
            if path != self.published:
                remove(path)

    @property
    def published(self):
        link = self.root / "envs/ml_plain"
        return self.generations / link.readlink().name if link.is_symlink() else None

    @contextmanager
    def deploying(self, files=None):
        """A deploy, and its steps as they happen. When the block ends, nothing is held up."""
        number = max(int(build.name) for build in self.generations.glob("builds/*")) + 1
        new, log = self.generations / str(number), self.generations / f"builds/{number}/log"
        inside = (
            "lib/libz.so.1",
            "bin/python3.11",
            "conda-meta/frozen",
            ".gpuprov/generation.json",
        )
        files = (files or {}) | {Step("gpu1", f"{path} appears"): new / path for path in inside}
        files[Step("head", "a package is half unpacked")] = self.package
        for wire in self.wires:
            wire.arm()
        with self.output.open("w") as output:
            command = ("pyinfra", "-y", self.lab.inventory, "deploys/gpu_env.py")
            deploy = self.lab.popen(*command, stdout=output)
        try:
            yield deploy, steps_of(deploy, self.output, self.wires, log, files)
            for wire in self.wires:
                wire.disarm()
            deploy.wait(PATIENCE_SECONDS)
        finally:
            deploy.kill()
            for wire in self.wires:
                wire.disarm()

    def assert_whole(self):
        """The env and the keys are each wholly of one version. Returns the two versions."""
        version = output_in_env(self.host("gpu1"), _VERSION)
        # A build that outlives its controller may publish at any moment.
        files = sizes(self.published)
        faults = [differences(files, reference) for reference in self.contents.values()]
        assert not min(faults, key=len), f"{self.published.name} is damaged"
        keys = (self.ssh / "authorized_keys").read_text()
        assert keys in self.keys, keys
        return version, self.keys[keys]

    def assert_one_run_converges(self):
        done = self.lab.deploy(timeout=PATIENCE_SECONDS)
        assert done.returncode == 0, done.stderr
        assert self.assert_whole() == (self.wanted, self.wanted)
        assert (self.root / "conda/.condarc").read_text() == self.condarc
        host_key = self.ssh / "cluster_user_sshd"
        public = self.host("gpu1").check_output("ssh-keygen -yf .ssh/cluster_user_sshd")
        assert host_key.with_suffix(".pub").read_text().split()[:2] == public.split()[:2]

    def _rehearse(self):
        """An undisturbed deploy shows the steps, and what the result should be."""
        self.ask_for_a_change()
        with self.deploying() as (deploy, happening):
            steps = list(happening)
        assert deploy.returncode == 0, self.output.read_text()
        self.locks[self.wanted] = self._lock.read_text()
        self.contents[self.wanted] = sizes(self.published)
        self.condarc = (self.root / "conda/.condarc").read_text()
        keys = (self.ssh / "authorized_keys").read_text()
        held = {line.split()[1] for line in keys.splitlines()}
        assert held == {key(name).split()[1] for name in ("added-by-hand", "kept", self.wanted)}
        self.keys[keys] = self.wanted
        return steps

    @property
    def _lock(self):
        return self.lab.site.locks / "ml_plain.lock"


def sizes(tree):
    top = str(tree)
    paths = (f"{folder}/{name}" for folder, _, names in os.walk(top) for name in names)
    return {p.removeprefix(top): os.lstat(p).st_size for p in paths if not _VARYING.search(p)}


def differences(files, reference):
    """Bytecode may be missing, which only costs time, but it may not be cut short."""
    return [
        (path, files.get(path), size)
        for path, size in reference.items()
        if files.get(path) != size and (path in files or not path.endswith(".pyc"))
    ]
