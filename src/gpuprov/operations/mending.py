"""Acting on outcomes: remedies are applied, errors fail the host, and the rest is said."""

import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence

from pyinfra.api.arguments import ConnectorArguments
from pyinfra.api.command import PyinfraCommand
from pyinfra.api.host import Host
from pyinfra.api.state import State

from gpuprov.connectors.shell import Shell
from gpuprov.errors import GpuprovError
from gpuprov.facts.observe import forget, observe
from gpuprov.findings import Finding, Outcome, Unchecked, printable, sentence
from gpuprov.operations.step import Commands, Failure, Step, warn_once
from gpuprov.probe.frame import Reading, Section
from gpuprov.probe.rights import CHANGE_SECONDS, as_root
from gpuprov.resources.remedy import Remedy, trouble

Compare = Callable[[Mapping[str, Reading]], Iterable[Outcome]]


def mend(
    host: Host,
    sections: Sequence[Section],
    compare: Compare,
    library: str = "",
    sudo: bool = False,
    also_changes: Iterable[Section] = (),
    strict: bool = False,
) -> Commands:
    """`library` defines the remedies' functions. If `strict`, all that is left fails the host."""
    readings = observe(host, sections)
    outcomes = list(compare(readings))
    remedies = [outcome for outcome in outcomes if isinstance(outcome, Remedy)]
    failures = []
    for outcome in outcomes:
        if isinstance(outcome, Finding) and not outcome.mendable:
            message, fails = f"{sentence(outcome)}. {outcome.fix}", outcome.severity == "error"
        elif isinstance(outcome, Unchecked):
            message = f"{outcome.check}: {outcome.reason}"
            fails = outcome.reason in map(trouble, readings.values())
        else:
            continue
        if fails or strict:
            failures.append(printable(message))
        else:
            warn_once(host, printable(message))

    def apply(shell: Shell) -> None:
        calls = [shlex.join(["attempt", remedy.action, *remedy.command]) for remedy in remedies]
        shell.run(as_root("\n".join([library, *calls, "finish"]), sudo, CHANGE_SECONDS))
        forget(host, sections)
        if left := [o for o in compare(observe(host, sections)) if isinstance(o, Remedy)]:
            raise GpuprovError(*(f"even after the change, {sentence(o)}" for o in left))

    if remedies:
        yield Step("\n".join(r.action for r in remedies), apply, [*sections, *also_changes])
    if failures:
        yield Failure("\n".join(failures))


class Deferred(PyinfraCommand):
    """If its command fails, the host goes on, and fails when it reaches `deferred_failure`."""

    def __init__(self, command: PyinfraCommand) -> None:
        super().__init__()
        self.command = command

    def __repr__(self) -> str:
        return repr(self.command)

    def execute(self, state: State, host: Host, connector_arguments: ConnectorArguments) -> bool:
        if not self.command.execute(state, host, connector_arguments):
            host.connector_data["gpuprov_deferred_failure"] = True
        return True


def deferred_failure(host: Host, message: str) -> Commands:
    if host.connector_data.pop("gpuprov_deferred_failure", False):
        yield Failure(message)
