"""The stand-ins that are written in C."""

import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from gpuprov.lab.software import digest
from gpuprov.node import source
from gpuprov.node.atomic import replacing


def shared_library(name: str, folder: Path) -> Path | None:
    """Compiled once from node/lab/NAME.c. None where this machine cannot compile C."""
    code = source(f"lab/{name}.c")
    library = folder / f"{name}-{digest(code)}.so"
    if not library.exists() and shutil.which("cc"):
        with suppress(subprocess.CalledProcessError), replacing(library) as draft:
            command = ["cc", "-O2", "-shared", "-fPIC", "-xc", "-", "-lm", "-ldl", "-o", str(draft)]
            subprocess.run(command, input=code.encode(), capture_output=True, check=True)
    return library if library.exists() else None
