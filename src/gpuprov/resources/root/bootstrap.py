"""What a cluster needs before it can build: a base conda, build tools and the agent."""

import io
import tarfile
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from rattler.package_streaming import extract

from gpuprov import node
from gpuprov.envs.channels import Channels
from gpuprov.envs.digest import digest
from gpuprov.envs.downloads import Artifact, Downloads
from gpuprov.envs.lock import CondaPackage
from gpuprov.envs.solve_conda import CondaSolver
from gpuprov.hardware.cpu import family
from gpuprov.hardware.target import Target
from gpuprov.node.atomic import replacing
from gpuprov.site import RootSettings

MICROMAMBA = "micromamba >=2.9,<3"
TOOLS = ("python 3.12.*", "uv >=0.12", MICROMAMBA)

_OLDEST_GLIBC = "2.17"

Files = Mapping[str, str | bytes]


def tools_folder(root: str, platform: str) -> str:
    return f"{root}/tools/{platform}-{digest(TOOLS)[:8]}"


def agent_folder(root: str) -> str:
    return f"{root}/tools/agent-{_agent_files()[0]}"


def agent_file_count() -> int:
    return len(_agent_files()[1])


@dataclass(frozen=True)
class Bootstrap:
    """Packages from conda-forge, fit for every node of one CPU family."""

    site: RootSettings
    cpu: str

    @property
    def channels(self) -> Channels:
        return Channels(("conda-forge",), self.site.network.conda_mirror)

    @property
    def downloads(self) -> Downloads:
        return Downloads(self.site.cache, self.site.network)

    def solve(self, specs: Sequence[str], glibc: str | None = None) -> tuple[CondaPackage, ...]:
        target = Target(cpu=family(self.cpu), glibc=glibc or _OLDEST_GLIBC)
        return CondaSolver(self.downloads, self.channels, target).solve(specs)

    def base(self, glibc: str | None) -> tuple[CondaPackage, ...]:
        version = self.site.conda.version
        return self.solve([f"conda={version}"] if version else ["conda", TOOLS[0]], glibc)

    def micromamba(self) -> Artifact:
        """The bare program, as a node may have nothing that unpacks a conda package."""
        package = next(p for p in self.solve([MICROMAMBA]) if p.name == "micromamba")
        archive = self.channels.artifact(package)

        def unpacked() -> Path:
            """Anew each time, since only the archive has a checksum."""
            program = self.downloads.folder("programs") / package.sha256
            with tempfile.TemporaryDirectory(dir=program.parent) as work:
                extract(self.downloads.local_copy(archive), Path(work))
                return Path(work, "bin", "micromamba").replace(program)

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
    files = node.program("agent", "**/*.py", "**/*.sh", "agent/*.txt")
    return digest(files), files
