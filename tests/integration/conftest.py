"""Labs for tests: `make_lab` for one test, `make_module_lab` for all the tests of a file.

    lab = make_lab('''
        scheduler: {partition: gpu}
        login: {nodes: head}
        compute: {rome: {nodes: "gpu[1-2]", cpu: zen2, gpu: {model: A100, count: 2}}}
    ''', files={"env.yaml": "..."}, lab="sudo: true")

Text gets a schema, the name `test` and the root `/shared/gpuprov`, unless it has its own.
The path of a site file or inventory may stand in its place; that site is copied, with its folder.
With `warm=True` that root starts with conda, the build tools and the packages of Python 3.11.

A test with the mark `also_on("24.11")` runs once more, as a slow test, on that release of Slurm
with accounting enforced. `pytest --slurm=24.11` puts all the other tests' labs on it.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from textwrap import dedent

import paramiko
import pytest
import yaml
from testinfra.backend.paramiko import ParamikoBackend
from testinfra.host import Host

from gpuprov.lab import Lab
from gpuprov.lab.folder import remove
from gpuprov.site import load_site
from gpuprov.site.load import overlaid
from gpuprov.site.locate import site_file
from gpuprov.site.yamlfile import read_yaml
from tests.integration import warm_root

CHECKOUT = Path(__file__).parents[2]
CACHE = CHECKOUT / ".cache"
INVENTORY = """\
from pathlib import Path

from gpuprov.inventory import groups

globals().update(groups(Path(__file__).parent / "site" / "site.yaml"))
"""
# A job that forgets the site's account lands in the first of these.
ACCOUNTING = {
    "accounts": ["personal", "mine"],
    "qos": {"normal": {"MaxWall": "12:00:00", "MaxSubmitJobsPerUser": 50}},
}


class _Backend(ParamikoBackend):
    """testinfra's own reads the caller's ssh config and agent, and checks no host key."""

    @cached_property
    def client(self):
        client = paramiko.SSHClient()
        client.load_system_host_keys(str(self.known_hosts))
        client.connect("127.0.0.1", allow_agent=False, banner_timeout=self.timeout, **self.login)
        client.get_transport().sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return client


class LabHandle:
    """A running lab. `folder` holds its site file. Commands run in CHECKOUT."""

    def __init__(self, top):
        self.folder = top / "site"
        self.site_file = self.folder / "site.yaml"
        self.inventory = top / "inventory.py"
        self.inventory.write_text(INVENTORY)
        self.lab = Lab(load_site(self.site_file), top / "lab")
        self.lab.folder.tools = Path(os.environ.get("GPUPROV_LAB_TOOLS") or CACHE / "lab-tools")
        self.ssh_config = self.lab.folder.ssh_config
        self.logs = self.lab.folder.logs
        self._backends = []

    @property
    def site(self):
        """The site as commands in the lab now see it."""
        return load_site(self.site_file, self.lab.folder.overlay)

    @property
    def env(self):
        env = self.lab.environment()
        path = [str(self.lab.folder.bin), os.path.dirname(sys.executable), env["PATH"]]
        cache = os.environ.get("GPUPROV_CACHE") or str(CACHE / "gpuprov")
        return env | {"PATH": os.pathsep.join(path), "GPUPROV_CACHE": cache}

    def popen(self, *command, env=None, **options):
        """Start a command on the controller, with its stderr merged into a stdout pipe."""
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(list(map(str, command)), **self._options(env, output | options))

    def run(self, *command, env=None, **options):
        """Run a command on the controller. `env` adds to the lab's variables."""
        defaults = {"capture_output": True, "timeout": 1800}
        return subprocess.run(list(map(str, command)), **self._options(env, defaults | options))

    def deploy(self, *arguments, deploy="deploys/gpu_env.py", **options):
        """Run pyinfra, with -y unless the run is --dry, which -y would blind."""
        yes = [] if "--dry" in arguments else ["-y"]
        return self.run("pyinfra", *yes, *arguments, self.inventory, deploy, **options)

    def gpuprov(self, *arguments, **options):
        """Name the site as `lab.inventory` or `lab.site_file`."""
        return self.run("gpuprov", *arguments, **options)

    def host(self, node, user=None):
        """A node, for testinfra. The user is the first admin, unless another is named."""
        running = self.lab.running()
        backend = _Backend(running.node(node).name, timeout=60)
        backend.login = {
            "port": running.node(node).ssh_port,
            "username": user or running.plan.admin,
            "key_filename": str(self.lab.folder.key),
        }
        backend.known_hosts = self.ssh_config.with_name("known_hosts")
        host = Host(backend)
        backend.set_host(host)
        self._backends.append(backend)
        return host

    def fault(self, node, kind, value=None):
        self.lab.running().fault(node, kind, value)

    def clear_faults(self):
        self.lab.running().clear_faults()

    def slurm(self, *command):
        """The output of one of Slurm's commands, run as its administrator."""
        return self.lab.running().slurm(*command)

    def jobs(self):
        """Every job so far, oldest first, with scontrol's keys: JobName, JobState, NodeList..."""
        return self.lab.running().jobs()

    def path(self, node_path, node=None):
        """Where a node's file is on this machine. Links still point as they do on the node."""
        return self.lab.running().path(str(node_path), node)

    def close(self):
        for backend in self._backends:
            if "client" in vars(backend):
                backend.client.close()
        self.lab.down()
        remove(self.lab.folder.path / "nodes")
        remove(self.lab.folder.shared)

    def _options(self, env, options):
        stdin = {} if "input" in options else {"stdin": subprocess.DEVNULL}
        return {"cwd": CHECKOUT, "text": True, "env": self.env | (env or {})} | stdin | options


