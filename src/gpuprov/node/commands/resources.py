"""The options by which a user asks for resources."""

import re
from collections.abc import Mapping
from typing import Any

from gpuprov.node.commands import RefusalError
from gpuprov.slurm.options import JobOptions
from gpuprov.slurm.units import mebibytes, minutes

COUNT = r"[1-9]\d{0,5}"
_TYPE = r"\w[\w .:=+@/-]*"
OPTIONS = {
    "n_threads": ("cpus", COUNT, "a number of CPUs"),
    "n_gpus": ("gpus", r"\d{1,4}", "a number of GPUs"),
    "gpu_type": ("gpu_type", rf"{_TYPE}(, ?{_TYPE})*", "a GPU type, several with commas, or any"),
    "mem_limit": ("memory", r"(?i)\d{1,12}(\.\d+)? ?([KMGT]i?B?)?", "memory, such as 64G"),
    "time_limit": ("time", r"(\d{1,5}-)?\d{1,9}(:\d{1,4}){0,2}", "minutes, or a time like 2:00:00"),
    "qos": ("qos", r"\w[\w.+@-]*", "the name of a QOS"),
}
"""By option: its key in the site file, its form, and what it takes."""


def requested(defaults: Mapping[str, Any], given: Mapping[str, str]) -> JobOptions:
    values = dict(defaults)
    for option, (key, form, takes) in OPTIONS.items():
        if option in given:
            values[key] = checked(option, given[option], form, takes)
    gpus = int(values["gpus"])
    any_type = values["gpu_type"] == "any" or not (gpus or "gpu_type" in given)
    return JobOptions(
        cpus=values["cpus"] and int(values["cpus"]),
        gpus=gpus,
        gpu_type=None if any_type else values["gpu_type"] and values["gpu_type"].replace(", ", ","),
        mebibytes=values["memory"] and mebibytes(values["memory"]),
        minutes=values["time"] and minutes(values["time"]),
        qos=values["qos"],
    )


def checked(option: str, value: str, form: str, takes: str) -> str:
    if not re.fullmatch(form, value, re.ASCII):
        raise RefusalError(f"--{option} takes {takes}, not {value!r}", option)
    return value


def describe(defaults: Mapping[str, Any]) -> dict[str, str]:
    """A line of help for each option."""
    return {
        option: takes + ("" if defaults[key] is None else f" (default {defaults[key]})")
        for option, (key, _, takes) in OPTIONS.items()
    }
