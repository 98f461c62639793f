"""The commands that gpuprov's operations yield."""

from collections.abc import Callable, Generator, Iterable
from functools import wraps
from typing import ParamSpec

from pyinfra import logger
from pyinfra.api.arguments import ConnectorArguments
from pyinfra.api.command import PyinfraCommand
from pyinfra.api.host import Host
from pyinfra.api.state import State
from pyinfra.context import ctx_host

from gpuprov.connectors import skip_reason
from gpuprov.connectors.shell import Shell
from gpuprov.errors import GpuprovError
from gpuprov.facts.observe import forget
from gpuprov.probe.frame import Section

P = ParamSpec("P")


class Step(PyinfraCommand):
    """A change made from Python. An error in it fails its host alone, with no traceback.

    While pyinfra is only planning, as under --dry, it prints its description.
    """

    def __init__(
        self, description: str, action: Callable[[Shell], object], changes: Iterable[Section] = ()
    ) -> None:
        super().__init__()
        self.description = description
        self.action = action
        self.changes = tuple(changes)
        _announce(f"would {line}" for line in description.splitlines())

    def __repr__(self) -> str:
        return f"Step({self.description})"

    def execute(self, state: State, host: Host, connector_arguments: ConnectorArguments) -> bool:
        try:
            self.action(Shell(host, connector_arguments))
        except (GpuprovError, OSError) as error:
            log_error(host, str(error))
            return False
        finally:
            forget(host, self.changes)
        return True


class Failure(PyinfraCommand):
    """Fails its host alone. An exception raised in an operation would stop every host."""

    def __init__(self, message: str) -> None:
        super().__init__()
        self.message = message
        _announce(f"would fail: {line}" for line in message.splitlines())

    def __repr__(self) -> str:
        return f"Failure({self.message})"

    def execute(self, state: State, host: Host, connector_arguments: ConnectorArguments) -> bool:
        log_error(host, self.message)
        return False


Commands = Generator[PyinfraCommand, None, None]


def failing_alone(body: Callable[P, Commands]) -> Callable[P, Commands]:
    """Turns an error in an operation's body into a Failure of its host."""

    @wraps(body)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> Commands:
        try:
            yield from body(*args, **kwargs)
        except GpuprovError as error:
            yield from failure_unless_skipped(str(error))

    return guarded


def failure_unless_skipped(message: str) -> Generator[Failure, None, None]:
    """A node that Slurm reaches may turn busy after it has connected, which is no fault."""
    host = ctx_host.get()
    if reason := skip_reason(host):
        warn_once(host, f"Skipped: {reason}")
    else:
        yield Failure(message)


def warn_once(host: Host, message: str) -> None:
    """pyinfra runs an operation's body twice: to plan, and to execute."""
    said = host.connector_data.setdefault("gpuprov_warnings", set())
    if message not in said:
        said.add(message)
        host.log_styled(message, fg="yellow", log_func=logger.warning)


def log_error(host: Host, message: str) -> None:
    for line in message.splitlines():
        host.log_styled(line, fg="red", log_func=logger.error)


def _announce(lines: Iterable[str]) -> None:
    host = ctx_host.get()
    if not host.state.is_executing:
        for line in lines:
            host.log(line)
