"""Refusing an env that cannot run on the nodes as they really are."""

from dataclasses import replace

from gpuprov.compatibility import judge_on_nodes
from gpuprov.compatibility.contents import EnvContents, stored_contents
from gpuprov.compatibility.matrix import profile_digest
from gpuprov.compatibility.refusal import Judgement, libraries_of_interest
from gpuprov.envs.examination import Seen, write_examination
from gpuprov.envs.request import EnvRequest
from gpuprov.errors import GpuprovError, RemoteError
from gpuprov.resources.envs.libraries import libraries_section, parse_libraries
from gpuprov.resources.node import NodeView
from gpuprov.resources.profiles.script import profile_program

WAIVE = "To build it anyway, give the env `waive: {compatibility: WHY}`."


def judge(node: NodeView, request: EnvRequest, record: bool = False) -> list[Judgement]:
    """There are none if compatibility is waived.

    The nodes' libraries are looked at before an env is found to fail. With `record` they are
    looked at in any case, and kept for `gpuprov check`.
    """
    if reason := request.waived.get("compatibility"):
        node.warn(f"{request.label}: compatibility is unchecked: {reason}")
        return []
    contents = stored_contents(request)
    judgements = list(judge_on_nodes(contents, node.observe))
    if record or failures(judgements):
        before, contents = contents.linkage, _with_nodes_libraries(node, contents)
        if contents.linkage and contents.linkage != before:
            judgements = list(judge_on_nodes(contents, node.observe))
            if record:
                write_examination(request, contents.linkage)
    for each in judgements:
        if each.result.verdict == "degraded" and not failures(judgements):
            node.warn(f"{request.label}: {each}")
    return judgements


def failures(judgements: list[Judgement]) -> list[Judgement]:
    return [each for each in judgements if each.result.verdict == "fails"]


def refuse_incompatible(node: NodeView, request: EnvRequest, record: bool = False) -> None:
    if failing := failures(judge(node, request, record)):
        raise GpuprovError(*map(str, failing), WAIVE)


def _with_nodes_libraries(node: NodeView, contents: EnvContents) -> EnvContents:
    request, sonames = contents.request, libraries_of_interest(contents)
    if not contents.linkage or not sonames:
        return contents
    program = profile_program(request.site, request.env.profile, request.arch)
    section, seen = libraries_section(program, sonames), dict(contents.linkage.seen)
    for name, spec in request.site.archs[request.arch].items():
        if peer := next(filter(None, map(node.peer, spec.nodes)), None):
            try:
                found = parse_libraries(peer.reading(section))
            except RemoteError:
                continue
            if found:
                profile = profile_digest(contents)
                seen[name] = Seen(
                    profile=profile, asked=sonames, library_path=found[0], system=found[1]
                )
    return replace(contents, linkage=contents.linkage.model_copy(update={"seen": seen}))
