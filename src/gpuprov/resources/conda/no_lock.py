"""What users of the base conda need where the root, which holds their caches, has no flock."""

import base64
from collections.abc import Iterable, Iterator
from pathlib import Path

from gpuprov.findings import Outcome
from gpuprov.node import script
from gpuprov.probe.frame import Section
from gpuprov.resources import Node, NodeView, Remedy, Subject
from gpuprov.resources.root.files import NOTICE
from gpuprov.resources.root.resource import UnderRoot
from gpuprov.resources.root.scripts import HERE, root_script

_FILE = "conda/condarc.d/no-lock.yml"
# Unless it is final, the default of conda's --no-lock overrides no_lock. The cache of sharded
# repodata is an SQLite database, which always locks.
_TEXT = f"{NOTICE}\nno_lock: true  #!final\nrepodata_use_shards: false\n"


class CondaNoLock(UnderRoot):
    @property
    def sections(self) -> list[Section]:
        return [*super().sections, self._section]

    @property
    def _section(self) -> Section:
        probe = Path(__file__).with_suffix(".sh")
        return Section("conda locks", script(probe, root=self.site.root, file=_FILE))

    def compare(self, node: NodeView) -> Iterator[Outcome]:
        if self.site.conda.prefix:
            return
        subject, reading = Subject(node.name, "conda locks"), node.reading(self._section)
        path = f"{self.site.root}/{_FILE}"
        if reading.status != "ok":
            yield subject.unchecked("the root did not answer")
        elif reading.text.startswith("no flock") and _TEXT.strip() not in reading.text:
            actual = "the root has no flock, which the base conda needs"
            yield subject.remedy("no_lock: true", actual, f"write {path}, as there is no flock")

    def fix(self, node: Node, remedy: Remedy) -> None:
        text = base64.b64encode(_TEXT.encode()).decode()
        node.run(f"{root_script(self.site.root, HERE / 'put.sh')}\nput {_FILE} 644 {text}")

    def report(self, node: NodeView) -> Iterable[Outcome]:
        """Snapshots of earlier releases lack the section."""
        return super().report(node) if node.has(self._section) else ()
