"""Probing a host once, and keeping its answers until something changes."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from gevent.lock import Semaphore
from pyinfra.api import Host, StringCommand

from gpuprov.connectors.destination import SHELL_SECONDS
from gpuprov.connectors.shell import Shell
from gpuprov.hardware.lookup import SHIPPED, HardwareTables
from gpuprov.probe.frame import (
    DEFAULT_SECONDS,
    Reading,
    Readings,
    Section,
    probe_script,
    read_answers,
)
from gpuprov.probe.state import HARDWARE, NodeState
from gpuprov.pyinfra_internals import Arguments, foreign_changes
from gpuprov.site.current import recall
from gpuprov.site.locate import HOST_DATA_KEY

_AFFECT_READINGS = ("_sudo", "_sudo_user", "_su_user", "_doas", "_doas_user", "_dzdo", "_env")


def probe_seconds(host: Host) -> int:
    return int(host.data.get("gpuprov_probe_timeout") or DEFAULT_SECONDS)


def tables_of(host: Host) -> HardwareTables:
    """Those of the host's site, or the shipped ones on a plain inventory."""
    path = host.data.get(HOST_DATA_KEY)
    return recall(path).hardware if path else SHIPPED


def login_of(arguments: Arguments) -> str:
    """Who runs a command, and with what variables. Empty for the plain login."""
    return " ".join(f"{key}={arguments[key]}" for key in _AFFECT_READINGS if arguments.get(key))


class ProbeCommand(StringCommand):
    """A fact's probe. On a site's node it is answered from the cache, if that has the answer."""

    def __init__(self, sections: Sequence[Section], seconds: int) -> None:
        script = base64.b64encode(probe_script(sections, seconds).encode()).decode()
        # One line with no quotes in it, since the login shell may be csh.
        super().__init__(f"echo {script} | base64 -d | sh")
        self.sections = sections
        self.cached: Readings | None = None


@dataclass
class ProbeCache:
    host: Host
    _readings: dict[tuple[str, Section], Reading] = field(default_factory=dict)
    _foreign_changes: int = 0
    _hardware: NodeState | None = None
    _asking: Semaphore = field(default_factory=Semaphore)

    @classmethod
    def of(cls, host: Host) -> "ProbeCache":
        cache: ProbeCache = host.connector_data.setdefault("gpuprov_probe", cls(host))
        return cache

    def read(
        self, arguments: Arguments, sections: Sequence[Section], fresh: bool = False
    ) -> Readings:
        """Those that are not cached are fetched in one round trip. Raises RemoteError."""
        with self._asking:
            known = {} if fresh else self._known(arguments, sections)
            if missing := [section for section in sections if section.name not in known]:
                seconds, shell = probe_seconds(self.host), Shell(self.host, arguments)
                lines = shell.run(probe_script(missing, seconds), timeout=seconds + SHELL_SECONDS)
                known |= read_answers(missing, lines)
                self.remember(arguments, missing, known)
        return known

    def hardware(self, arguments: Arguments) -> NodeState:
        """Parsed once, though every env is judged against it."""
        readings = self.read(arguments, HARDWARE)
        if not self._hardware or self._hardware.readings != readings:
            self._hardware = NodeState(readings, tables_of(self.host))
        return self._hardware

    def answer(self, command: ProbeCommand, arguments: Arguments) -> bool:
        known = self._known(arguments, command.sections)
        command.cached = known if len(known) == len(command.sections) else None
        return command.cached is not None

    def remember(
        self, arguments: Arguments, sections: Iterable[Section], answers: Readings
    ) -> None:
        login = login_of(arguments)
        self._readings |= {(login, section): answers[section.name] for section in sections}

    def forget_software(self) -> None:
        """After a change of gpuprov's own, none of which touches the hardware."""
        self._readings = {key: value for key, value in self._readings.items() if key[1] in HARDWARE}

    @classmethod
    def forget_shared(cls, hosts: Iterable[Host]) -> None:
        for cache in map(cls.of, hosts):
            readings = cache._readings.items()
            cache._readings = {k: v for k, v in readings if k[1].is_local or k[1] in HARDWARE}

    def _known(self, arguments: Arguments, sections: Iterable[Section]) -> dict[str, Reading]:
        # Another library's operation may have changed anything, a driver included.
        if (changes := foreign_changes(self.host)) != self._foreign_changes:
            self._foreign_changes = changes
            self._readings.clear()
        login, readings = login_of(arguments), self._readings
        return {s.name: readings[login, s] for s in sections if (login, s) in readings}
