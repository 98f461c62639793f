"""The operating system."""

from gpuprov.facts.base import Data, ProbeCommand, ProbeFact
from gpuprov.probe.state import SYSTEM, NodeState
from gpuprov.report.facts import plain


class Os(ProbeFact):
    """The distribution, kernel, glibc and memory.

    .. code:: python

        {"distribution": "rocky 8.10", "kernel": "4.18.0", "glibc": "2.28", "memory_mib": 515800}
    """

    def command(self) -> ProbeCommand:
        return self.ask(SYSTEM)

    def view(self, state: NodeState) -> Data:
        return plain(state.os)
