"""Puts the example sites, deploys and facts into the wheel, for `gpuprov init`."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Starter(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        for folder in ("inventories", "deploys", "facts"):
            for path in Path(self.root, folder).rglob("*"):
                file = path.relative_to(self.root)
                if path.is_file() and not {".cache", "locks", "__pycache__"} & set(file.parts):
                    build_data["force_include"][str(path)] = f"gpuprov/starter/{file}"
