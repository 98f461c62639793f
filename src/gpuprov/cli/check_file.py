"""`gpuprov check` for an env file alone."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from gpuprov.compatibility import Result
from gpuprov.errors import redact
from gpuprov.solving import Examiner
from gpuprov.solving.as_installed import judge_as_installed
from gpuprov.workflows.standalone import Supposed, describe, standalone_request


def judge_file(path: Path, keys: Mapping[str, Any], supposed: Supposed) -> Result:
    """Says on stderr what it is judged for."""
    with tempfile.TemporaryDirectory() as scratch:
        request = standalone_request(path, keys, supposed, Path(scratch))
        notes = [*request.spec.notes, f"Judging {path} for {describe(request)}."]
        if not request.target.gpus:
            notes.append("To judge it for a GPU, add for example --gpu A100 --driver 580.65.06.")
        click.echo(redact("\n".join(notes)), err=True)

        def log(message: str) -> None:
            click.echo(message.replace(request.label, path.name, 1), err=True)

        return judge_as_installed(request, Examiner(request, log))
