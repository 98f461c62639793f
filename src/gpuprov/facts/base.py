"""A pyinfra fact that is answered by the probe."""

from abc import ABC, abstractmethod

from pyinfra.api import FactBase

from gpuprov.connectors.probe_cache import ProbeCommand, probe_seconds, tables_of
from gpuprov.probe.frame import Section, read_answers
from gpuprov.probe.state import NodeState
from gpuprov.pyinfra_internals import current_host
from gpuprov.report.facts import Data

__all__ = ["Data", "ProbeCommand", "ProbeFact"]


class ProbeFact(FactBase[Data], ABC):
    """`command` returns `self.ask(SECTIONS)`, and `view` makes the result of their readings."""

    def ask(self, *sections: Section) -> ProbeCommand:
        self._probe = ProbeCommand(sections, probe_seconds(current_host()))
        return self._probe

    def process(self, output: list[str]) -> Data:
        readings = self._probe.cached or read_answers(self._probe.sections, output)
        return self.view(NodeState(readings, tables_of(current_host())))

    @abstractmethod
    def view(self, state: NodeState) -> Data: ...
