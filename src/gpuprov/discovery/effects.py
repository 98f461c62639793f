"""What the next deploy will make of each env on some new nodes, by the deploy's own comparisons."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from gpuprov.errors import GpuprovError
from gpuprov.resources import NodeView
from gpuprov.resources.envs.compare import Refusal, WantedEnv
from gpuprov.resources.envs.refusal import failures
from gpuprov.resources.profiles.probe import LoadedProfile
from gpuprov.resources.root.probe import Installed
from gpuprov.site import Site

Verdict = Literal["already runs", "needs a build", "needs a rebuild", "cannot work", "unknown"]


@dataclass(frozen=True)
class Effect:
    env: str
    class_name: str
    verdict: Verdict
    reason: str

    def __str__(self) -> str:
        return f"{self.env} on {self.class_name}: {self.verdict}. {self.reason}"


def effects_on(
    site: Site,
    class_name: str,
    nodes: NodeView,
    installed: Installed,
    profiles: Mapping[str, LoadedProfile],
) -> Iterator[Effect]:
    """`site` has the new nodes. `installed` is their root, and `profiles` are as they load them."""
    for name, env in site.envs_on(site.arch_of(class_name)).items():
        profile = profiles.get(env.profile or "")
        try:
            if profile and profile.problem:
                reason = f"Its profile {env.profile} fails there: {profile.problem}"
                yield Effect(name, class_name, "cannot work", reason)
            else:
                wanted = WantedEnv(site, name, site.arch_of(class_name), nodes)
                yield Effect(name, class_name, *_judge(wanted, class_name, installed))
        except GpuprovError as error:
            yield Effect(name, class_name, "unknown", str(error))


def _judge(wanted: WantedEnv, class_name: str, installed: Installed) -> tuple[Verdict, str]:
    request, label = wanted.request, wanted.request.label
    published = installed.envs.get(label)
    finding = wanted.compare("", published, None)
    if isinstance(finding, Refusal):
        failing = min(failures(wanted.judgements), key=lambda each: each.where != class_name)
        where = "" if failing.where == class_name else f"On {failing.where}: "
        return "cannot work", f"{where}{failing.result.reason} {failing.result.fix}".strip()
    if installed.problem:
        return "unknown", f"{request.site.root} is unreadable: {installed.problem}"
    result = next((each.result for each in wanted.judgements if each.where == class_name), None)
    verdict = result.verdict if result else "unknown"
    doubt = "" if verdict == "works" else f" Its compatibility is {result or 'waived.'}"
    if not published:
        return "needs a build", f"{label} is not built yet.{doubt}"
    if not wanted.lock:
        reason = f"The lock of {label} does not suit these nodes, or is out of date."
        return "needs a rebuild", reason + doubt
    if finding and finding.mendable:
        hardware = ", ".join(filter(None, [request.target.cpu, *(request.target.gpus or ())]))
        compiles = f"{label} has source builds, which must now cover {hardware}."
        stale = f"{label} is {finding.actual}."
        return "needs a rebuild", (compiles if wanted.lock.sources else stale) + doubt
    if finding:
        return "unknown", f"{label} is {finding.actual}. {finding.fix}"
    if verdict == "unknown":
        return "unknown", f"{label} needs no rebuild.{doubt}"
    return "already runs", f"{label} serves these nodes as it is.{doubt}"
