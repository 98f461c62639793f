"""Measures every tool at every size, and prints the costs and the targets as Markdown tables."""

import argparse
import compileall
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import drift_snapshot
from benchmarks.fleet import own, peers
from benchmarks.fleet.cluster import cluster_of, running_lab
from benchmarks.fleet.jobs import CHECKOUT, Cost, Job, Output, in_turn

DELAYS_MS = (0, 20)
DRIFT, DEPLOY = "gpuprov drift", "gpuprov, idle deploy"
CLUSH, ONE_TASK, PER_ITEM = "clush", "Ansible, one task", "Ansible, a task per item"
TOOLS = {
    DRIFT: own.drift,
    DEPLOY: own.idle_deploy,
    CLUSH: peers.clush,
    "plain pyinfra": peers.plain_pyinfra,
    ONE_TASK: peers.ansible_one_task,
    PER_ITEM: peers.ansible_task_per_item,
}

Costs = dict[tuple[int, int], dict[str, Cost]]
"""By size and delay, then by tool."""


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def measure_fleet(sizes: list[int], rounds: int) -> tuple[Costs, int]:
    """Also the most commands that an idle deploy sends to a compute node."""
    costs: Costs = {}
    with tempfile.TemporaryDirectory() as folder, running_lab(Path(folder), max(sizes)) as lab:
        with cluster_of(lab, max(sizes)) as cluster:
            own.install(cluster)
            commands = own.most_commands_on_a_node(cluster)
        heading("Nodes", "Delay", "Tool", "Wall s", "CPU s", "MB")
        for size, delay in ((size, delay) for size in sizes for delay in DELAYS_MS):
            with cluster_of(lab, size, delay) as cluster:
                own.install(cluster)
                jobs = {name: job(cluster) for name, job in TOOLS.items()}
                costs[size, delay] = in_turn(jobs, rounds)
            for name, cost in costs[size, delay].items():
                figures = f"{cost.wall:.1f}", f"{cost.cpu:.1f}", f"{cost.memory:.0f}"
                row(size, f"{delay} ms", name, *figures)
    return costs, commands


def fleet_targets(costs: Costs, commands: int, middle: int, large: int) -> Iterator[list[str]]:
    near, far, fewer = costs[large, 0], costs[large, DELAYS_MS[-1]], costs[middle, 0]

    def target(work: str, measured: float, bound: str, must: float, goal: float) -> list[str]:
        return [work, f"{measured:.3g}", f"{bound} {must}", f"{goal}"]

    drift = f"Drift, {large} nodes"
    against_clush = near[DRIFT].wall / near[CLUSH].wall
    yield target(f"{drift}: wall time over clush's", against_clush, "≤", 1.25, 1.0)
    yield target("The same, 20 ms away", far[DRIFT].wall / far[CLUSH].wall, "≤", 1.0, 0.5)
    per_item = fewer[PER_ITEM].cpu / fewer[DRIFT].cpu
    work = f"Drift, {middle} nodes: times less CPU than Ansible with a task per item"
    yield target(work, per_item, "≥", 10, 30)
    work = f"{drift}: times less wall time than Ansible with one task"
    yield target(work, near[ONE_TASK].wall / near[DRIFT].wall, "≥", 3, 6)
    deploy = f"Idle deploy, {large} nodes"
    yield target(f"{deploy}: commands on a compute node", commands, "≤", 2, 1)
    against_clush = near[DEPLOY].wall / near[CLUSH].wall
    yield target(f"{deploy}: wall time over clush's", against_clush, "≤", 2, 1.25)
    yield target(f"{drift}: controller's MB", near[DRIFT].memory, "≤", 300, 150)
    yield target(f"{deploy}: controller's MB", near[DEPLOY].memory, "≤", 300, 150)


def help_ratio() -> float:
    def says_usage(output: Output) -> bool:
        return "usage" in output.stdout.lower()

    costs = in_turn({name: Job([name, "--help"], says_usage) for name in ("gpuprov", "pyinfra")}, 9)
    return costs["gpuprov"].wall / costs["pyinfra"].wall


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fleet", description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[8, 32, 256])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    # pip has compiled the peers, but not an editable install.
    compileall.compile_dir(CHECKOUT / "src", quiet=1)
    sizes = sorted(arguments.sizes)
    costs, commands = measure_fleet(sizes, arguments.rounds)
    seconds, memory = drift_snapshot.growth(alike=False)
    heading("Work", "Measured", "Must reach", "Goal")
    for cells in fleet_targets(costs, commands, sizes[-2:][0], sizes[-1]):
        row(*cells)
    row("Drift from a snapshot, 10,000 nodes over 1,000: time", f"{seconds:.3g}", "≤ 12", 10)
    row("The same: memory", f"{memory:.3g}", "≤ 12", 10)
    row("`gpuprov --help` over `pyinfra --help`", f"{help_ratio():.2f}", "≤ 0.5", 0.25)


if __name__ == "__main__":
    main()
