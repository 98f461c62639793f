"""Measures every tool at every size, and prints the costs and a summary as Markdown tables."""

import argparse
import compileall
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks import drift_snapshot
from benchmarks.fleet import own, peers
from benchmarks.fleet.cluster import cluster_of, running_lab
from benchmarks.fleet.jobs import CHECKOUT, Cost, Job, Output, in_turn

DELAYS_MS = (0, 20)
SLOW_TOOLS_SECONDS = 20
DRIFT, DEPLOY = "gpuprov drift", "gpuprov, idle deploy"
CLUSH, ONE_TASK, PER_ITEM = "clush", "Ansible, one task", "Ansible, a task per item"
TOOLS = {DRIFT: own.drift, DEPLOY: own.idle_deploy, CLUSH: peers.clush}
SLOW_TOOLS = {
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


def measure_fleet(sizes: list[int], rounds: int, only_clush: bool) -> tuple[Costs, int]:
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
                for name, job in () if only_clush else SLOW_TOOLS.items():
                    jobs[name] = replace(job(cluster), enough_seconds=SLOW_TOOLS_SECONDS)
                costs[size, delay] = in_turn(jobs, rounds)
            for name, cost in costs[size, delay].items():
                figures = f"{cost.wall:.1f}", f"{cost.cpu:.1f}", f"{cost.memory:.0f}"
                row(size, f"{delay} ms", name, *figures)
    return costs, commands


def summary(costs: Costs, commands: int, middle: int, large: int) -> dict[str, float]:
    near, far, fewer = costs[large, 0], costs[large, DELAYS_MS[-1]], costs[middle, 0]
    drift, deploy = f"Drift, {large} nodes", f"Idle deploy, {large} nodes"
    few = f"Drift, {middle} nodes"
    figures = {
        f"{few}: wall time, gpuprov / clush": fewer[DRIFT].wall / fewer[CLUSH].wall,
        f"{drift}: wall time, gpuprov / clush": near[DRIFT].wall / near[CLUSH].wall,
        f"{drift}, 20 ms delay: wall time, gpuprov / clush": far[DRIFT].wall / far[CLUSH].wall,
        f"{deploy}: wall time, gpuprov / clush": near[DEPLOY].wall / near[CLUSH].wall,
        f"{deploy}: commands sent to a compute node": commands,
        f"{drift}: controller's peak memory, MB": near[DRIFT].memory,
        f"{deploy}: controller's peak memory, MB": near[DEPLOY].memory,
    }
    if ONE_TASK in near:
        per_item = fewer[PER_ITEM].cpu / fewer[DRIFT].cpu
        one_task = near[ONE_TASK].wall / near[DRIFT].wall
        figures[f"{few}: CPU time, Ansible with a task per item / gpuprov"] = per_item
        figures[f"{drift}: wall time, Ansible with one task / gpuprov"] = one_task
    return figures


def help_ratio() -> float:
    def says_usage(output: Output) -> bool:
        return "usage" in output.stdout.lower()

    costs = in_turn({name: Job([name, "--help"], says_usage) for name in ("gpuprov", "pyinfra")}, 9)
    return costs["gpuprov"].wall / costs["pyinfra"].wall


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fleet", description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[8, 32, 256])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only-clush", action="store_true", help="leave out the slower peers")
    arguments = parser.parse_args()
    # pip has compiled the peers, but not an editable install.
    compileall.compile_dir(CHECKOUT / "src", quiet=1)
    sizes = sorted(arguments.sizes)
    costs, commands = measure_fleet(sizes, arguments.rounds, arguments.only_clush)
    seconds, memory = drift_snapshot.growth(alike=False)
    heading("Measurement", "Result")
    for name, figure in summary(costs, commands, sizes[-2:][0], sizes[-1]).items():
        row(name, f"{figure:.3g}")
    row("Drift from a snapshot: CPU time, 10,000 nodes / 1,000 nodes", f"{seconds:.3g}")
    row("Drift from a snapshot: memory, 10,000 nodes / 1,000 nodes", f"{memory:.3g}")
    row("Wall time, `gpuprov --help` / `pyinfra --help`", f"{help_ratio():.2f}")


if __name__ == "__main__":
    main()
