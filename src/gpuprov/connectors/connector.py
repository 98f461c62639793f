"""pyinfra's side of it: `@gpuprov/NODE` is a node of a site, under its plain name."""

import os
import shlex
from collections.abc import Iterator
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import IO, Any

from pyinfra.api import QuoteString, StringCommand
from pyinfra.api.exceptions import ConnectError, InventoryError
from pyinfra.connectors.base import BaseConnector

from gpuprov import node
from gpuprov.connectors.lines import Lines
from gpuprov.connectors.probe_cache import ProbeCache, ProbeCommand
from gpuprov.connectors.run import Run, run_of
from gpuprov.connectors.session import FOREVER, Command, Sink, size_of
from gpuprov.pyinfra_internals import (
    CommandOutput,
    OutputLine,
    echo,
    execute_command_with_sudo_retry,
    get_file_io,
    make_unix_command_for_host,
    omit_connected_line,
    remove_any_sudo_askpass_file,
    set_aside,
)
from gpuprov.site.locate import HOST_DATA_KEY

_AS_ANOTHER_USER = ("_sudo", "_su_user", "_doas", "_dzdo")


class NodeConnector(BaseConnector):
    """Reaches a node as its site file says. `gpuprov.inventory.groups()` makes such hosts."""

    handles_execution = True

    @staticmethod
    def make_names_data(name: str | None) -> Iterator[tuple[str, dict[str, Any], list[str]]]:
        if not name:
            raise InventoryError("@gpuprov needs a node's name, as in @gpuprov/gpu4")
        yield name, {}, []

    def connect(self) -> None:
        run, name = self._run, self.host.name
        if run.cluster.is_compute(name):
            run.start(self.state)
            run.try_if_bare(name)
        if reason := run.cluster.skip_reason(name):
            self.host.log_styled(f"Skipped: {reason}", fg="yellow")
            set_aside(self.host)
            return
        try:
            if name in run.deferred_hosts:
                omit_connected_line()
            else:
                run.cluster.connect(name)
        except OSError as error:
            raise ConnectError(f"Unreachable: {error}") from None
        run.connected.add(name)

    def disconnect(self) -> None:
        run = self._run
        remove_any_sudo_askpass_file(self.host)  # pyinfra would do it after the shell is gone
        run.cluster.disconnect(self.host.name)
        run.connected.discard(self.host.name)
        if not run.connected:
            run.cluster.close()

    def run_shell_command(
        self,
        command: StringCommand,
        print_output: bool = False,
        print_input: bool = False,
        **arguments: Any,
    ) -> tuple[bool, CommandOutput]:
        if isinstance(command, ProbeCommand) and ProbeCache.of(self.host).answer(
            command, arguments
        ):
            return True, CommandOutput([OutputLine("stdout", "cached")])
        successes = arguments.pop("_success_exit_codes", None) or [0]
        stdin = _text(arguments.pop("_stdin", None))
        status, output = self._execute(
            command, arguments, stdin, print_input=print_input, print_output=print_output
        )
        return status in successes, output

    def put_file(
        self,
        filename_or_io: Any,
        remote_filename: str,
        remote_temp_filename: str | None = None,
        print_output: bool = False,
        print_input: bool = False,
        **arguments: Any,
    ) -> bool:
        with get_file_io(filename_or_io) as file:
            source = BytesIO(file.read().encode()) if isinstance(file.read(0), str) else file
            script = node.script("receive.sh", path=remote_filename, bytes=size_of(source))
            self._transfer(script, arguments, source, None)
        if print_output:
            echo(f"{self.host.print_prefix}file uploaded: {remote_filename}", err=True)
        return True

    def get_file(
        self,
        remote_filename: str,
        filename_or_io: Any,
        remote_temp_filename: str | None = None,
        print_output: bool = False,
        print_input: bool = False,
        **arguments: Any,
    ) -> bool:
        script = f"cat -- {shlex.quote(remote_filename)}"
        if isinstance(filename_or_io, str):
            part = Path(f"{filename_or_io}.{os.urandom(4).hex()}.part")
            try:
                with part.open("xb") as file:
                    self._transfer(script, arguments, "", file.write)
                part.replace(filename_or_io)
            finally:
                part.unlink(missing_ok=True)
        else:
            with get_file_io(filename_or_io, "wb") as file:
                self._transfer(script, arguments, "", file.write)
        if print_output:
            echo(f"{self.host.print_prefix}file downloaded: {remote_filename}", err=True)
        return True

    @property
    def _run(self) -> Run:
        if not (path := self.host.data.get(HOST_DATA_KEY)):
            raise ConnectError(
                "It has no site. Make the inventory with gpuprov.inventory.groups()."
            )
        return run_of(self.state, path)

    def _transfer(
        self, script: str, arguments: dict[str, Any], stdin: str | IO[bytes], stdout: Sink | None
    ) -> None:
        unfit = ("_stdin", "_success_exit_codes", "_get_pty", "_shell_executable")
        arguments = {key: value for key, value in arguments.items() if key not in unfit}
        status, output = self._execute(StringCommand(script), arguments, stdin, stdout)
        if status:
            raise OSError(output.stderr or f"exit status {status}")

    def _execute(
        self,
        command: StringCommand,
        arguments: dict[str, Any],
        stdin: str | IO[bytes],
        stdout: Sink | None = None,
        *,
        print_input: bool = False,
        print_output: bool = False,
    ) -> tuple[int, CommandOutput]:
        self._run.reach(self.host)
        timeout, wants_terminal = arguments.pop("_timeout", None), arguments.pop("_get_pty", False)
        if any(map(arguments.get, _AS_ANOTHER_USER)):
            # The login user cannot signal another user's processes, and sudo signals only one.
            shell = arguments.get("_shell_executable") or "sh"
            bound = f"exec timeout -k 2 {timeout + 1 if timeout else FOREVER} {shell} -c"
            command = StringCommand(bound, QuoteString(command))

        def attempt() -> tuple[int, CommandOutput]:
            whole = make_unix_command_for_host(self.state, self.host, command, **arguments)
            if print_input:
                echo(f"{self.host.print_prefix}>>> {whole}", err=True)
            text = whole.get_raw_value()
            if wants_terminal:
                text = f"SHELL=/bin/sh script -qec {shlex.quote(text)} /dev/null"
            output = CommandOutput([])
            keep = partial(self._keep, output, print_output)
            out, err = Lines(partial(keep, "stdout")), Lines(partial(keep, "stderr"))
            request = Command(text, stdout or out.feed, err.feed, stdin, timeout)
            status = self._run.cluster.run(self.host.name, request)
            out.finish()
            err.finish()
            return status, output

        return execute_command_with_sudo_retry(self.host, arguments, attempt)  # type: ignore[arg-type]

    def _keep(self, output: CommandOutput, show: bool, stream: str, line: str) -> None:
        output.combined_lines.append(OutputLine(stream, line))
        if show:
            echo(f"{self.host.print_prefix}{line}", err=True)


def _text(stdin: Any) -> str | IO[bytes]:
    """pyinfra's `_stdin` is text, lines or a text file."""
    if not stdin:
        return ""
    lines = [stdin] if isinstance(stdin, str) else stdin
    text = "".join(line if line.endswith("\n") else f"{line}\n" for line in lines)
    # A shell's strings hold no NUL, and bash reads them a byte at a time.
    return BytesIO(text.encode()) if "\0" in text or len(text) > 1 << 20 else text
