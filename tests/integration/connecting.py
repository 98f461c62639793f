"""What the tests of the connectors share. A fleet needs gevent's patches, so runs apart."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from textwrap import dedent, indent

import yaml

_FLEET = """\
import json, sys
from pathlib import Path
from gpuprov.concurrency import patch_standard_library
patch_standard_library()
from gpuprov import fleet as fleets
import gevent
from gpuprov.connectors.shell import Shell
from gpuprov.errors import RemoteError
from gpuprov.probe.frame import Section
from gpuprov.site import load_site

def probe(script):
    states, unreached = fleet.probe(lambda node: [Section("it", script)])
    answers = {{node: state.readings["it"].text.strip() for node, state in states.items()}}
    return answers | {{node: vars(why) for node, why in unreached.items()}}

with fleets.connect(load_site(sys.argv[1]), sys.argv[2:]) as fleet:
{body}
print(json.dumps(result))
"""


def connecting(lab, ssh_config="", **connection):
    """Variables for a run with these connection settings, and lines ahead of the ssh config."""
    config, overlay = lab.folder / "ssh_config", lab.folder / "overlay.yaml"
    config.write_text(f"{dedent(ssh_config)}\nHost *\n{lab.ssh_config.read_text()}")
    settings = yaml.safe_load(lab.lab.folder.overlay.read_text())
    settings["connection"] = {"ssh_config": str(config), "timeout": 60} | connection
    overlay.write_text(yaml.safe_dump(settings))
    return {"GPUPROV_OVERLAY": str(overlay)}


def fleet_command(lab, body, limit=()):
    """`body` has `fleet` and `probe(script)`, and sets `result`."""
    return (
        sys.executable,
        "-c",
        _FLEET.format(body=indent(dedent(body), "    ")),
        lab.site_file,
        *limit,
    )


def in_fleet(lab, body, env, limit=(), **options):
    done = lab.run(*fleet_command(lab, body, limit), env=env, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def probe(lab, env, script="hostname", limit=(), **options):
    return in_fleet(lab, f"result = probe({script!r})", env, limit, **options)


def deploy(lab, code, env, *arguments, **options):
    file = lab.folder / "deploy.py"
    file.write_text(f"from pyinfra.operations import files, server\n{dedent(code)}")
    return lab.deploy(*arguments, deploy=file, env=env, **options)


def logins(lab, node):
    return (lab.logs / f"sshd-{node}.log").read_text().count("Accepted publickey")


@contextmanager
def sshd_with(lab, node, settings):
    def restart(text):
        config.write_text(text)
        lab.fault(node, "sshd-stopped")
        lab.lab.running().clear_faults(node)

    config = lab.path("/etc/ssh/sshd_config", node)
    usual = config.read_text()
    restart(f"{settings}\n{usual}")
    try:
        yield
    finally:
        restart(usual)


def new_key(path, passphrase=""):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", path], check=True)
    return path.with_name(f"{path.name}.pub").read_text()


@contextmanager
def needing_host_certificates(lab, folder):
    """Gives the variables of a controller that knows an authority, and no host's key."""
    (folder / "known").write_text(f"@cert-authority * {new_key(folder / 'authority')}")
    env = connecting(lab, f"UserKnownHostsFile {folder}/known")
    assert lab.run("ssh", "-F", lab.folder / "ssh_config", "head", "true").returncode == 255
    signing = ["-q", "-s", folder / "authority", "-h", "-I", "lab", "-n", "127.0.0.1"]
    subprocess.run(["ssh-keygen", *signing, lab.lab.folder.common / "ssh/host_key.pub"], check=True)
    with ExitStack() as stack:
        for node in lab.site.nodes:
            stack.enter_context(sshd_with(lab, node, "HostCertificate /.lab/ssh/host_key-cert.pub"))
        yield env


@contextmanager
def needing_an_open_master(lab, folder):
    """Gives the variables of a controller that cannot log in, beside a login that is open."""
    socket = folder / "s"
    env = connecting(lab, f"Host head\n ControlPath {socket}\n PubkeyAuthentication no")
    assert lab.run("ssh", "-F", lab.folder / "ssh_config", "head", "true").returncode == 255
    with lab.popen("ssh", "-M", "-N", "-S", socket, "head") as master:
        try:
            eventually(socket.exists)
            yield env
            assert master.poll() is None
        finally:
            master.terminate()


def processes(containing, in_file="cmdline"):
    found = []
    for file in Path("/proc").glob(f"[0-9]*/{in_file}"):
        try:
            if containing in file.read_bytes().replace(b"\0", b" ").decode(errors="replace"):
                found.append(int(file.parent.name))
        except OSError:
            continue
    return found


def kill_its_ssh(pid):
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        with suppress(ProcessLookupError):
            os.kill(int(child), signal.SIGKILL)


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
