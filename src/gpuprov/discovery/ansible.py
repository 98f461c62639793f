"""The hosts of an Ansible inventory, in INI or YAML form."""

import re
import string
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpuprov.errors import InputError
from gpuprov.site.nodes import MAX_NODES, expand
from gpuprov.site.yamlfile import parse_yaml, read_text

_LOGIN = re.compile(r"(?i)login|head|front|bastion")
_STORAGE = re.compile(r"(?i)storage|nfs|lustre|beegfs|(^|[_-])(oss|mds)")
_RANGE = re.compile(r"\[(?:(\d{1,9}):(\d{1,9})|([a-zA-Z]):([a-zA-Z]))(?::([1-9]\d*))?\]")
_ROUTES = re.compile(r"\bansible_(ssh_)?(host|port|user|private_key_file|common_args)\b")


@dataclass
class Hosts:
    login: list[str] = field(default_factory=list)
    storage: list[str] = field(default_factory=list)
    compute: list[str] = field(default_factory=list)
    sets_routes: bool = False
    """The inventory sets addresses, ports or users. gpuprov reads those from the ssh config."""


def read_inventory(path: Path) -> Hosts:
    """A host's role follows from the names of its groups."""
    text = read_text(path)
    is_yaml = path.suffix in (".yml", ".yaml", ".json")
    groups: defaultdict[str, set[str]] = defaultdict(set)
    for place, pattern, names in (_yaml if is_yaml else _ini)(path, text):
        try:
            for host in expand(_hosts(re.sub(r":\d+$", "", pattern))):
                groups[host].update(names)
        except ValueError as error:
            raise InputError(f"{place}: {error}") from None
    hosts = Hosts(sets_routes=bool(_ROUTES.search(text)))
    for host, its_groups in groups.items():
        if any(map(_LOGIN.search, its_groups)):
            hosts.login.append(host)
        else:
            stores = any(map(_STORAGE.search, its_groups))
            (hosts.storage if stores else hosts.compute).append(host)
    if not hosts.compute:
        raise InputError(f"{path}: it lists no host outside login and storage groups")
    return hosts


_Entries = Iterator[tuple[str, str, list[str]]]
"""The place of a host pattern, the pattern, and its groups."""


def _ini(path: Path, text: str) -> _Entries:
    group, kind, entries = "", "", []
    parents = defaultdict(list)
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if heading := re.match(r"\[([^:\]\s]+)(?::(\w+))?\]\s*(#|$)", line):
            group, kind = heading[1], heading[2]
        elif line and line[0] not in "#;":
            if kind == "children":
                parents[line.split()[0]].append(group)
            elif kind != "vars":
                entries.append((f"{path}:{number}", line.split()[0], group))
    for place, pattern, group in entries:
        names = [group]
        for name in names:
            names += [parent for parent in parents[name] if parent not in names]
        yield place, pattern, names


def _yaml(path: Path, text: str) -> _Entries:
    document = parse_yaml(path, text)

    def mapping(data: Any, at: tuple[str, ...]) -> dict[str, Any]:
        if not isinstance(data, dict | None):
            raise InputError(f"{document.place(at)}: expected keys and values, as Ansible does")
        return data or {}

    def walk(groups: Any, at: tuple[str, ...]) -> _Entries:
        for name, body in mapping(groups, at).items():
            here = (*at, name)
            for pattern in mapping(mapping(body, here).get("hosts"), (*here, "hosts")):
                yield document.place((*here, "hosts", pattern)), pattern, list(here[::2])
            yield from walk(mapping(body, here).get("children"), (*here, "children"))

    return walk(document.data, ())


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
