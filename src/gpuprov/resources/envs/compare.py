"""One env as the site wants it, against what is published. Deploy, drift and discover share it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from gpuprov.compatibility.refusal import Judgement
from gpuprov.envs.lock import Lock
from gpuprov.envs.locking import request_for, valid_lock
from gpuprov.envs.renamed import earlier_lock
from gpuprov.findings import RUN_DEPLOY, Finding, Severity
from gpuprov.resources import NodeView
from gpuprov.resources.envs.planning import Planner
from gpuprov.resources.envs.refusal import WAIVE, failures, judge
from gpuprov.resources.profiles.probe import LoadedProfile
from gpuprov.resources.root.probe import PublishedEnv
from gpuprov.site import Software


@dataclass(frozen=True, kw_only=True)
class Refusal(Finding):
    """The env cannot work on its nodes, so the deploy fails and builds nothing."""

    reasons: tuple[str, ...] = field(compare=False)

    @classmethod
    def of(cls, found: Finding, fix: str, *reasons: str) -> "Refusal":
        return cls(
            found.nodes, found.check, "error", found.expected, found.actual, fix, reasons=reasons
        )


class WantedEnv:
    def __init__(self, site: Software, name: str, arch: str, node: NodeView) -> None:
        self._node = node
        self.request = request_for(site, name, arch, node.observe)
        self.lock: Lock | None = valid_lock(self.request, earlier_lock(self.request))
        self.spec = Planner(self.request, self.lock).spec if self.lock else None

    @cached_property
    def judgements(self) -> list[Judgement]:
        return judge(self._node, self.request)

    def compare(
        self,
        node: str,
        published: PublishedEnv | None,
        profile: LoadedProfile | None,
        edits: Sequence[str] = (),
    ) -> Finding | None:
        label, env = self.request.label, self.request.env
        finding = check_env(node, label, self.spec, published, profile, edits)
        if profile and profile.problem:
            reasons = [f"profile {env.profile}: {profile.problem}"]
            fix = "Fix its profile, then run the deploy."
        elif self.is_judged(finding, published) and (failing := failures(self.judgements)):
            reasons = [*map(str, failing), WAIVE]
            fix = f"The deploy would refuse it, as on {failing[0].where} it {failing[0].result}"
        else:
            return finding
        found = finding or Finding((node,), f"env {label}", "error", "usable", "unusable", fix)
        return Refusal.of(found, fix, *reasons)

    def is_judged(self, finding: Finding | None, published: PublishedEnv | None) -> bool:
        """What the last build found in a module says nothing of the module that replaces it."""
        return not (finding and published and self.request.env.from_module)


def check_env(
    node: str,
    label: str,
    spec: str | None,
    published: PublishedEnv | None,
    profile: LoadedProfile | None,
    edits: Sequence[str] = (),
) -> Finding | None:
    """`spec` is None where there is no valid lock; `profile`, where no node could load it."""

    def rebuild(expected: str, actual: str, severity: Severity) -> Finding:
        return Finding((node,), f"env {label}", severity, expected, actual, RUN_DEPLOY, True)

    if published is None:
        return rebuild("built", "not built", "error")
    if spec in published.held_at:
        actual = f"held at generation {published.generation} by a rollback"
        actual += f", and tampered with ({edits[-1]})" if edits else ""
        fix = "Change the env, or end the hold with `gpuprov env rollback --release`."
        return Finding(
            (node,), f"env {label}", "error" if edits else "info", "as locked", actual, fix
        )
    if edits:
        return rebuild("as sealed", f"tampered with ({', '.join(edits[-3:])})", "error")
    if spec != published.spec:
        actual = "out of date with its lock" if spec else "not locked as its files are now"
        return rebuild("as locked", actual, "warning")
    if profile and profile.stamp and profile.stamp != published.module_stamp:
        then, now = ", ".join(published.modules), ", ".join(profile.modules)
        actual = f"built with {then}" + (", since changed by the site" if then == now else "")
        return rebuild(f"built with today's {now}", actual, "warning")
    return None
