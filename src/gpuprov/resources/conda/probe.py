"""Any conda installation, whoever made it."""

from dataclasses import dataclass
from pathlib import Path

from gpuprov import node
from gpuprov.probe.frame import Reading, Section, Status
from gpuprov.probe.parts import Parts, search


@dataclass(frozen=True)
class Conda:
    status: Status
    """`error` for one that is half installed."""
    prefix: str | None = None
    version: str | None = None
    python: str | None = None
    envs: tuple[str, ...] = ()


def conda_section(prefix: str | None = None) -> Section:
    return Section(
        "conda",
        node.script("sections/parts.sh", Path(__file__).with_name("probe.sh"), prefix=prefix or ""),
    )


def parse_conda(reading: Reading) -> Conda:
    if reading.status != "ok":
        return Conda(reading.status)
    parts = Parts(reading)
    conda, python = (
        search(rf"/{package}-(\d[^-/]*)-[^-/]+\.json$", parts["records"])
        for package in ("conda", "python")
    )
    status: Status = "ok" if conda and "runnable" in parts else "error"
    return Conda(status, parts["prefix"], conda, python, tuple(parts["envs"].splitlines()))
