"""The CPU."""

from gpuprov.facts.base import Data, ProbeCommand, ProbeFact
from gpuprov.probe.state import SYSTEM, NodeState
from gpuprov.report.facts import plain


class Cpu(ProbeFact):
    """The CPU, with archspec's name for its microarchitecture.

    .. code:: python

        {"microarch": "zen2", "model": "AMD EPYC 7742 64-Core Processor", "machine": "x86_64"}
    """

    def command(self) -> ProbeCommand:
        return self.ask(SYSTEM)

    def view(self, state: NodeState) -> Data:
        return plain(state.cpu)
