"""Which envs are to be run where, and what their results mean."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gpuprov.findings import CheckFailed, Finding, Outcome, Passed, Unchecked
from gpuprov.node.compute.results import ProbeResult, shortfalls
from gpuprov.resources.gpus.computation_probe import SECONDS_PER_ENV, Attempt
from gpuprov.site import Site
from gpuprov.site.envs import Env

_LOOK = "Run `gpuprov check` for a build that suits the class, and look at the node's health."


@dataclass(frozen=True)
class Trial:
    """Some envs, run one after another on any one of some nodes."""

    class_name: str
    nodes: tuple[str, ...]
    """The best first."""
    envs: tuple[str, ...]
    has_gpus: bool
    whole_node: bool = False
    """A job asks for every GPU of the node, rather than for one."""

    def unchecked(self, reason: str, nodes: Sequence[str] = ()) -> list[Outcome]:
        where = tuple(nodes) or self.nodes
        return [Unchecked(where, self.check(env), reason) for env in self.envs]

    def check(self, env: str) -> str:
        """Without a GPU, all that is shown is that the env can be entered."""
        return f"{'computation' if self.has_gpus else 'activation'} {env}"


def chosen_envs(site: Site, class_name: str, only: Sequence[str]) -> dict[str, Env]:
    """Those of `only` that the class has. Each may end in @next or @NUMBER."""
    envs = site.envs_on(site.arch_of(class_name))
    names = {choice: choice.partition("@")[0] for choice in only or envs}
    return {choice: envs[name] for choice, name in names.items() if name in envs}


def envs_to_run(site: Site, class_name: str, only: Sequence[str] = ()) -> tuple[str, ...]:
    envs = chosen_envs(site, class_name, only).items()
    return tuple(name for name, env in envs if "computation" not in site.waive | env.waive)


def not_run(
    site: Site, class_name: str, nodes: tuple[str, ...], only: Sequence[str] = ()
) -> Iterator[Unchecked]:
    """What the site file leaves unproven on these nodes."""
    envs = chosen_envs(site, class_name, only)
    if not (envs or only):
        yield Unchecked(nodes, "computation", "the site gives this class no env to compute in")
    for name, env in envs.items():
        for check, reason in (site.waive | env.waive).items():
            yield Unchecked(nodes, f"{check} {name}", f"waived: {reason}")


def judge(trial: Trial, node: str, env: str, attempt: Attempt, in_job: bool) -> Iterator[Outcome]:
    nodes, check = (node,), trial.check(env)

    def error(actual: str, fix: str) -> Finding:
        expected = "a correct result on the GPU" if trial.has_gpus else "a Python that starts"
        return Finding(nodes, check, "error", expected, f"{env} {actual}", fix)

    if attempt.ending == "cut":
        yield CheckFailed(nodes, check, "the job or the connection ended before its turn was over")
    elif attempt.ending == "hung":
        fix = "Look for GPU errors in dmesg, and for a stale mount."
        yield error(f"gave no result within {SECONDS_PER_ENV} s", fix)
    elif attempt.problem:
        fix = "Run the deploy, and check that this node mounts the root and has the modules."
        yield error(f"cannot be entered: {attempt.problem}", fix)
    elif trial.has_gpus and not attempt.results:
        yield CheckFailed(nodes, check, "no probe answered")
    elif not (failed := list(shortfalls(attempt.results))):
        yield Passed(nodes, check)
    else:
        for result, excuse in failed:
            if not in_job and _is_out_of_memory(result):
                excuse = "the GPU is full, probably with someone's work"
            if excuse:
                yield Unchecked(nodes, check, f"{result.probe}: {excuse}: {result.detail}")
            else:
                yield error(f"failed the {result.probe} probe: {result.detail}", _LOOK)


def _is_out_of_memory(result: ProbeResult) -> bool:
    return "out of memory" in result.detail.lower().replace("_", " ")
