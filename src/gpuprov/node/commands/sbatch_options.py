"""#SBATCH lines and --sbatch, turned into our own options so that they get the same checks."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from gpuprov.node.commands import RefusalError, resources
from gpuprov.node.commands.request import Request
from gpuprov.slurm.script import Option

Options = dict[str, Option]

_SAME = {
    "cpus-per-task": "n_threads",
    "mem": "mem_limit",
    "time": "time_limit",
    "qos": "qos",
    "array": "array",
    "exclude": "exclude_nodes",
    "partition": "partition",
    "account": "account",
    "dependency": "dependency",
    "nodes": "n_nodes",
    "wait": "wait",
}
_OUTRANKS = {
    **{ours: (name,) for name, ours in _SAME.items()},
    "n_threads": ("cpus-per-task", "cpus-per-gpu"),
    "mem_limit": ("mem", "mem-per-cpu", "mem-per-gpu"),
    "n_tasks": ("ntasks", "ntasks-per-node", "ntasks-per-gpu"),
    "mail_address": ("mail-user",),
    "slurm_out_to_scratch": ("output", "error"),
}
"""For each of our options, those of sbatch that say the same thing."""
_GPUS = ("gres", "gpus-per-node", "gpus", "gpus-per-task")
_GPU = re.compile(r"(?:([^:,]+?):)??(\d{1,4})|([^:,]+)")
_GPU_GRES = re.compile(r"(?:gres[:/])?gpu(?::(.*))?")
_FORMS = {
    **dict.fromkeys([*_OUTRANKS["n_tasks"], "cpus-per-gpu"], (resources.COUNT, "a number")),
    **dict.fromkeys(["mem-per-cpu", "mem-per-gpu"], resources.OPTIONS["mem_limit"][1:]),
}
_REFUSED = {
    "wrap": "Give the command in place of SCRIPT.",
    "clusters": "The envs are built for this cluster alone.",
    "nodefile": "Use --nodelist.",
    "gpus-per-socket": "Use --gpus-per-node.",
    "test-only": "Use --dry-run.",
    **dict.fromkeys(["help", "usage", "version"], "It submits no job."),
}


def resolved(request: Request, header: Sequence[Option]) -> list[Request]:
    """The request with all that it asks for. Several, if it may spread: fewest nodes first."""
    options: Options = {}
    for layer in (header, request.sbatch):
        named = {option.name: _checked(option) for option in layer}
        if kinds := [option.value or "" for option in layer if option.name == "mail-type"]:
            named["mail-type"] = replace(named["mail-type"], value=",".join(kinds))  # they add up
        rivals = [g for g in (*_OUTRANKS.values(), _GPUS) if not named.keys().isdisjoint(g)]
        options = _without(options, rivals) | named
    options = _without(options, [_OUTRANKS.get(ours, ()) for ours in request.given])
    # An empty value takes an option back, and --quiet would hide the job's id.
    options = {name: o for name, o in options.items() if o.value != "" and name != "quiet"}
    request = replace(request, given=dict(request.given), origins={})
    for name in _SAME.keys() & options.keys():
        _adopt(request, _SAME[name], _plain(options[name]), options.pop(name))
    return [_on_nodes(request, dict(options), count) for count in _node_counts(request, options)]


def _checked(option: Option) -> Option:
    if advice := _REFUSED.get(option.name):
        raise RefusalError(f"{option.place}: --{option.name} cannot be used here. {advice}")
    form, takes = _FORMS.get(option.name, (".*", ""))
    if not re.fullmatch(form, option.value or "", re.ASCII):
        raise RefusalError(f"{option.place}: --{option.name} takes {takes}, not {option.value!r}")
    return option


def _without(options: Options, groups: Sequence[Sequence[str]]) -> Options:
    return {k: option for k, option in options.items() if not any(k in g for g in groups)}


def _plain(option: Option) -> str:
    value = option.value or ""
    if option.name == "time" and value.lower() in ("infinite", "unlimited", "-1"):
        return "0"
    return value.partition("-")[0] if option.name == "nodes" else value


def _adopt(request: Request, ours: str, value: object, origin: Option) -> None:
    if ours not in request.given:
        request.given[ours], request.origins[ours] = str(value), origin


def _number(options: Options, name: str) -> int:
    return int(options[name].value or 0) if name in options else 0


def _node_counts(request: Request, options: Options) -> Sequence[int]:
    if "n_nodes" in request.given:
        return [request.count("n_nodes") or 1]
    tasks, per_node = _number(options, "ntasks"), _number(options, "ntasks-per-node")
    if tasks and per_node:
        return [math.ceil(tasks / per_node)]
    total = _gpus(options["gpus"])[1] if "gpus" in options and "n_gpus" not in request.given else 0
    total = math.gcd(tasks, total) or 1
    return [count for count in range(1, total + 1) if total % count == 0]


def _on_nodes(request: Request, options: Options, nodes: int) -> Request:
    """sbatch also counts for a whole job, for a task and for a GPU. We count for a node."""
    request = replace(request, given=dict(request.given), origins=dict(request.origins))
    if nodes > 1 and (total := options.get("ntasks") or options.get("gpus")):
        _adopt(request, "n_nodes", nodes, total)
    if origin := options.get("ntasks-per-node"):
        _adopt(request, "n_tasks", origin.value, origin)
    elif origin := options.get("ntasks"):
        _adopt(request, "n_tasks", math.ceil(_number(options, "ntasks") / nodes), origin)
    _adopt_gpus(request, options, nodes)
    if origin := options.get("ntasks-per-gpu"):
        gpus = request.given.get("n_gpus", "")
        count = int(gpus) if gpus.isdecimal() else 1
        _adopt(request, "n_tasks", count * _number(options, "ntasks-per-gpu"), origin)
    if request.asks_for_launch:  # which gives every node the same number
        options = _without(options, [_OUTRANKS["n_tasks"]])
    return replace(request, sbatch=list(options.values()))


def _adopt_gpus(request: Request, options: Options, nodes: int) -> None:
    keeps_binding = "n_gpus" not in request.given
    for option in list(_take_gpu_options(options)):
        kind, count = _gpus(option)
        if option.name == "gpus-per-task":
            if keeps_binding:
                options[option.name] = replace(option, value=str(count))
            count *= request.count("n_tasks") or 1
        elif option.name == "gpus" and "n_gpus" not in request.given:
            if count % nodes:
                raise RefusalError(f"{option.place}: {nodes} nodes cannot share {option} evenly")
            count //= nodes
        _adopt(request, "n_gpus", count, option)
        if kind:
            _adopt(request, "gpu_type", kind, option)


def _take_gpu_options(options: Options) -> Iterator[Option]:
    """Other kinds of gres stay."""
    if gres := options.pop("gres", None):
        entries = ("gpu:0" if gres.value == "none" else gres.value or "").split(",")
        if others := [entry for entry in entries if not _GPU_GRES.fullmatch(entry)]:
            options["gres"] = replace(gres, value=",".join(others))
        if ours := [entry for entry in entries if entry not in others]:
            yield replace(gres, value=",".join(ours))
    yield from (options.pop(name) for name in _GPUS[1:] if name in options)


def _gpus(option: Option) -> tuple[str | None, int]:
    """From `2`, `a100:2` or `a100`."""
    text = option.value or ""
    if option.name == "gres" and (entry := _GPU_GRES.fullmatch(text)):
        text = entry[1] or "1"
    if not (match := _GPU.fullmatch(text)):
        raise RefusalError(f"{option.place}: {option} must name one kind of GPU, as [TYPE:]NUMBER")
    return match[1] or match[3], int(match[2] or 1)
