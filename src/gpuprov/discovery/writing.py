"""Classes and whole sites as YAML, laid out as a person would."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from gpuprov.discovery.classes import Group
from gpuprov.findings import printable
from gpuprov.site.nodes import fold

_CLASS_KEYS = ("nodes", "arch", "cpu", "gpu", "driver", "install", "glibc", "partition")
_PLAIN = re.compile(r"[\w/][\w./ -]*(?<! )", re.ASCII)
_PLAIN_IN_BLOCK = re.compile(r"\w[\w.,\[\]-]*", re.ASCII)
# Unquoted, other YAML readers would turn 2.30 into the number 2.3.
_NOT_TEXT = re.compile(r"\d+\.\d+|(?i:null)")


def scalar(value: object, in_block: bool = False) -> str:
    text = str(value)
    plain = _PLAIN.fullmatch(text) or (in_block and _PLAIN_IN_BLOCK.fullmatch(text))
    return text if plain and not _NOT_TEXT.fullmatch(text) else json.dumps(text)


def inline(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{k}: {inline(v)}" for k, v in value.items() if v) + "}"
    return scalar(value)


def comments(notes: Iterable[str]) -> list[str]:
    return [f"# {printable(note)}" for note in notes]


def class_keys(group: Group) -> dict[str, Any]:
    assert group.spec
    values = group.spec.model_dump(exclude_none=True, exclude_defaults=True)
    values["nodes"] = fold(group.spec.nodes)
    return {key: values[key] for key in _CLASS_KEYS if values.get(key)}


def class_lines(group: Group, step: str = "  ") -> list[str]:
    body = [
        f"{key}: {inline(value) if isinstance(value, Mapping) else scalar(value, in_block=True)}"
        for key, value in class_keys(group).items()
    ]
    return [f"{group.name}:", *(step + line for line in [*comments(group.notes), *body])]


def site_text(keys: Mapping[str, Any], groups: Sequence[Group], notes: Iterable[str]) -> str:
    """`keys` are those that come before `compute`."""
    lines = [
        *comments(["Written by gpuprov discover.", *notes]),
        *(f"{key}: {inline(value)}" for key, value in keys.items() if value),
        "",
        "compute:",
        *(f"  {line}" for group in groups for line in class_lines(group)),
        "",
        "# envs:",
        "#   train: {file: environment.yml}",
    ]
    return "\n".join(lines) + "\n"
