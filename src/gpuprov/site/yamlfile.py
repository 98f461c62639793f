"""YAML as people write it. Scalars stay text, so `3.10`, `no` and `01:00` mean what they say."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from gpuprov.errors import InputError

MAX_BYTES = 4 << 20
MAX_LOCK_BYTES = 64 << 20
MAX_DEPTH = 32
MAX_VALUES = 200_000

Location = tuple[str | int, ...]

_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"


@dataclass
class Document:
    """A file's data, and the line on which each part of it begins."""

    path: Path
    data: Any = None
    lines: dict[Location, int] = field(default_factory=dict)

    def place(self, location: Location = ()) -> str:
        """`FILE:LINE` of the nearest enclosing part that the file holds."""
        while location and location not in self.lines:
            location = location[:-1]
        return f"{self.path}:{self.lines.get(location, 1)}"


class _Decoder(yaml.reader.Reader):
    def check_printable(self, data: str) -> None:
        """Not every file is YAML: a requirements file may hold a form feed."""


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """A text file in UTF-8 or UTF-16, with any line ends."""
    try:
        with path.open("rb") as file:
            raw = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(raw) > limit:
        raise InputError(f"{path}: larger than the limit of {limit >> 20} MiB")
    try:
        text: str = _Decoder(raw).buffer.removeprefix("\ufeff").removesuffix("\0")
    except yaml.reader.ReaderError as error:
        line = raw.count(b"\n", 0, error.position) + 1
        raise InputError(f"{path}:{line}: not valid UTF-8. Save the file as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_yaml(path: Path) -> Document:
    return parse_yaml(path, read_text(path))


def parse_yaml(path: Path, text: str) -> Document:
    document = Document(path)
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = "a tab. Indent with spaces." if "'\\t'" in str(error.problem) else error.problem
        if "\xa0" in "".join(text.split("\n")[max(0, line - 2) : line]):
            cause = "a no-break space, as pasted from a web page. Type an ordinary one."
        raise InputError(f"{path}:{line}: not valid YAML: {cause}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError(f"{path}:{line}: not valid YAML: {str(error).splitlines()[0]}") from None
    except RecursionError:
        raise InputError(f"{path}: nested deeper than {MAX_DEPTH} levels") from None
    document.data = _Converter(document).convert(root, ()) if root else None
    return document


class _Converter:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.values = 0

    def convert(self, node: yaml.Node, location: Location) -> Any:
        self._count(node, len(location))
        self.document.lines.setdefault(location, node.start_mark.line + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self.convert(item, (*location, i)) for i, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            mapping = {}
            for name, (key, value) in self._entries(node, len(location)).items():
                self.document.lines[(*location, name)] = key.start_mark.line + 1
                mapping[name] = self.convert(value, (*location, name))
            return mapping
        return None if node.tag == _NULL else node.value

    def _entries(self, node: yaml.Node, depth: int) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """A mapping's own entries, over those that `<<` merges in."""
        self._count(node, depth)
        if not isinstance(node, yaml.MappingNode):
            raise self._error(node, '"<<" merges mappings only')
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            if key.tag == _MERGE:
                for base in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    merged = self._entries(base, depth + 1) | merged
            elif not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "a key must be text. Put quotes around it.")
            elif key.value in own:
                first = own[key.value][0].start_mark.line + 1
                raise self._error(key, f'"{key.value}" is already set on line {first}')
            else:
                own[key.value] = key, value
        return merged | own

    def _count(self, node: yaml.Node, depth: int) -> None:
        self.values += 1
        if depth > MAX_DEPTH:
            raise self._error(node, f"nested deeper than {MAX_DEPTH} levels")
        if self.values > MAX_VALUES:
            raise self._error(node, f"more than {MAX_VALUES} values, with aliases expanded")

    def _error(self, node: yaml.Node, cause: str) -> InputError:
        return InputError(f"{self.document.path}:{node.start_mark.line + 1}: {cause}")
