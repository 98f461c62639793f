"""The pip lists of an environment file, and the requirements files that they include."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from gpuprov.errors import InputError
from gpuprov.site.yamlfile import read_text

_OPTION = re.compile(r"(--[a-z-]+|-[a-z])[ =]*(.*)")
_NEXT_OPTION = re.compile(r"\s+(?=--[a-z]|-[a-z]\s)")
_HASH = re.compile(r"\s--hash[= ](\S+)")
_LONG_NAMES = {
    "-r": "--requirement",
    "-c": "--constraint",
    "-e": "--editable",
    "-f": "--find-links",
    "-i": "--index-url",
}
_PASSED_ON = {"--index-url", "--extra-index-url", "--no-index", "--pre", "--trusted-host"}
_PASSED_ON |= {"--only-binary", "--no-binary"}
_WITHOUT_EFFECT = {"--no-cache-dir", "--prefer-binary", "--no-build-isolation", "--upgrade"}


@dataclass
class PipList:
    is_hashed: bool = False
    """Whether the caller enforces `hashes`."""
    requirements: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)
    hashes: dict[str, list[str]] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
    _reading: list[Path] = field(default_factory=list)

    def add(self, line: str, folder: Path, place: str, constraint: bool = False) -> None:
        """Take one line. Paths in it are relative to `folder`."""
        line = re.sub(r"(^|\s)#.*", "", line)
        line, hashes = _HASH.sub("", line).strip(), _HASH.findall(line)
        if not line:
            return
        option = _OPTION.fullmatch(line)
        if not option:
            entries = self.constraints if constraint else self.requirements
            entries.append(_requirement(line, folder, place))
            if hashes and (name := requirement_name(entries[-1])):
                self.hashes.setdefault(canonicalize_name(name), []).extend(hashes)
            return
        if more := _NEXT_OPTION.search(line):  # as in `-i URL --trusted-host HOST`
            self.add(line[: more.start()], folder, place, constraint)
            self.add(line[more.end() :], folder, place, constraint)
            return
        name, value = _LONG_NAMES.get(option[1], option[1]), option[2].strip("\"'")
        location = value if "://" in value else str(folder / value)
        if name in ("--requirement", "--constraint"):
            path = folder / value.removeprefix("file:")
            self.include(path, place, constraint or name == "--constraint")
        elif name == "--editable":
            # A generation never changes, so it gets a copy. `links` are for live edits.
            self.requirements.append(_requirement(location, folder, place))
        elif name == "--find-links":
            self.options.append(f"{name}={location}")
        elif name in _PASSED_ON:
            self.options.append(f"{name}={value}" if value else name)
        elif name not in _WITHOUT_EFFECT and not (name == "--require-hashes" and self.is_hashed):
            raise InputError(f"{place}: the pip option {name} cannot be used in an env file")

    def include(self, path: Path, place: str, constraint: bool = False) -> None:
        if path.resolve() in self._reading:
            raise InputError(f"{place}: {path} includes itself")
        if not path.is_file():
            raise InputError(f"{place}: there is no requirements file {path}")
        self._reading.append(path.resolve())
        self.files.append(path)
        continued = ""
        for number, line in enumerate([*read_text(path).split("\n"), ""], start=1):
            if line.endswith("\\"):
                continued += line[:-1]
            else:
                self.add(continued + line, path.parent, f"{path}:{number}", constraint)
                continued = ""
        self._reading.pop()


def parse_requirement(text: str) -> Requirement | None:
    """None for a bare URL or path."""
    try:
        return Requirement(text)
    except InvalidRequirement:
        return None


def requirement_name(text: str) -> str | None:
    return requirement.name if (requirement := parse_requirement(text)) else None


def _requirement(text: str, folder: Path, place: str) -> str:
    if re.match(r"(git\+)?(https?|ssh|file|git)://", text):
        egg = re.search(r"[#&]egg=([\w.-]+)", text)
        return f"{egg[1]} @ {text}" if egg else text
    if text.startswith((".", "/")) or (text.endswith((".whl", ".tar.gz")) and "@" not in text):
        return os.path.normpath(folder / text)
    checked_requirement(text, place)
    return text


def checked_requirement(text: str, place: str) -> Requirement:
    try:
        return Requirement(text)
    except InvalidRequirement as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{place}: {text!r} is not a pip requirement: {cause}") from None
