"""What the next deploy will make of each env on some new nodes, by the deploy's own comparisons."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from gpuprov import compatibility
from gpuprov.checks.installed import check_env
from gpuprov.envs.locking import request_for, valid_lock
from gpuprov.envs.targets import Observer, class_target
from gpuprov.errors import GpuprovError
from gpuprov.resources.envs.planning import Planner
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
    observer: Observer,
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
                yield Effect(name, class_name, *_judge(site, name, class_name, observer, installed))
        except GpuprovError as error:
            yield Effect(name, class_name, "unknown", str(error))


def _judge(
    site: Site, name: str, class_name: str, observer: Observer, installed: Installed
) -> tuple[Verdict, str]:
    target = class_target(site.compute[class_name], observer)
    result = compatibility.check_env(site, name, class_name, target)
    if result.verdict == "fails":
        return "cannot work", f"{result.reason} {result.fix}".strip()
    if installed.problem:
        return "unknown", f"{site.root} is unreadable: {installed.problem}"
    request = request_for(site, name, site.arch_of(class_name), observer)
    doubt = "" if result.verdict == "works" else f" Its compatibility is {result}"
    if not (published := installed.envs.get(request.label)):
        return "needs a build", f"{request.label} is not built yet.{doubt}"
    if not (lock := valid_lock(request)):
        reason = f"The lock of {request.label} does not suit these nodes, or is out of date."
        return "needs a rebuild", reason + doubt
    finding = check_env("", request.label, Planner(request, lock).spec, published, None)
    if finding and finding.mendable:
        hardware = ", ".join(filter(None, [request.target.cpu, *(request.target.gpus or ())]))
        compiles = f"{request.label} has source builds, which must now cover {hardware}."
        stale = f"{request.label} is {finding.actual}."
        return "needs a rebuild", (compiles if lock.sources else stale) + doubt
    if finding:
        return "unknown", f"{request.label} is {finding.actual}. {finding.fix}"
    if result.verdict == "unknown":
        return "unknown", f"{request.label} needs no rebuild.{doubt}"
    return "already runs", f"{request.label} serves these nodes as it is.{doubt}"
