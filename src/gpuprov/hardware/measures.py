"""What a burn-in measures, and how much healthy hardware varies in each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Measure:
    title: str
    unit: str
    tolerance: float | None = None
    """By what percentage a figure may fall short. None where it is only recorded."""
    is_link: bool = False
    """It depends on how a slot is wired, so only the same slot of other nodes compares."""
    is_in_text: bool = True
    """The other reports have every measure."""


BETWEEN_NODES, WITHIN_NODE = "all-reduce-between-nodes", "all-reduce-within-node"

# On an H200, single timings spread by under 1% in arithmetic, 5% in memory and 8% to the host.
SPEEDS = {
    "fp32": Measure("FP32 arithmetic", "TFLOPS", 5),
    "tensor": Measure("tensor cores", "TFLOPS", 5),
    "memory-copy": Measure("memory bandwidth", "GB/s", 7),
    "to-gpu": Measure("copies from the host", "GB/s", 15, is_link=True),
    "to-host": Measure("copies to the host", "GB/s", 15, is_link=True),
    "to-peer": Measure("copies to the next GPU", "GB/s", 15, is_link=True),
    WITHIN_NODE: Measure("all-reduce within the node", "GB/s", 20),
    BETWEEN_NODES: Measure("all-reduce between nodes", "GB/s", 20),
}
MEASURES = {
    **SPEEDS,
    "memory-tested": Measure("memory tested", "GiB"),
    **{
        f"{sensor}-{moment}": Measure(f"{sensor} {words}", unit, is_in_text=moment == "loaded")
        for sensor, unit in {"clock": "MHz", "temperature": "C", "power": "W"}.items()
        for moment, words in {"before": "before", "loaded": "under load", "after": "after"}.items()
    },
}
