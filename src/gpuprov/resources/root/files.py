"""Small text files under the root, each replaced by one rename."""

import base64
import difflib
import hashlib
import shlex
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from gpuprov.findings import Finding, Outcome
from gpuprov.resources import Change, Node, NodeView, Subject, remedies
from gpuprov.resources.root.probe import Installed
from gpuprov.resources.root.resource import UnderRoot
from gpuprov.resources.root.scripts import HERE, root_script

NOTICE = "# Written by gpuprov. The next deploy undoes any edit."


@dataclass(frozen=True)
class File:
    text: str
    mode: str = "644"
    boilerplate: str | None = None
    """The part of the text, or all of it, that is gpuprov's own code. --diff folds it."""

    @classmethod
    def of_lines(cls, *lines: str, mode: str = "644", boilerplate: str | None = None) -> "File":
        return cls("\n".join(lines).rstrip("\n") + "\n", mode, boilerplate)

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()


Files = dict[str, File]
"""By their paths under the root."""


def file_check(path: str) -> str:
    """gpuprov's own files count as one, since an upgrade changes dozens."""
    return "file libexec/*" if path.startswith("libexec/") else f"file {path}"


class RootFiles(UnderRoot):
    @abstractmethod
    def render(self) -> Files: ...

    @cached_property
    def files(self) -> Files:
        return self.render()

    def held_back(self, installed: Installed) -> Collection[str]:
        """The paths that must stay as they are for now."""
        return ()

    def compare(self, node: NodeView) -> Iterator[Outcome]:
        installed = self.installed(node)
        held_back = installed.sha256.keys() & self.held_back(installed)
        for path, file in self.files.items():
            if path in held_back:
                continue
            remedy = Subject(node.name, file_check(path)).remedy
            if installed.sha256.get(path) != file.sha256:
                actual = "different" if path in installed.sha256 else "missing"
                yield remedy("as the site file has it", actual, "write", path)
            elif (mode := installed.modes.get(path)) != file.mode:
                yield remedy(f"mode {file.mode}", f"mode {mode}", "write", path)
        yield Subject(node.name, "file").passed()

    def changes(self, node: Node, findings: Sequence[Finding]) -> Iterator[Change]:
        wrong = {remedy.command[0]: remedy for remedy in remedies(findings)}
        own = {path: self.files[path].boilerplate == self.files[path].text for path in wrong}
        shown = {path: remedy for path, remedy in wrong.items() if not own[path]}
        summary = [f"write {self.site.root}/{path} ({r.actual})" for path, r in shown.items()]
        if count := sum(own.values()):
            summary.append(f"write {count} of gpuprov's own program files under {self.site.root}")
        summary += self.summarize(node, list(wrong))
        write = partial(self._write, node, list(wrong))
        yield Change(summary, write, partial(self._diff, node, shown))

    def summarize(self, node: Node, paths: Sequence[str]) -> Iterable[str]:
        """What users would notice if these files were written, for --dry."""
        return ()

    def current_text(self, node: Node, path: str) -> str:
        """Empty where there is no such file."""
        encoded = node.run(f"base64 {shlex.quote(f'{self.site.root}/{path}')} 2>/dev/null || :")
        return base64.b64decode("".join(encoded)).decode(errors="replace")

    def _write(self, node: Node, paths: Sequence[str]) -> None:
        calls = [
            f"put {shlex.quote(path)} {file.mode} {base64.b64encode(file.text.encode()).decode()}"
            for path, file in self.files.items()
            if path in paths
        ]
        node.run("\n".join([root_script(self.site.root, HERE / "put.sh"), *calls]))

    def _diff(self, node: Node, paths: Iterable[str]) -> Iterator[str]:
        for path in paths:
            file, place = self.files[path], f"{self.site.root}/{path}"
            texts = [self.current_text(node, path), file.text]
            # Folding one side alone would show all of the other side's code as changed.
            if (code := (file.boilerplate or "").strip()) and (code in texts[0] or not texts[0]):
                folded = f"[{code.count(chr(10)) + 1} lines of gpuprov's own code]"
                texts = [text.replace(code, folded) for text in texts]
            old, new = (text.splitlines() for text in texts)
            yield from difflib.unified_diff(old, new, place, place, lineterm="", n=2)
