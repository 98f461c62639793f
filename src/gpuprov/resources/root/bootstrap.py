"""What a cluster needs before it can build: a base conda, build tools and the agent."""

import io
import subprocess
import sys
import tarfile
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from gpuprov.envs.digest import digest
from gpuprov.envs.downloads import Artifact, Downloads
from gpuprov.envs.lock import CondaPackage, read_lock, write_lock
from gpuprov.envs.root_locks import TOOLS, RootRequest, conda_forge
from gpuprov.errors import GpuprovError, InputError
from gpuprov.node import program
from gpuprov.node.atomic import replacing
from gpuprov.resources import Node
from gpuprov.site import RootSettings

_LOCKING = threading.RLock()
# In a process of its own, since it would hold the interpreter's lock for over a second.
_EXTRACT = "import sys; from rattler.package_streaming import extract; extract(*sys.argv[1:])"

Files = Mapping[str, str | bytes]


def tools_folder(root: str, platform: str) -> str:
    return f"{root}/tools/{platform}-{digest(TOOLS)[:8]}"


def agent_folder(root: str) -> str:
    return f"{root}/tools/agent-{_agent_files()[0]}"


def agent_file_count() -> int:
    return len(_agent_files()[1])


def locked_packages(node: Node, request: RootRequest) -> tuple[CondaPackage, ...]:
    """Without a valid lock it makes one, as for an env."""
    with _LOCKING:
        if not (lock := request.valid_lock()):
            lock = request.solve(read_lock(request.lock_path))
            try:
                write_lock(request.lock_path, lock)
            except InputError as error:  # A checkout that is read-only can still be deployed.
                node.warn(f"{request.label} is not locked: {error}")
        return lock.conda


def micromamba(site: RootSettings, tools: Sequence[CondaPackage]) -> Artifact:
    """The bare program, as a node may have nothing that unpacks a conda package."""
    package = next(each for each in tools if each.name == "micromamba")
    archive, downloads = conda_forge(site).artifact(package), Downloads(site.cache, site.network)

    def unpacked() -> Path:
        """Anew each time, since only the archive has a checksum."""
        path = downloads.folder("programs") / package.sha256
        with tempfile.TemporaryDirectory(dir=path.parent) as work:
            source = downloads.local_copy(archive)
            command = [sys.executable, "-P", "-c", _EXTRACT, str(source), work]
            if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
                raise GpuprovError(f"could not unpack {source}:", *done.stderr.splitlines()[-1:])
            return Path(work, "bin", "micromamba").replace(path)

    return replace(archive, name="micromamba", key=package.sha256[:16], origin=unpacked)


def agent(downloads: Downloads) -> Artifact:
    return code_archive(downloads, "agent", *_agent_files())


def code_archive(downloads: Downloads, name: str, key: str, files: Files) -> Artifact:
    def packed() -> Path:
        path = downloads.folder("programs") / f"{name}-{key}.tar.gz"
        with replacing(path) as draft, tarfile.open(draft, "w:gz") as tar:
            for member, content in files.items():
                data = content.encode() if isinstance(content, str) else content
                entry = tarfile.TarInfo(member)
                entry.size = len(data)
                tar.addfile(entry, io.BytesIO(data))
        return path

    return Artifact(f"{name}.tar.gz", key, packed)


@cache
def _agent_files() -> tuple[str, Files]:
    """Their digest, and the files."""
    files = program("agent", "**/*.py", "**/*.sh", "agent/*.txt")
    return digest(files), files
