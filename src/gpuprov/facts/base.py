"""A pyinfra fact that is answered by the probe."""

import base64
from abc import ABC, abstractmethod

from pyinfra.api import FactBase
from pyinfra.context import ctx_host

from gpuprov.facts.observe import tables_of
from gpuprov.probe.frame import DEFAULT_SECONDS, Section, probe_script, read_answers
from gpuprov.probe.state import NodeState
from gpuprov.report.facts import Data

__all__ = ["Data", "ProbeFact"]


class ProbeFact(FactBase[Data], ABC):
    """`command` returns `self.ask(SECTIONS)`, and `view` makes the result of their readings."""

    _sections: tuple[Section, ...] = ()

    def ask(self, *sections: Section) -> str:
        self._sections = sections
        host = ctx_host.get()
        seconds = host.data.get("gpuprov_probe_timeout") if host else None
        script = probe_script(sections, seconds or DEFAULT_SECONDS)
        # One line with no quotes in it, since the login shell may be csh.
        return f"echo {base64.b64encode(script.encode()).decode()} | base64 -d | sh"

    def process(self, output: list[str]) -> Data:
        return self.view(NodeState(read_answers(self._sections, output), tables_of(ctx_host.get())))

    @abstractmethod
    def view(self, state: NodeState) -> Data: ...
