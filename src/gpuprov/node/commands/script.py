"""The SCRIPT of a command line: how it is run, and what it asks of Slurm."""

import codecs
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gpuprov.node.commands import RefusalError, quote
from gpuprov.slurm.script import Option, read_directives

_SHELL_SUFFIXES = (".sh", ".bash", ".sbatch", ".slurm")
_LAUNCHER = r"(\S*/)?(srun|mpirun|mpiexec)"
_MENTION = re.compile(r"(?<![\w.-])(srun|mpirun|mpiexec)(?![\w./-])")
_NOT_COMMANDS = re.compile(r"""(?<!\S)#.*|\b(echo|printf) +("[^"\n]*"|'[^'\n]*'|[^;&|\n]*)""")
_READ_BYTES = 1 << 20


@dataclass(frozen=True)
class Script:
    command: list[str]
    path: Path | None = None
    """None for a program that is found on the PATH."""
    header: list[Option] = field(default_factory=list)
    starts_tasks: bool = False
    """It calls srun or mpiexec itself, so it must run only once."""
    notes: list[str] = field(default_factory=list)
    reads_task_count: bool = False


def read_script(command: Sequence[str]) -> Script:
    name, *arguments = command or [""]
    if not os.path.isfile(name):
        starts_tasks = bool(re.fullmatch(_LAUNCHER, name))
        if name in ("bash", "sh", "zsh") and arguments and os.path.isfile(arguments[0]):
            starts_tasks = _calls_launcher(_shell_text(arguments[0], _start_of(arguments[0])))
        elif name in ("bash", "sh", "zsh"):
            starts_tasks = any(map(_calls_launcher, arguments))
        return Script(list(command), starts_tasks=starts_tasks)
    path, content = Path(name).absolute(), _start_of(name)
    direct = [str(path), *arguments]
    if content.startswith(b"\x7fELF") and os.access(path, os.X_OK):
        return Script(direct, path, starts_tasks=bool(re.fullmatch(_LAUNCHER, name)))
    text = content.decode("utf-8-sig", "surrogateescape")
    header, ignored = read_directives(text, name)
    notes = [
        f"{name}:{number}: #SBATCH lines that are indented or follow a command are ignored"
        for number in ignored[:1]
    ]
    first = text.partition("\n")[0] if text.startswith("#!") else ""
    # A #! line that names a Python would lead out of the env.
    is_python = path.suffix == ".py" or "python" in first[:200]
    if is_python or not (first or header or path.suffix in _SHELL_SUFFIXES):
        return Script(["python", *direct], path, header, notes=notes)
    starts_tasks = _calls_launcher(_shell_text(name, content))
    reads_task_count = bool(re.search(r"\$\{?SLURM_(NTASKS|NPROCS)", text))
    shell = [] if first and os.access(path, os.X_OK) else ["bash"]
    return Script([*shell, *direct], path, header, starts_tasks, notes, reads_task_count)


def _start_of(name: str) -> bytes:
    with open(name, "rb") as file:
        content = file.read(_READ_BYTES)
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise RefusalError(f"{name} is saved as UTF-16, which cannot be run. Save it as UTF-8.")
    return content


def _shell_text(name: str, content: bytes) -> str:
    """Python reads what Windows saves, but a shell and the kernel take the marks for text."""
    code = content.partition(b"\0")[0]  # an installer's payload may hold anything
    if match := re.search(rb"\r\n|\A[^\n]*\r[^\n]*\Z", code):
        line = code.count(b"\n", 0, match.start()) + 1
        raise RefusalError(
            f"{name}:{line}: the line ends in a carriage return (CRLF), which a shell takes for "
            f"text. Convert the file with: sed -i 's/\\r$//; s/\\r/\\n/g' {quote(name)}"
        )
    if code.startswith(codecs.BOM_UTF8):
        raise RefusalError(
            f"{name}:1: it starts with a byte order mark, which a shell takes for a command. "
            f"Remove it with: LC_ALL=C sed -i '1s/^...//' {quote(name)}"
        )
    return os.fsdecode(code)


def _calls_launcher(text: str) -> bool:
    return bool(_MENTION.search(_NOT_COMMANDS.sub("", text)))
