"""An env against the nodes' probed hardware. A deploy refuses to build one that fails."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from gpuprov.compatibility.contents import EnvContents
from gpuprov.compatibility.matrix import check_classes
from gpuprov.compatibility.run_time import opened_libraries
from gpuprov.compatibility.verdicts import Result
from gpuprov.envs.targets import Observer, class_target, weaker
from gpuprov.hardware.libraries import LIBSTDCXX
from gpuprov.hardware.target import Target
from gpuprov.site.nodes import fold


@dataclass(frozen=True)
class Judgement:
    where: str
    """A class, or those of its nodes whose hardware or driver is older than declared."""
    result: Result

    def __str__(self) -> str:
        result = self.result
        return f"{result.verdict} on {self.where}. {result.reason} {result.fix}".rstrip()


def judge_on_nodes(contents: EnvContents, observer: Observer) -> Iterator[Judgement]:
    classes = contents.request.site.archs[contents.request.arch]
    targets = {name: class_target(spec, observer) for name, spec in classes.items()}
    for name, declared in check_classes(contents, classes, targets).items():
        yield Judgement(name, declared)
        lagging: defaultdict[Target, list[str]] = defaultdict(list)
        for node in classes[name].nodes:
            for seen in observer([node]):
                lagging[weaker(targets[name], seen)].append(node)
        lagging.pop(targets[name], None)
        for target, nodes in lagging.items():
            result = check_classes(contents, [name], targets | {name: target})[name]
            if result.verdict != declared.verdict:
                yield Judgement(f"{fold(nodes)} (older than class {name} declares)", result)


def libraries_of_interest(contents: EnvContents) -> list[str]:
    """The libraries whose presence on a node, or in its modules, can change a verdict."""
    names = set(opened_libraries(contents))
    for part in contents.binaries.parts:
        names.update(part.outside, part.exposed, *part.opens, [LIBSTDCXX] if part.libstdcxx else [])
    return sorted(names)
