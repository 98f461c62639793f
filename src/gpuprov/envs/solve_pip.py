"""Solving the pip layer with uv, on top of what conda and modules provide."""

import os
import re
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

import tomli_w
from packaging.tags import Tag, compatible_tags, cpython_tags
from packaging.utils import canonicalize_name, parse_wheel_filename
from uv import find_uv_bin

from gpuprov.envs.downloads import Downloads, file_name
from gpuprov.envs.project import Entry, UvSettings
from gpuprov.envs.requirements import requirement_name
from gpuprov.envs.solve_conda import UnsolvableError
from gpuprov.hardware.cpu import family
from gpuprov.hardware.tables import table
from gpuprov.hardware.target import Target
from gpuprov.hardware.versions import version_key
from gpuprov.node.flock import lockable

_UV_GLIBC_MINORS = (17, 28, *range(31, 41))
_OLD_MANYLINUX = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


class InconclusiveError(UnsolvableError):
    """uv failed before it could tell whether there is a solution."""


class IndexUnreachableError(InconclusiveError):
    """Another Python or other pins would fare no better."""


_FAILURES = (
    ("No solution found", UnsolvableError),
    ("Failed to build", InconclusiveError),
    ("Failed to fetch", IndexUnreachableError),
)


@dataclass(frozen=True)
class PipSolver:
    downloads: Downloads
    target: Target
    python: str
    options: Sequence[str]
    settings: UvSettings = field(default_factory=UvSettings)

    def solve(
        self,
        requirements: Sequence[str],
        *,
        provided: Mapping[str, str] | None = None,
        excluded: Iterable[str] = (),
        constraints: Iterable[str] = (),
        keep: Iterable[str] = (),
        flags: Sequence[str] = (),
    ) -> list[Entry]:
        """`provided` has installed packages' versions. `excluded` are installed, in any version."""
        if not requirements:
            return []
        provided = provided or {}
        with tempfile.TemporaryDirectory(dir=self.downloads.folder("work")) as name:
            work = Path(name)
            stubs = [_stub_wheel(work, *package) for package in provided.items()]
            sources = {n: each for n, each in self.settings.sources.items() if n not in provided}
            sourced = [
                r for r in requirements if canonicalize_name(requirement_name(r) or "") in sources
            ]
            files = {
                "requirements.in": [each for each in requirements if each not in sourced],
                "pyproject.toml": [self._pyproject(sourced, sources)],
                "overrides.in": self.settings.overrides,
                "constraints.in": [*constraints, *stubs],
                "excludes.in": [*excluded, *self.settings.excludes],
                "pins.txt": keep,
                "uv.toml": [_known_metadata(self.settings.metadata)],
            }
            for file, lines in files.items():
                (work / file).write_text("".join(f"{line}\n" for line in lines))
            inputs = ["requirements.in", "--constraints=constraints.in", "--excludes=excludes.in"]
            inputs += ["--overrides=overrides.in", *flags]
            inputs = ["pyproject.toml", *inputs] if sourced else inputs
            if keep:
                # uv prefers the pins in an existing output file, so a first pass settles versions.
                self._compile(work, [*inputs, "-o", "pins.txt"])
                pins = re.findall(r"^[\w.-]+==\S+", (work / "pins.txt").read_text(), re.MULTILINE)
                (work / "pins.txt").write_text("\n".join(pins))
                inputs += ["-c", "pins.txt"]
            pylock = tomllib.loads(self._compile(work, [*inputs, "--format", "pylock.toml"]))
            entries = [e for e in pylock.get("packages", []) if e["name"] not in provided]
            return [self._with_usable_urls(entry, work) for entry in entries]

    def without_overrides(self) -> "PipSolver":
        """For build requirements, and for looking up what is pinned already."""
        return replace(self, settings=replace(self.settings, overrides=(), excludes=()))

    def best_file(self, entry: Entry) -> Entry:
        """The wheel that suits the target best, or else the source archive."""
        rank = {tag: position for position, tag in enumerate(self.tags())}
        ranked = [
            (rank[tag], index)
            for index, wheel in enumerate(entry.get("wheels", []))
            for tag in parse_wheel_filename(file_name(wheel["url"]))[3]
            if tag in rank
        ]
        if ranked:
            return dict(entry["wheels"][min(ranked)[1]])
        file = entry.get("sdist", entry.get("archive"))
        if not file:
            raise UnsolvableError(f"{entry['name']} has no wheel for this hardware, and no source")
        return dict(file)

    def _pyproject(self, requirements: Sequence[str], sources: Mapping[str, list[Entry]]) -> str:
        """Only a project can tie a package to an index."""
        indexes = [{**index, "explicit": True} for index in self.settings.indexes]
        project = {"name": "gpuprov-env", "version": "0", "dependencies": requirements}
        uv = {"sources": sources, "index": indexes, "workspace": {}}
        return tomli_w.dumps({"project": project, "tool": {"uv": uv}}) if requirements else ""

    def _with_usable_urls(self, entry: Entry, work: Path) -> Entry:
        """Local files get a file URL, and an index's files get back the login that uv drops."""
        urls = [self.downloads.network.pip_index or "", *(i["url"] for i in self.settings.indexes)]
        indexes = os.path.expandvars(" ".join([*self.options, *urls]))
        logins = {host: login for login, host in re.findall(r"://([^/\s]+@)([^/\s]+)", indexes)}
        parts = [entry.get(key, {}) for key in ("sdist", "archive", "directory")]
        for part in (*parts, *entry.get("wheels", [])):
            if "path" in part:
                part["path"] = os.path.normpath(work / part["path"])
                part["url"] = Path(part["path"]).as_uri()
            elif login := logins.get(urlsplit(part.get("url", "")).netloc):
                part["url"] = part["url"].replace("://", f"://{login}", 1)
        return entry

    def tags(self) -> list[Tag]:
        machine = family(self.target.cpu or "x86_64")
        platforms = []
        for minor in range(self._glibc_minor, 4, -1):
            platforms.append(f"manylinux_2_{minor}_{machine}")
            if minor in _OLD_MANYLINUX:
                platforms.append(f"{_OLD_MANYLINUX[minor]}_{machine}")
        platforms.append(f"linux_{machine}")
        version = version_key(self.python)[:2]
        short = f"cp{version[0]}{version[1]}"
        abi = short + ("m" if version < (3, 8) else "")
        return [
            *cpython_tags(version, [abi], platforms),
            *compatible_tags(version, short, platforms),
        ]

    @property
    def _glibc_minor(self) -> int:
        return (*version_key(self.target.glibc or "2.17"), 0)[1]

    def _compile(self, work: Path, arguments: Sequence[str]) -> str:
        minor = max((m for m in _UV_GLIBC_MINORS if m <= self._glibc_minor), default=17)
        command = [find_uv_bin(), "pip", "compile", *arguments, *self.options]
        command += [f"--python-platform={family(self.target.cpu or 'x86_64')}-manylinux_2_{minor}"]
        command += [f"--python-version={self.python}", f"--python={sys.executable}"]
        # pip takes the best version from all indexes, and env files are written for pip.
        if not any(option.startswith("--index-strategy") for option in self.options):
            command.append("--index-strategy=unsafe-best-match")
        command += ["--no-header", "--color=never"]
        command += ["--config-file=uv.toml", "--no-python-downloads", "--system-certs"]
        command += [f"--cache-dir={lockable(self.downloads.folder('uv'))}"]
        index = self.downloads.network.pip_index
        if index and not any(option.startswith("--index-url") for option in self.options):
            command.append(f"--index-url={index}")
        with self.downloads.online():
            done = subprocess.run(command, cwd=work, capture_output=True, text=True, check=False)
        if done.returncode:
            stub = rf"{re.escape(work.as_uri())}/\S+?-(\S+?)-py3-none-any\.whl"
            stderr = re.sub(r"warning: Requirements file `\w+\.in` does not.*\n", "", done.stderr)
            error = next((e for text, e in _FAILURES if text in stderr), InconclusiveError)
            raise error(re.sub(stub, r"conda's \1", stderr.strip()))
        return done.stdout


def _known_metadata(declared: Sequence[Entry]) -> str:
    known = table("packages")["source_only"].items()
    rows = [*declared, *({"name": name, "requires-dist": requires} for name, requires in known)]
    return tomli_w.dumps({"dependency-metadata": rows})


def _stub_wheel(folder: Path, name: str, version: str) -> str:
    """A constraint that shows uv an installed package: its version, and no dependencies."""
    stem = f"{name.replace('-', '_')}-{version}"
    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        wheel.writestr(f"{stem}.dist-info/METADATA", metadata)
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
    return f"{name} @ {path.as_uri()}"
