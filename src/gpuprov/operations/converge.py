"""From resources to pyinfra's commands: compare, show or apply the fixes, and report the rest."""

from collections.abc import Callable, Generator, Iterable, Sequence
from functools import partial

from pyinfra.api import Host, State
from pyinfra.api.command import PyinfraCommand

from gpuprov.connectors.host_node import HostNode
from gpuprov.errors import GpuprovError
from gpuprov.findings import Finding, Outcome, Unchecked, printable, sentence
from gpuprov.pyinfra_internals import name_failure
from gpuprov.resources import Change, Resource

Commands = Generator[PyinfraCommand, None, None]

_DIFF_COLOURS = {"+": "green", "-": "red", "~": "yellow"}


class Step(PyinfraCommand):
    """Work done from Python. An error in it fails its host alone, with no traceback."""

    def __init__(
        self, node: HostNode, summary: Sequence[str], action: Callable[[], object]
    ) -> None:
        super().__init__()
        self.node, self.summary, self.action = node, summary, action
        for line in summary if not node.host.state.is_executing else ():
            if node.is_news(line):
                node.log(f"would {line}")

    def __repr__(self) -> str:
        return f"Step({'; '.join(self.summary)})"

    def execute(self, state: State, host: Host, connector_arguments: object) -> bool:
        try:
            self.action()
        except (GpuprovError, OSError) as error:
            is_long = "\n" in str(error) or host is not self.node.host
            self.node.log_error(str(error) if is_long else "")
            name_failure(host, "see the lines above" if is_long else str(error))
            return False
        return True


def failure(node: HostNode, *problems: str) -> Step:
    """An exception raised in an operation would stop every host."""

    def fail() -> None:
        raise GpuprovError(*problems)

    return Step(node, [f"fail: {line}" for line in "\n".join(problems).splitlines()], fail)


def converge(
    node: HostNode,
    resources: Sequence[Resource],
    in_turn: bool = False,
    later: Callable[[], Iterable[Resource]] = tuple,
) -> Commands:
    """What cannot be fixed is reported last, so that it holds up nothing, unless `in_turn`.

    `later` gives the resources of the steps that follow.
    """
    node.read(list(dict.fromkeys(section for each in resources for section in each.sections)))
    problems: list[str] = []
    for resource in resources:
        outcomes = list(resource.compare(node))
        problems += _problems(node, resource, outcomes)
        if changes := _changes(node, resource, outcomes):
            summary = [line for change in changes for line in change.summary]
            step = Step(node, summary, partial(_apply, node, resource, changes, problems))
            if node.host.state.config.DIFF and node.is_news(repr(step)):
                _show_diff(node, changes)
            for each in later() if resource.takes_long and node.is_executing else ():
                each.head_start(node)
            yield step
        if problems and (in_turn or resource.is_prerequisite):
            break
    if problems:
        yield failure(node, *problems)


def _problems(node: HostNode, resource: Resource, outcomes: Iterable[Outcome]) -> list[str]:
    """Those that fail the host. The others are logged as warnings."""
    problems = []
    for outcome in outcomes:
        if isinstance(outcome, Unchecked):
            message = f"{outcome.check} is unchecked: {outcome.reason}"
        elif isinstance(outcome, Finding) and not outcome.mendable and outcome.severity != "info":
            message = resource.explain(outcome)
        else:
            continue
        message = "\n".join(map(printable, message.split("\n")))
        if resource.is_fatal(outcome):
            problems.append(message)
        else:
            node.warn(message)
    return problems


def _mendable(outcomes: Iterable[Outcome]) -> list[Finding]:
    return [outcome for outcome in outcomes if isinstance(outcome, Finding) and outcome.mendable]


def _changes(node: HostNode, resource: Resource, outcomes: Iterable[Outcome]) -> list[Change]:
    findings = _mendable(outcomes)
    return list(resource.changes(node, findings)) if findings else []


def _apply(
    node: HostNode, resource: Resource, changes: Iterable[Change], problems: Sequence[str]
) -> None:
    """pyinfra ends an operation at its first error, so that error brings the `problems` along."""
    errors = []
    for change in changes:
        try:
            change.apply()
        except GpuprovError as error:
            errors.append(str(error))
    node.cache.forget_software()
    if resource.confirms_fix and not errors:
        left = _mendable(resource.compare(node))
        errors += [f"even after the change, {each.check}: {sentence(each)}" for each in left]
    if errors:
        raise GpuprovError(*problems, *errors)


def _show_diff(node: HostNode, changes: Iterable[Change]) -> None:
    for line in (printable(line) for change in changes for line in change.diff()):
        node.host.log_styled(f"  {line}", fg=_DIFF_COLOURS.get(line[:1]))
