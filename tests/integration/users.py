"""Acting as a cluster's user."""

import re
import shlex
import socket
import zipfile
from contextlib import contextmanager

from tests.integration.building import eventually
from tests.integration.warm_root import ROOT


def as_user(lab, node, user="labuser"):
    """A function that runs bash on a node, with the commands on its PATH.

    A lab started without root has the first admin alone, who then plays every user.
    """
    host = lab.host(node, user if has_users(lab) else None)
    return lambda script: host.run(f"PATH={ROOT}/bin:$PATH bash -c {shlex.quote(script)}")


def has_users(lab):
    return lab.path("/home/labuser", lab.site.nodes[0]).exists()


def job_of(lab, submitted):
    number = re.search(r"Submitted job (\d+)", submitted.stdout)[1]
    return next(job for job in lab.jobs() if job["JobId"] == number)


def log_of(lab, submitted, node=None):
    path = re.search(r"^Log: (.*)", submitted.stdout, re.MULTILINE)
    assert path, submitted.stderr
    return lab.path(path[1], node).read_text()


@contextmanager
def following(lab, directions):
    """Runs the printed ssh command, on a free port. Gives the address and the token."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = re.search(r"^  (ssh .*)", directions, re.MULTILINE)[1].replace("8888", str(port))
    url = f"http://localhost:{port}"
    with lab.popen(*shlex.split(command)) as ssh:
        try:
            eventually(lambda: lab.run("curl", "-sf", f"{url}/api").returncode == 0, 120)
            yield url, re.search(r"token=(\w+)", directions)[1]
        finally:
            ssh.terminate()


def wheel(lab, name, requires=""):
    """The path on the nodes of a new wheel, with a module and a command of this name."""
    path, info = f"/shared/{name}-1.0-py3-none-any.whl", f"{name}-1.0.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"
    files = {
        f"{name}.py": "import sys\n\ndef main():\n    print(sys.prefix)\n",
        f"{info}/METADATA": metadata + (requires and f"Requires-Dist: {requires}\n"),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{file},,\n" for file in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(lab.path(path), "w") as archive:
        for file, text in files.items():
            archive.writestr(zipfile.ZipInfo(file), text)
    return path
