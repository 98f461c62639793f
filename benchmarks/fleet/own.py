"""gpuprov's own jobs, with its default settings."""

import json
import re
from collections import Counter
from dataclasses import replace

from benchmarks.fleet.cluster import LOGIN, Cluster
from benchmarks.fleet.jobs import CHECKOUT, Job, Output


def drift(cluster: Cluster) -> Job:
    def every_driver_passed(output: Output) -> bool:
        passed = json.loads(output.stdout)["passed"]
        nodes = {node for each in passed if each["check"] == "driver" for node in each["nodes"]}
        return nodes == set(cluster.nodes)

    command = ["gpuprov", "drift", "--json", cluster.site.path]
    return Job(command, every_driver_passed, variables=cluster.variables)


def idle_deploy(cluster: Cluster, *options: str) -> Job:
    def changed_nothing(output: Output) -> bool:
        verified = output.stderr.partition("operation: Nodes | Check CPUs, GPUs and drivers")[2]
        unchanged = set(re.findall(r"\[(\w+)\] +No changes", verified))
        return unchanged >= set(cluster.nodes) and "] Success" not in output.stderr

    files = [cluster.folder / "inventory.py", CHECKOUT / "deploys" / "gpu_env.py"]
    return Job(["pyinfra", "-y", *options, *files], changed_nothing, variables=cluster.variables)


def install(cluster: Cluster) -> None:
    """Bring the root to the site's state, so that neither drift nor a deploy finds work."""
    deploy = idle_deploy(cluster, f"--limit={LOGIN}", f"--limit={cluster.nodes[0]}")
    replace(deploy, did_its_work=lambda _: True).run()


def most_commands_on_a_node(cluster: Cluster) -> int:
    """In a deploy with nothing to do."""
    _, output = idle_deploy(cluster, "--debug").run()
    counts = Counter(re.findall(r"Running a command on (\w+)", output.stderr))
    if silent := set(cluster.nodes) - counts.keys():
        raise SystemExit(f"The deploy logged no command on {len(silent)} nodes")
    return max(counts[node] for node in cluster.nodes)
