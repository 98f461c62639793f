"""Environment modules."""

from gpuprov.facts.base import Data, ProbeCommand, ProbeFact
from gpuprov.probe.modules import MODULES, parse_modules
from gpuprov.probe.state import NodeState
from gpuprov.report.facts import plain


class Modules(ProbeFact):
    """Lmod or Tcl Modules, as a fresh login finds it.

    .. code:: python

        {
            "status": "ok",
            "system": "lmod",
            "version": "8.6.19",
            "path": ["/apps/rome/modules"],
            "loaded": ["StdEnv"],
            "available": ["GCC/12.3.0", "PyTorch/2.13.0", "StdEnv"],
        }
    """

    def command(self) -> ProbeCommand:
        return self.ask(MODULES)

    def view(self, state: NodeState) -> Data:
        return plain(parse_modules(state.reading(MODULES)))
