"""The changes to an env that need no build, since they only move links."""

from collections.abc import Callable
from dataclasses import dataclass, field

from gpuprov.envs.renamed import copy_earlier_lock
from gpuprov.envs.request import EnvRequest
from gpuprov.findings import RUN_DEPLOY, Finding
from gpuprov.node.agent.generations import Generations
from gpuprov.node.agent.renames import inherit
from gpuprov.resources.root.agent_client import AgentClient


@dataclass(frozen=True, kw_only=True)
class Relink(Finding):
    action: str = field(compare=False)
    apply: Callable[[AgentClient], object] = field(compare=False)


def rename(node: str, new: str, old: str, request: EnvRequest | None = None) -> Relink:
    """There is no `request` for an env that has left the site file."""

    def apply(agent: AgentClient) -> None:
        if request:
            copy_earlier_lock(request)
        agent.call_env(new, inherit, agent.generations(old), bool(request))
        agent.shell.log(f"{new}: took over the generations of {old}")

    action = f"give {new} the generations of {old}, with no build"
    return _relink(node, new, "built", f"still called {old}", action, apply)


def promote(node: str, label: str, number: int) -> Relink:
    def apply(agent: AgentClient) -> None:
        agent.shell.log(
            f"{label}: published generation {agent.call_env(label, Generations.promote)}"
        )

    actual, action = f"built as generation {number}, but not published", f"publish {label} {number}"
    return _relink(node, label, "as locked", actual, action, apply)


def withdraw(node: str, label: str, number: int) -> Relink:
    def apply(agent: AgentClient) -> None:
        agent.call_env(label, Generations.nominate, None)

    actual = f"offering generation {number} as a candidate, which the site no longer asks for"
    return _relink(node, label, "no candidate", actual, f"withdraw {label} {number}", apply)


def _relink(
    node: str,
    label: str,
    expected: str,
    actual: str,
    action: str,
    apply: Callable[[AgentClient], None],
) -> Relink:
    where = (node,), f"env {label}"
    return Relink(*where, "warning", expected, actual, RUN_DEPLOY, True, action=action, apply=apply)