def _with_defaults(text, **defaults):
    text = dedent(text)
    absent = [key for key in defaults if not re.search(rf"^{key}:", text, re.MULTILINE)]
    return "".join(f"{key}: {defaults[key]}\n" for key in absent) + text


def _write_site(folder, site, files, lab):
    if isinstance(site, Path):
        source = site_file(CHECKOUT / site)
        shutil.copytree(source.parent, folder, ignore=shutil.ignore_patterns(".*"))
        texts = {"site.yaml": source.read_text()}
    else:
        texts = {"site.yaml": _with_defaults(site, schema=1, name="test", root="/shared/gpuprov")}
    if lab is not None:
        texts["lab.yaml"] = _with_defaults(lab, schema=1)
    for name, text in (texts | (files or {})).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(dedent(text))


def _choose_slurm(folder, release):
    """What the test's own lab.yaml says of Slurm still holds."""
    if release and load_site(folder / "site.yaml").scheduler:
        path = folder / "lab.yaml"
        chosen = {"schema": 1, "slurm": {"version": release, "accounting": ACCOUNTING}}
        own = read_yaml(path).data if path.exists() else {}
        path.write_text(yaml.safe_dump(overlaid(chosen, own), sort_keys=False))


def _labs(tmp_path_factory, release):
    with ExitStack() as stack:

        def make(site, files=None, lab=None, warm=False):
            top = tmp_path_factory.mktemp("lab")
            _write_site(top / "site", site, files, lab)
            _choose_slurm(top / "site", release)
            handle = LabHandle(top)
            stack.callback(handle.close)
            handle.lab.up(tied=True)
            return warm_root.warm(handle, make, top.parent) if warm else handle

        yield make


def pytest_generate_tests(metafunc):
    mark, once = map(metafunc.definition.get_closest_marker, ("also_on", "once"))
    if mark and not once and "slurm_release" in metafunc.fixturenames:
        others = [pytest.param(release, marks=pytest.mark.slow) for release in mark.args]
        usual = pytest.param(None, id=pytest.HIDDEN_PARAM)
        metafunc.parametrize("slurm_release", [usual, *others], indirect=True, scope="module")


@pytest.fixture(scope="module")
def slurm_release(request):
    """None for this machine's own, without accounting."""
    return getattr(request, "param", None) or request.config.getoption("--slurm")


@pytest.fixture
def make_lab(tmp_path_factory, slurm_release):
    yield from _labs(tmp_path_factory, slurm_release)


@pytest.fixture(scope="module")
def make_module_lab(tmp_path_factory, slurm_release):
    yield from _labs(tmp_path_factory, slurm_release)
