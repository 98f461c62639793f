"""The kinds of value in a site file, and the base of its sections."""

import os
import posixpath
import re
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    model_validator,
)

T = TypeVar("T")


class Model(BaseModel):
    """A section of the site file. A key with no value counts as absent."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            return {key: value for key, value in data.items() if value is not None}
        return {} if data is None else data


def shaped(pattern: str, description: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text.strip(), re.ASCII):
            raise ValueError(f"{text!r} is not {description}")
        return text.strip()

    return AfterValidator(check)


def _beside_site_file(path: Path, info: ValidationInfo) -> Path:
    if "\0" in str(path):
        raise ValueError(f"{str(path)!r} is not a path")
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    return folder / os.path.expanduser(path)


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | Path) else value


Many = Annotated[tuple[T, ...], BeforeValidator(_as_list)]
"""A list, or its only item."""

Name = Annotated[str, shaped(r"[A-Za-z0-9][\w.-]*", "a name (letters, digits, . _ and -)")]
Word = Annotated[str, shaped(r"\w[\w.,:=+@/-]*", "one word (letters, digits and . , : = + @ / -)")]
Line = Annotated[str, shaped(r"[^\n\0]*", "one line of text")]
Variable = Annotated[str, shaped(r"[A-Za-z_]\w*", "the name of an environment variable")]
Version = Annotated[str, shaped(r"\d+(\.\d+)*", "a version, such as 2.28")]
Url = Annotated[str, shaped(r"(https?|file)://[^\s\"'\\]+", "an http, https or file URL")]
Sha256 = Annotated[str, shaped(r"[0-9a-fA-F]{64}", "64 hex digits"), AfterValidator(str.lower)]
Size = Annotated[str, shaped(r"(?i)\d+ ?([KMGT]B?)?", "a size, such as 12G")]
Time = Annotated[str, shaped(r"(\d+-)?\d+(:\d+){0,2}", "a Slurm time, such as 120 or 2:00:00")]
NodePath = Annotated[
    str, shaped(r"/[^\n\0]*", "an absolute path"), AfterValidator(posixpath.normpath)
]
"""A path on the cluster."""
LocalPath = Annotated[Path, AfterValidator(_beside_site_file)]
"""A path on the controller, relative to the file that names it."""
