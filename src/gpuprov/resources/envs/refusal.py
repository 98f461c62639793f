"""Refusing an env that cannot run on the nodes as they really are."""

import re
import shlex
from contextlib import suppress
from dataclasses import replace

from gpuprov.compatibility import judge_on_nodes
from gpuprov.compatibility.contents import EnvContents, stored_contents
from gpuprov.compatibility.matrix import profile_digest
from gpuprov.compatibility.refusal import Judgement, libraries_of_interest
from gpuprov.envs.examination import Seen, write_examination
from gpuprov.envs.request import EnvRequest
from gpuprov.errors import GpuprovError, RemoteError
from gpuprov.node import source
from gpuprov.resources import NodeView
from gpuprov.resources.profiles.probe import bash_section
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
    """Asks one node of each class where the loader finds them, once the profile is loaded."""
    request, sonames = contents.request, libraries_of_interest(contents)
    if not contents.linkage or not sonames:
        return contents
    program = profile_program(request.site, request.env.profile, request.arch)
    search = f"{program}\nset -- {shlex.join(sonames)}\n{source('activation/libraries.sh')}"
    seen = dict(contents.linkage.seen)
    for name, spec in request.site.archs[request.arch].items():
        peer = next(filter(None, map(node.peer, spec.nodes)), None)
        with suppress(RemoteError):
            if peer and (found := peer.reading(bash_section("libraries", search))).status == "ok":
                seen[name] = Seen(
                    profile=profile_digest(contents),
                    asked=sonames,
                    library_path=_files("path", found.text),
                    system=_files("system", found.text),
                )
    return replace(contents, linkage=contents.linkage.model_copy(update={"seen": seen}))


def _files(where: str, answer: str) -> dict[str, str]:
    """By soname, the name of the file that it leads to."""
    return dict(re.findall(rf"^@{where} (\S+) \S*?([^/\s]+)$", answer, re.MULTILINE))
