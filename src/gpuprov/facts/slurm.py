"""Slurm."""

from gpuprov.facts.base import Data, ProbeCommand, ProbeFact
from gpuprov.probe.parts import first_line, search
from gpuprov.probe.slurm import nodes_section, parse_nodes
from gpuprov.probe.state import NodeState
from gpuprov.report.facts import plain


class Slurm(ProbeFact):
    """Every node as Slurm has it. `path` is the folder of Slurm's commands, if not on PATH.

    .. code:: python

        {
            "status": "ok",
            "reason": None,
            "version": "23.11.4",
            "nodes": {
                "gpu23": {
                    "name": "gpu23",
                    "state": ["IDLE", "DRAIN"],
                    "reason": "new fans",
                    "partitions": ["gpu"],
                    "features": ["rome"],
                    "gres": [{"name": "gpu", "type": "A100", "count": 4}],
                    "cpus": 128,
                    "memory_mib": 512000,
                    "reserved_cpus": 0,
                },
            },
        }
    """

    def command(self, path: str | None = None) -> ProbeCommand:
        return self.ask(nodes_section(path))

    def view(self, state: NodeState) -> Data:
        (reading,) = state.readings.values()
        banner, _, answer = reading.text.partition("\n")
        version = search(r"^slurm\S* (\d\S*)", banner)
        return {
            "status": reading.status,
            "reason": first_line(answer if version else banner)
            if reading.status == "error"
            else None,
            "version": version,
            "nodes": {name: plain(node) for name, node in parse_nodes(reading).items()},
        }
