"""Running scripts on a node, through whichever connector it has."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from paramiko import SSHException
from pyinfra.api import StringCommand
from pyinfra.api.host import Host

from gpuprov.connectors.session import whole_script
from gpuprov.errors import RemoteError
from gpuprov.pyinfra_internals import NO_PASSWORD

_CONNECTION_ERRORS = (OSError, SSHException, EOFError)
_START = "@gpuprov start"
_TAIL_LINES = 20


@dataclass(frozen=True)
class Shell:
    host: Host
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """pyinfra's connector arguments, such as `_sudo`."""

    def run(self, script: str, timeout: int | None = None) -> list[str]:
        """The lines that a POSIX sh script prints. Raises RemoteError if it fails."""
        # On stdin, a script of any size passes any login shell, and its secrets stay out of ps.
        stdin = whole_script(f"echo; echo '{_START}'\n{script}")
        arguments = {**self.arguments, "_stdin": stdin, "_get_pty": False}
        if timeout:
            arguments["_timeout"] = timeout
        try:
            succeeded, output = self.host.run_shell_command(
                StringCommand("sh"), print_output=False, print_input=False, **arguments
            )
        except TimeoutError:
            raise RemoteError(f"no answer within {arguments.get('_timeout')} s") from None
        except _CONNECTION_ERRORS as error:
            if isinstance(error, EOFError) and arguments.get("_sudo"):
                raise RemoteError(NO_PASSWORD) from None
            raise RemoteError(f"the connection failed: {error}") from None
        lines = output.stdout_lines
        lines = lines[lines.index(_START) + 1 :] if _START in lines else lines
        if not succeeded:
            raise RemoteError(*(output.stderr_lines or lines)[-_TAIL_LINES:] or ["a script failed"])
        return lines

    def upload(self, source: Path | IO[bytes], destination: str) -> None:
        """Writes in place: upload beside the real name, then rename."""
        file = str(source) if isinstance(source, Path) else source
        try:
            uploaded = self.host.put_file(file, destination, **self.arguments)
        except _CONNECTION_ERRORS as error:
            raise RemoteError(f"could not upload {destination}: {error}") from None
        if uploaded is False:
            raise RemoteError(f"could not upload {destination}")
