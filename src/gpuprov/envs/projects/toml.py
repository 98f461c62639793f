"""TOML files, checked against models of the parts that gpuprov reads."""

import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from gpuprov.errors import InputError
from gpuprov.site.validation import M, validated
from gpuprov.site.yamlfile import MAX_LOCK_BYTES, read_text


class Table(BaseModel):
    """Other keys are the business of the file's own tool."""

    model_config = ConfigDict(
        frozen=True, defer_build=True, alias_generator=lambda name: name.replace("_", "-")
    )


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, MAX_LOCK_BYTES))
    except tomllib.TOMLDecodeError as error:
        line = re.search(r" \(at line (\d+).*", str(error))
        place = f"{path}:{line[1]}" if line else path
        cause = str(error).removesuffix(line[0] if line else "")
        raise InputError(f"{place}: not valid TOML: {cause}") from None
    except RecursionError:
        raise InputError(f"{path}: not valid TOML: it is nested too deeply") from None


def table(model: type[M], data: Any, path: Path) -> M:
    return validated(model, data, lambda _: str(path))
