"""Short, stable names for data."""

import hashlib
import json
from pathlib import Path


def digest(*parts: object) -> str:
    """Of JSON data."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
