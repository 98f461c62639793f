"""gpuprov itself, as a site installs it in ROOT/tool."""

import re
from collections.abc import Iterator
from functools import cache, partial
from importlib import metadata

from gpuprov import node
from gpuprov.envs.digest import digest
from gpuprov.envs.downloads import Artifact, Downloads, file_name
from gpuprov.envs.root_locks import TOOLS
from gpuprov.envs.solve_pip import PipSolver
from gpuprov.hardware.target import Target
from gpuprov.resources.root.bootstrap import code_archive
from gpuprov.site import RootSettings

PYTHON = "3.12"
"""That of `TOOLS`."""

# Only a wheel has the starter, the example sites of `gpuprov init`.
_LEFT_OUT = re.compile(r"^starter/|(^|/)(__pycache__/|\.)")


def code_folder(root: str) -> str:
    return f"{root}/tool/code/{_code_key()}"


def code_file_count() -> int:
    return len(_code_files())


def libraries_folder(root: str, platform: str) -> str:
    """Named for what gpuprov requires, so that admins with different versions agree on it."""
    return f"{root}/tool/libraries/{platform}-{digest(TOOLS, _requirements())[:8]}"


def code(downloads: Downloads) -> Artifact:
    return code_archive(downloads, "gpuprov", _code_key(), _code_files())


def libraries(site: RootSettings, target: Target) -> list[Artifact]:
    """Wheels, in the controller's own versions wherever the cluster can run those."""
    downloads = Downloads(site.cache, site.network)
    solver = PipSolver(downloads, target, PYTHON, ["--only-binary=:all:"])
    own = {f"{package.name}=={package.version}" for package in metadata.distributions()}
    wheels = []
    for file in map(solver.best_file, solver.solve(_requirements(), keep=sorted(own))):
        url, name = file["url"], file_name(file["url"])
        sha256 = file.get("hashes", {}).get("sha256") or downloads.download(url, name).parent.name
        wheels.append(Artifact(name, sha256, partial(str, url), file.get("size", 0)))
    return wheels


@cache
def _requirements() -> list[str]:
    return sorted(r for r in metadata.requires("gpuprov") or () if not re.search(r"\bextra ==", r))


@cache
def _code_key() -> str:
    return digest({name: content.hex() for name, content in _code_files().items()})


@cache
def _code_files() -> dict[str, bytes]:
    """The same from a checkout, from a wheel and from ROOT/tool."""
    package = node.FOLDER.parent
    files = {
        str(path.relative_to(package.parent)): path.read_bytes()
        for path in sorted(package.rglob("*"))
        if path.is_file() and not _LEFT_OUT.search(str(path.relative_to(package)))
    }
    texts = {"__main__.py": node.source("commands/tool_main.py.txt"), **dict(_metadata())}
    return files | {name: text.encode() for name, text in texts.items()}


def _metadata() -> Iterator[tuple[str, str]]:
    """For `--version`, and for pyinfra to find the connector."""
    installed = metadata.distribution("gpuprov")
    folder = f"gpuprov-{installed.version}.dist-info"
    lines = ["Metadata-Version: 2.1", "Name: gpuprov", f"Version: {installed.version}"]
    lines += [f"Requires-Dist: {requirement}" for requirement in _requirements()]
    yield f"{folder}/METADATA", "\n".join(lines) + "\n"
    yield f"{folder}/entry_points.txt", installed.read_text("entry_points.txt") or ""
