"""gpuprov's two files as they are, and what the rest of Slurm's configuration defines."""

import base64
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gpuprov.node import script
from gpuprov.probe.frame import Reading, Section
from gpuprov.probe.parts import Parts
from gpuprov.site.nodes import expand
from gpuprov.site.scheduler import Include

HEADER = "# Written by gpuprov, which keeps these lines as the site file and the nodes are."


@dataclass(frozen=True)
class OwnFile:
    """One of gpuprov's files, and the configuration that is to include it."""

    kind: str
    """`slurm.conf` or `gres.conf`."""
    path: str
    text: str | None
    """None where there is no such file."""
    mode: str
    is_writable: bool
    """Without root."""
    main: str | None
    """The file that is to include it. None where this node has no slurm.conf."""
    is_included: bool
    defined_elsewhere: frozenset[str]
    has_common_gpus: bool
    """A line without NodeName gives GPUs to every node."""
    unread: tuple[str, ...]
    """Included files, and node ranges, that could not be read."""

    @property
    def is_foreign(self) -> bool:
        return bool(self.text and self.text.strip()) and not (self.text or "").startswith(HEADER)

    @property
    def settings(self) -> dict[str, str]:
        """By node, what follows its name. A node's first line counts."""
        settings: dict[str, str] = {}
        for nodes, text in re.findall(r"(?m)^NodeName=(\S+) *(.*)$", self.text or ""):
            with suppress(ValueError):
                settings |= {node: text for node in expand(nodes) if node not in settings}
        return settings


def files_section(include: Include, path: str | None) -> Section:
    """`path` is the folder of Slurm's commands."""
    given = {"slurm_conf": include.slurm_conf, "gres_conf": include.gres_conf, "path": path or ""}
    body = script("sections/parts.sh", Path(__file__).with_name("probe.sh"), **given)
    return Section("slurm-includes", body)


def parse_file(reading: Reading, kind: str, path: str) -> OwnFile:
    parts = Parts(reading)
    walked, nodes = parts[kind], set[str]()
    unread = re.findall(r"(?m)^unread (.*)$", walked)
    for names, rest in re.findall(r'(?im)^line NodeName\s*=\s*"?([^\s"\\]+)(.*)$', walked):
        # A node's shards or network cards in gres.conf leave its GPUs to be defined.
        if kind == "slurm.conf" or not re.search(r'(?i)\bName\s*=\s*"?(?!gpu\b)\w', rest):
            try:
                nodes.update(expand(names))
            except ValueError:
                unread.append(f"NodeName={names}")
    text = base64.b64decode(parts[f"{kind} text"]).decode(errors="replace")
    return OwnFile(
        kind=kind,
        path=path,
        text=text if f"{kind} text" in parts else None,
        mode=parts[f"{kind} mode"],
        is_writable=f"{kind} writable" in parts,
        main=f"{parts['folder']}/{kind}" if parts["folder"] else None,
        is_included="included" in walked.splitlines(),
        defined_elsewhere=frozenset(nodes),
        has_common_gpus=bool(re.search(r'(?im)^line Name\s*=\s*"?gpu\b(?!.*NodeName)', walked)),
        unread=tuple(unread),
    )
