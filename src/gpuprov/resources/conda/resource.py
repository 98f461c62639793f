"""The base conda, its settings, and its line in the admin's .bashrc."""

import json
import shlex
from collections.abc import Iterable
from pathlib import Path

from gpuprov.errors import redact
from gpuprov.findings import Finding, Outcome
from gpuprov.node import script
from gpuprov.probe.frame import Section
from gpuprov.probe.parts import failure_of
from gpuprov.resources import Node, NodeView, Remedy, Subject
from gpuprov.resources.conda.install import conda_recipe, install_conda
from gpuprov.resources.conda.probe import conda_section, parse_conda
from gpuprov.resources.root.files import NOTICE, File, Files, RootFiles
from gpuprov.resources.root.resource import UnderRoot

_BASHRC = Section("bashrc", """grep -as '# gpuprov$' "$HOME/.bashrc" || :""")


class BaseConda(UnderRoot):
    is_prerequisite = True
    takes_long = True

    @property
    def sections(self) -> list[Section]:
        prefix = self.site.conda.prefix
        return [*super().sections, conda_section(prefix) if prefix else self._damage_section]

    @property
    def _damage_section(self) -> Section:
        call = f"prefix_damage {self.site.root}/conda python"
        return Section("conda damage", f"{script('install/damage.sh')}\n{call}")

    def compare(self, node: NodeView) -> list[Outcome]:
        subject, conda = Subject(node.name, "conda base"), self.site.conda
        if conda.prefix:
            reading = node.reading(conda_section(conda.prefix))
            if reading.exit_code is None or reading.status == "timeout":
                return [subject.unreadable(reading)]
            if parse_conda(reading).status != "ok":
                fix = "Install it, or correct conda's prefix."
                return [subject.error(f"conda at {conda.prefix}", "none works", fix)]
            return [subject.passed()]
        recipe, actual = conda_recipe(conda), self.installed(node).conda or "not installed"
        if actual == recipe and node.has(self._damage_section):
            if (reading := node.reading(self._damage_section)).status != "ok":
                return [subject.unchecked(failure_of(reading))]
            actual = reading.text.strip() or recipe
        if actual == recipe:
            return [subject.passed()]
        action = f"install {recipe.split()[0]} in {self.site.root}/conda (now {actual})"
        return [subject.remedy(recipe, actual, action)]

    def fix(self, node: Node, remedy: Remedy) -> None:
        install_conda(node, self.site)

    def explain(self, finding: Finding) -> str:
        return f"there is no working {finding.expected}. {finding.fix}"


class Condarc(RootFiles):
    def render(self) -> Files:
        """For users of the base conda. Everyone can read it, so URLs with a secret stay out."""
        conda, network = self.site.conda, self.site.network
        if conda.prefix:
            return {}
        channels = [name for name in conda.channels if name != "defaults" and redact(name) == name]
        settings = {
            "channels": channels,
            "default_channels": channels,
            "pkgs_dirs": [f"{self.site.root}/cache/users/$USER"],
            "channel_alias": network.conda_mirror,
            "proxy_servers": network.proxy and {"http": network.proxy, "https": network.proxy},
            "ssl_verify": network.ca_bundle,
        }
        lines = [f"{key}: {json.dumps(value)}" for key, value in settings.items() if value]
        return {"conda/.condarc": File.of_lines(NOTICE, *(x for x in lines if redact(x) == x))}


class ShellInit(UnderRoot):
    @property
    def sections(self) -> list[Section]:
        return [_BASHRC] if self.site.conda.init_shell else []

    @property
    def _line(self) -> str:
        """For interactive shells alone: anything slow or chatty here breaks scp."""
        prefix = self.site.conda.prefix or f"{self.site.root}/conda"
        setup = shlex.quote(f"{prefix}/etc/profile.d/conda.sh")
        return f"case $- in *i*) . {setup} ;; esac # gpuprov"

    def compare(self, node: NodeView) -> Iterable[Outcome]:
        if self.site.conda.init_shell and node.reading(_BASHRC).text.strip() != self._line:
            yield Subject(node.name, "bashrc").remedy(
                "conda's line", "missing", "add conda to ~/.bashrc"
            )

    def fix(self, node: Node, remedy: Remedy) -> None:
        node.run(script(Path(__file__).with_name("bashrc.sh"), line=self._line))

    def report(self, node: NodeView) -> Iterable[Outcome]:
        """The file is one admin's own, and another may be running drift."""
        return ()
