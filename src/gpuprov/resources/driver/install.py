"""Installing the declared driver on a node that is out of service. Any step can be repeated."""

import shlex
from collections.abc import Mapping, Sequence

from gpuprov.errors import GpuprovError
from gpuprov.resources.driver import files
from gpuprov.resources.driver.as_root import RootShell
from gpuprov.resources.driver.compare import gaps_in, missing, outdated, unsuitable
from gpuprov.resources.driver.managers import Apt, Dnf
from gpuprov.resources.driver.packages import Package, not_offered
from gpuprov.resources.driver.resource import Driver


class Installation:
    def __init__(self, driver: Driver, root: RootShell) -> None:
        self._driver, self._root = driver, root
        root.detached(":")  # An interrupted run's transaction may still be going.
        self._read()
        self._manager = (Apt if self._setup.system.uses_apt else Dnf)(root)

    def run(self) -> None:
        needs_reboot = any(gap.needs_reboot for gap in gaps_in(self._root.node.name, self._setup))
        self._prerequisites()
        self._sources()
        setup = self._setup
        toolkit = missing(setup, setup.toolkit_packages)
        is_wrong = bool(missing(setup, setup.driver_packages) or unsuitable(setup))
        if is_wrong or toolkit:
            self._manager.refresh()
        wanted = self._at_version(setup.driver_packages) if is_wrong else []
        if needs_reboot:
            self._root.call(["require_reboot"])
        self._write(setup.boot_files)
        if wanted:
            self._packages(wanted)
        self._manager.hold([p.name for p in self._setup.installed_set if not p.is_held], held=True)
        self._modules()
        if needs_reboot:
            self._manager.rebuild_initramfs()  # It may hold nouveau, or the old module.
        self._services()
        if toolkit:
            self._manager.install(toolkit)
        self._write(setup.modulefiles)

    def _read(self) -> None:
        self._setup = self._driver.setup(self._root.node, fresh=True)

    def _prerequisites(self) -> None:
        if names := missing(self._setup, self._setup.prerequisites):
            self._manager.refresh()
            self._manager.install(names)

    def _sources(self) -> None:
        setup, source = self._setup, self._setup.source
        is_stale = outdated(setup, setup.source_files) or files.KEY not in setup.found.sha256
        if source and setup.needs_key and is_stale:
            self._root.call(["trust_key", source.key_url, files.KEY, *source.fingerprints])
        self._write(setup.source_files)

    def _packages(self, wanted: Sequence[Package | str]) -> None:
        manager = self._manager
        manager.hold([each.name for each in self._setup.installed_set], held=False)
        manager.install(wanted, remove=self._leftovers()[1])
        self._read()
        movable, stranded = self._leftovers()
        if movable or stranded:  # Nothing that was asked for depends on them.
            manager.install(movable, remove=stranded)
            self._read()

    def _leftovers(self) -> tuple[list[Package], list[str]]:
        """Of the packages that do not suit: what they can become, and those that must go."""
        names = [each.name for each in unsuitable(self._setup)]
        offered = self._offered([name for name in names if name not in self._setup.other_flavour])
        stranded = [name for name in names if name not in {*offered, *self._setup.driver_packages}]
        return list(offered.values()), stranded

    def _offered(self, names: Sequence[str]) -> dict[str, Package]:
        """The newest of each that suits the driver, and if possible is of its very version."""
        setup = self._setup
        offers = self._manager.offers(names) if names else []
        suitable = [each for each in offers if each.suits(setup.vendor, setup.driver)]
        suitable.sort(key=lambda each: not each.is_at(setup.driver))
        return {each.name: each for each in reversed(suitable) if each.name in names}

    def _at_version(self, names: Sequence[str]) -> list[Package]:
        offered = self._offered(names)
        if lacking := next((name for name in names if name not in offered), None):
            offers = self._manager.offers([lacking])
            raise GpuprovError(not_offered(lacking, self._setup.driver, offers))
        return list(offered.values())

    def _modules(self) -> None:
        setup = self._setup
        for kernel in setup.found.kernels:
            module = setup.found.modules.get((kernel, setup.module))
            if not module or module.version != setup.driver:
                self._root.detached(shlex.join(["dkms", "autoinstall", "-k", kernel]))

    def _services(self) -> None:
        """They are started by the reboot, when the new module is loaded."""
        if names := [n for n in self._setup.services if n not in self._setup.found.enabled]:
            with self._root.node.operation_scripts() as script_of:
                enable = {"running": None, "enabled": True, "daemon_reload": True}
                scripts = [script_of("systemd.service", service=n, **enable) for n in names]
            self._root.detached(" && ".join(scripts))

    def _write(self, wanted: Mapping[str, str | None]) -> None:
        def call(path: str) -> list[str]:
            text, mode = wanted[path], "755" if path == files.AT_BOOT else "644"
            return ["write_file", path, mode, text] if text else ["rm", "-f", path]

        self._root.call(*map(call, outdated(self._setup, wanted)))
