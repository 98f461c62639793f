"""The JSON records under the root. Each is one line, and carries the format's version."""

import json
from pathlib import Path
from typing import Any

from gpuprov.node.agent import AgentError
from gpuprov.node.atomic import write_atomically
from gpuprov.node.layout import FORMAT

Record = dict[str, Any]


def read(path: Path) -> Record:
    """Empty where there is none."""
    try:
        record: Record = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError:
        raise AgentError(f"{path} is damaged. Remove it, and deploy again.") from None
    if record.get("format") != FORMAT:
        raise AgentError(f"{path} was written by a newer gpuprov. Upgrade this one.")
    return record


def write(path: Path, record: Record) -> None:
    write_atomically(path, json.dumps({"format": FORMAT, **record}) + "\n")
