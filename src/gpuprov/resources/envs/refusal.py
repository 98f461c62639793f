"""Refusing an env that cannot run on the nodes as they really are."""

from dataclasses import replace

from gpuprov.compatibility import judge_on_nodes
from gpuprov.compatibility.contents import EnvContents, stored_contents
from gpuprov.compatibility.matrix import profile_digest
from gpuprov.compatibility.refusal import libraries_of_interest
from gpuprov.connectors.shell import RemoteError
from gpuprov.envs.examination import Seen, write_examination
from gpuprov.envs.request import EnvRequest
from gpuprov.errors import GpuprovError
from gpuprov.facts.observe import observe
from gpuprov.operations.scope import Scope
from gpuprov.operations.step import warn_once
from gpuprov.resources.envs.libraries import libraries_section, parse_libraries
from gpuprov.resources.profiles.script import profile_program


def refuse_incompatible(scope: Scope, request: EnvRequest, record: bool = False) -> None:
    """With `record`, the nodes' libraries are looked at in any case, and kept for `check`."""
    if reason := request.waived.get("compatibility"):
        warn_once(scope.host, f"{request.label}: compatibility is unchecked: {reason}")
        return
    contents = stored_contents(request)
    judgements = list(judge_on_nodes(contents, scope.hardware))
    if record or any(each.result.verdict == "fails" for each in judgements):
        before, contents = contents.linkage, _with_nodes_libraries(scope, contents)
        if contents.linkage and contents.linkage != before:
            judgements = list(judge_on_nodes(contents, scope.hardware))
            if record:
                write_examination(request.site, request.name, request.arch, contents.linkage)
    if failing := [str(each) for each in judgements if each.result.verdict == "fails"]:
        waive = "To build it anyway, give the env `waive: {compatibility: WHY}`."
        raise GpuprovError(*failing, waive)
    for each in judgements:
        if each.result.verdict == "degraded":
            warn_once(scope.host, f"{request.label}: {each}")


def _with_nodes_libraries(scope: Scope, contents: EnvContents) -> EnvContents:
    request, sonames = contents.request, libraries_of_interest(contents)
    if not contents.linkage or not sonames:
        return contents
    program = profile_program(request.site, request.env.profile, request.arch)
    section, seen = libraries_section(program, sonames), dict(contents.linkage.seen)
    for name, spec in request.site.archs[request.arch].items():
        for host in scope.hosts(spec.nodes)[:1]:
            try:
                found = parse_libraries(observe(host, [section])[section.name])
            except RemoteError:
                continue
            if found:
                profile = profile_digest(contents)
                seen[name] = Seen(
                    profile=profile, asked=sonames, library_path=found[0], system=found[1]
                )
    return replace(contents, linkage=contents.linkage.model_copy(update={"seen": seen}))
