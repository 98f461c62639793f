"""Whether the envs will run on the drivers that the site declares."""

import json
from collections.abc import Collection, Iterator

from gpuprov.compatibility.contents import EnvContents, read_contents, stored_contents
from gpuprov.compatibility.matrix import check_classes
from gpuprov.compatibility.verdicts import Result
from gpuprov.envs.examination import read_examination
from gpuprov.envs.request import EnvRequest
from gpuprov.envs.targets import class_target
from gpuprov.errors import RemoteError
from gpuprov.findings import Finding, Outcome, Passed, Unchecked
from gpuprov.resources import Node
from gpuprov.resources.envs.published_lock import published_lock
from gpuprov.site import Site
from gpuprov.workflows.verify.verification import Reach

_CURE = "Deploy an env that suits both drivers first, or declare another driver."


def forecast(site: Site, nodes: Collection[str], reach: Reach) -> Iterator[Outcome]:
    """For some nodes of one class. An error is an env that would fail."""
    where, first = tuple(nodes), reach(next(iter(nodes)))
    name = site.class_of[first.name]
    spec, arch = site.compute[name], site.arch_of(name)
    target = class_target(spec, lambda _nodes: [first.hardware().target])
    readers = [root_reader(site, first.name, reach)] if site.is_shared else list(map(reach, nodes))
    for env in site.envs_on(arch):
        request, check = EnvRequest(site, env, arch, target), f"forecast {env}"
        if reason := request.waived.get("compatibility"):
            yield Unchecked(where, check, f"waived: {reason}")
            continue
        for contents in _in_use(request, readers):
            result = check_classes(contents, [name], {name: target})[name]
            yield _outcome(where, check, f"with driver {spec.driver} it", result)


def root_reader(site: Site, node: str, reach: Reach) -> Node:
    """A new node may not mount the shared root yet, and would then find no env to object."""
    for login in site.login_nodes if site.is_shared else ():
        try:
            return reach(login)
        except RemoteError:
            continue
    return reach(node)


def _in_use(request: EnvRequest, readers: Collection[Node]) -> list[EnvContents]:
    """What jobs get, which may be older than the site's files. Unless nothing is built yet."""
    found = [published_lock(node, request) for node in readers]
    locks = {json.dumps(lock.to_json()): lock for lock in found if lock}.values()
    published = [read_contents(request, lock, read_examination(request, lock)) for lock in locks]
    return published or [stored_contents(request)]


def _outcome(where: tuple[str, ...], check: str, subject: str, result: Result) -> Outcome:
    if result.verdict == "works":
        return Passed(where, check)
    if result.verdict == "unknown":
        return Unchecked(where, check, result.reason)
    if result.verdict == "fails":
        return Finding(where, check, "error", "", f"{subject} fails. {result.reason}", _CURE)
    return Finding(where, check, "warning", "", f"{subject} is degraded. {result.reason}", "")
