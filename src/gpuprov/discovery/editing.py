"""Adding nodes to a site file by splicing its text, so that all else stays as it was written."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from gpuprov.discovery.classes import Group
from gpuprov.discovery.writing import class_keys, class_lines, comments, inline, scalar
from gpuprov.errors import InputError
from gpuprov.site.nodes import expand, fold
from gpuprov.site.yamlfile import parse_yaml

_CONTENT = (yaml.ScalarToken, yaml.AliasToken, yaml.FlowMappingEndToken, yaml.FlowSequenceEndToken)


def edited(path: Path, text: str, groups: Sequence[Group]) -> str:
    """Each edit is parsed and checked, since a YAML anchor could copy it to other places."""
    text = text if text.endswith("\n") else f"{text}\n"
    for group in groups:
        try:
            wanted = _with_group(_data(path, text), group)
            text = _add_class(text, group) if group.spec else _add_nodes(text, group)
            if _data(path, text) != wanted:
                raise LookupError
        except (LookupError, InputError):
            lines = class_lines(group) if group.spec else [f"{fold(group.nodes)} to {group.name}"]
            cause = "an anchor or an overlay keeps this file from being edited safely"
            raise InputError(f"{path}: {cause}. Add by hand:", *lines) from None
    return text


def _data(path: Path, text: str) -> Any:
    data = parse_yaml(path, text).data
    for spec in data["compute"].values():
        spec["nodes"] = set(expand(spec["nodes"]))
    return data


def _with_group(data: Any, group: Group) -> Any:
    if group.spec:
        data["compute"][group.name] = parse_yaml(Path(), inline(class_keys(group))).data
        data["compute"][group.name]["nodes"] = set()
    data["compute"][group.name]["nodes"] |= set(group.nodes)
    return data


def _add_class(text: str, group: Group) -> str:
    compute = _value(yaml.compose(text, yaml.SafeLoader), "compute")
    end = _end_of_content(text, compute.end_mark.index - bool(compute.flow_style))
    if compute.flow_style:
        entry = f", {group.name}: {inline(class_keys(group))}"
        return _with_notes(text[:end] + entry + text[end:], end, group)
    last_key, last = compute.value[-1]
    indent = last_key.start_mark.column
    inner = last.value[0][0].start_mark.column - indent if not last.flow_style else indent
    # The rest of the last line, and the comments that are indented under the last class.
    tail = re.compile(rf".*\n(?: {{{indent + 1},}}#.*\n)*").match(text, end - 1)
    assert tail
    lines = class_lines(group, " " * max(inner, 2))
    added = "".join(f"{' ' * indent}{line}\n" for line in lines)
    return text[: tail.end()] + added + text[tail.end() :]


def _add_nodes(text: str, group: Group) -> str:
    spec = _value(_value(yaml.compose(text, yaml.SafeLoader), "compute"), group.name)
    nodes = _value(spec, "nodes")
    start, end = nodes.start_mark.index, nodes.end_mark.index
    if isinstance(nodes, yaml.ScalarNode):
        in_block = not spec.flow_style and not nodes.style
        new = scalar(fold([*expand(nodes.value), *group.nodes]), in_block)
        return _with_notes(text[:start] + new + text[end:], start, group)
    end = nodes.value[-1].end_mark.index
    if nodes.flow_style:
        new = f", {scalar(fold(group.nodes))}"
    else:
        end = text.index("\n", end)
        new = f"\n{' ' * nodes.start_mark.column}- {scalar(fold(group.nodes), in_block=True)}"
    return _with_notes(text[:end] + new + text[end:], start, group)


def _with_notes(text: str, position: int, group: Group) -> str:
    """Insert the group's notes as comments above the line that holds `position`."""
    start = text.rfind("\n", 0, position) + 1
    line = text[start:]
    indent = line[: len(line) - len(line.lstrip(" "))]
    return text[:start] + "".join(f"{indent}{note}\n" for note in comments(group.notes)) + line


def _value(mapping: Any, key: str) -> Any:
    return {name.value: value for name, value in mapping.value}[key]


def _end_of_content(text: str, limit: int) -> int:
    """The end of the last value. PyYAML's end of a block includes the comments after it."""
    ends = (token.end_mark.index for token in yaml.scan(text) if isinstance(token, _CONTENT))
    return int(max(end for end in ends if end <= limit))
