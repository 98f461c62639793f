"""The hosts of an Ansible inventory, and their groups. No script or plugin is ever run."""

import re
import string
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpuprov.errors import InputError
from gpuprov.site.nodes import MAX_NODES, expand
from gpuprov.site.yamlfile import parse_yaml, read_text

_RANGE = re.compile(r"\[(?:(\d{1,9}):(\d{1,9})|([a-zA-Z]):([a-zA-Z]))(?::([1-9]\d*))?\]")
_ROUTES = re.compile(r"(?m)^[^#;\n]*\bansible_(ssh_)?(host|port|user|private_key_file|common_args)")
_NO_INVENTORY = re.compile(r"\..*|.*(~|\.(orig|bak|cfg|retry|pyc|md|txt|rst|swp))")


@dataclass
class Inventory:
    groups: dict[str, set[str]] = field(default_factory=dict)
    """By host, with the groups that those are children of."""
    sets_routes: bool = False
    """It sets addresses, ports or users. gpuprov reads those from the ssh config."""


@dataclass
class _Listing:
    """What the files say. One may name the children of a group that another fills."""

    patterns: list[tuple[str, str, str]] = field(default_factory=list)
    """The place of a host pattern, the pattern, and its group."""
    parents: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def lineage(self, group: str) -> list[str]:
        names = [group]
        for name in names:
            names += [parent for parent in self.parents[name] if parent not in names]
        return names


def read_inventory(path: Path) -> Inventory:
    """From a file, or from the files of a folder."""
    listing, inventory = _Listing(), Inventory()
    for file in _files_in(path) if path.is_dir() else [path]:
        text = read_text(file)
        if text.startswith("#!") or re.search(r"(?m)^plugin: *\S", text):
            raise InputError(
                f"{file} is a dynamic inventory. Name the file that this writes: "
                f"ansible-inventory -i {path} --list --output hosts.json"
            )
        is_yaml = file.suffix in (".yml", ".yaml", ".json") or re.search(r"(?m)^\S+:\s*$", text)
        (_yaml if is_yaml else _ini)(file, text, listing)
        inventory.sets_routes |= bool(_ROUTES.search(text))
    for place, pattern, group in listing.patterns:
        try:
            hosts = expand(_hosts(re.sub(r":\d+$", "", pattern)))
        except ValueError as error:
            raise InputError(f"{place}: {error}") from None
        names = listing.lineage(group)
        for host in hosts:
            inventory.groups.setdefault(host, set()).update(names)
    if not inventory.groups:
        raise InputError(f"{path}: it lists no host")
    return inventory


def _files_in(folder: Path) -> list[Path]:
    paths = (path for path in sorted(folder.iterdir()) if not _NO_INVENTORY.fullmatch(path.name))
    wanted = (path for path in paths if not path.name.endswith("_vars"))
    return [file for path in wanted for file in (_files_in(path) if path.is_dir() else [path])]


def _ini(path: Path, text: str, listing: _Listing) -> None:
    group, kind = "ungrouped", ""
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if heading := re.match(r"\[([^:\]\s]+)(?::(\w+))?\]\s*(#|$)", line):
            group, kind = heading[1], heading[2]
        elif line and line[0] not in "#;":
            if kind == "children":
                listing.parents[line.split()[0]].append(group)
            elif kind != "vars":
                listing.patterns.append((f"{path}:{number}", line.split()[0], group))


def _yaml(path: Path, text: str, listing: _Listing) -> None:
    document = parse_yaml(path, text)

    def mapping(data: Any, at: tuple[str, ...]) -> dict[str, Any]:
        # `ansible-inventory --list` has lists of names.
        if isinstance(data, list) and path.suffix == ".json":
            return dict.fromkeys(map(str, data))
        if not isinstance(data, dict | None):
            raise InputError(f"{document.place(at)}: expected keys and values, as Ansible does")
        return data or {}

    def walk(name: str, body: Any, at: tuple[str, ...]) -> None:
        for pattern in mapping(mapping(body, at).get("hosts"), (*at, "hosts")):
            listing.patterns.append((document.place((*at, "hosts", pattern)), pattern, name))
        for child, its in mapping(mapping(body, at).get("children"), (*at, "children")).items():
            listing.parents[child].append(name)
            walk(child, its, (*at, "children", child))

    for name, body in mapping(document.data, ()).items():
        walk(name, body, (name,))


def _hosts(pattern: str) -> list[str]:
    """Ansible writes a range as gpu[01:08], rack[a:c] or gpu[1:9:2]."""
    if not (match := _RANGE.search(pattern)):
        return [pattern]
    first, last, first_letter, last_letter, step = match.groups()
    tails = _hosts(pattern[match.end() :])
    if first:
        numbers = range(int(first), int(last) + 1, int(step or 1))
        if len(numbers) * len(tails) > MAX_NODES:
            raise ValueError(f"{pattern} holds more than the limit of {MAX_NODES} nodes")
        middles = [str(number).zfill(len(first)) for number in numbers]
    else:
        letters = string.ascii_letters
        middles = list(letters[letters.index(first_letter) : letters.index(last_letter) + 1])
        middles = middles[:: int(step or 1)]
    return [pattern[: match.start()] + middle + tail for middle in middles for tail in tails]
