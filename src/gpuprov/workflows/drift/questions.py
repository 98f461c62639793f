"""What drift asks of each node. What nodes share is asked of one, the same that a deploy elects."""

from collections.abc import Container, Iterable
from functools import cached_property
from itertools import chain

from gpuprov.checks import accounts
from gpuprov.probe.frame import Section
from gpuprov.probe.mounts import MOUNTS
from gpuprov.probe.slurm import nodes_section
from gpuprov.probe.state import HARDWARE, SYSTEM
from gpuprov.resources.conda.probe import conda_section
from gpuprov.resources.profiles.script import profiles_on, section_for
from gpuprov.resources.root.probe import edits_section, installed_section
from gpuprov.resources.storage import resource as storage
from gpuprov.site import Site


class Questions:
    def __init__(
        self, site: Site, present: Container[str], deep: bool = False, ask_slurm: bool = False
    ) -> None:
        """`present` holds the nodes that can be elected."""
        self.site, self.present, self.deep, self.ask_slurm = site, present, deep, ask_slurm
        self._reader = self._first(chain(site.login_nodes, site.class_of))
        self._witnesses = {self._first(site.nodes_of(arch)) for arch in site.archs}
        self._sees_root = Section("root", f"exec cat {site.root}/.gpuprov")

    def __call__(self, node: str) -> list[Section]:
        site = self.site
        computes = node in site.class_of
        sections = [*(HARDWARE if computes else [SYSTEM]), MOUNTS]
        if node == self._reader if site.is_shared else computes:
            sections += self._root
        if site.is_shared and (computes or node in site.login_nodes):
            sections.append(self._sees_root)
        if computes and (self.deep or node in self._witnesses or not site.is_shared):
            sections += self._profiles[site.arch_of(site.class_of[node])]
        if self.ask_slurm and site.scheduler and node == self._reader:
            sections.append(nodes_section(site.scheduler.path))
        sections += accounts.sections(site, node, self.present)
        sections += storage.sections(site, node, self.present)
        return list({section.name: section for section in sections}.values())

    @cached_property
    def _root(self) -> list[Section]:
        root, prefix = self.site.root, self.site.conda.prefix
        own_conda = [conda_section(prefix)] if prefix else []
        return [installed_section(root), edits_section(root), *own_conda]

    @cached_property
    def _profiles(self) -> dict[str, list[Section]]:
        site = self.site
        return {
            arch: [section_for(site, name, arch) for name in profiles_on(site, arch)]
            for arch in site.archs
        }

    def _first(self, nodes: Iterable[str]) -> str | None:
        return next((node for node in nodes if node in self.present), None)
