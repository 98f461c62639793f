"""What an env's candidate changes about the comparison of its current generation."""

import shlex
from dataclasses import replace

from gpuprov.findings import Finding
from gpuprov.resources.envs import relinking
from gpuprov.resources.envs.compare import WantedEnv, check_env
from gpuprov.resources.envs.probe import Edits
from gpuprov.resources.profiles.probe import LoadedProfile
from gpuprov.resources.root.probe import InstalledEnv


def check_candidate(
    node: str,
    wanted: WantedEnv,
    found: InstalledEnv,
    current: Finding | None,
    profile: LoadedProfile | None,
    edits: Edits,
) -> Finding | None:
    """The finding that takes the place of `current`, which is about the current generation."""
    request, candidate = wanted.request, found.candidate
    if not candidate:
        return None
    label, number = request.label, candidate.generation
    if not current:
        return relinking.withdraw(node, label, number)
    is_outdated = check_env(node, label, wanted.spec, candidate, profile, edits.candidate)
    if is_outdated or not current.mendable:
        return None
    if request.env.publish == "auto":
        return relinking.promote(node, label, number)
    actual = f"waiting to be promoted to generation {number}"
    promote = f"gpuprov env promote {shlex.quote(str(request.site.path))} {label}"
    fix = f"Try it as {request.name}@next, then run `{promote}`."
    if current.severity == "error":  # Until then, users have nothing that can be trusted.
        return replace(current, actual=f"{current.actual}, and {actual}", fix=fix, mendable=False)
    return replace(current, severity="info", expected="", actual=actual, fix=fix, mendable=False)
