"""An env file without a site: a site of one env, whose only node is this machine."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gpuprov.envs.request import EnvRequest
from gpuprov.errors import GpuprovError, InputError, did_you_mean
from gpuprov.fleet import connect
from gpuprov.hardware.lookup import SHIPPED
from gpuprov.hardware.target import Target
from gpuprov.probe.state import HARDWARE, NodeState
from gpuprov.site import Site
from gpuprov.site.nodes import LOCAL, NodeClass
from gpuprov.site.validation import validated

ENV, CLASS = "project", "local"


@dataclass(frozen=True)
class Supposed:
    """What is to be taken in place of this machine's own."""

    gpu: str | None = None
    driver: str | None = None
    glibc: str | None = None


def standalone_request(
    file: Path, keys: Mapping[str, Any], supposed: Supposed, scratch: Path
) -> EnvRequest:
    """`keys` are the env's. Nothing is written beside the file."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    data = {
        "schema": 1,
        "name": ENV,
        "root": "/unused",
        "cache": os.environ.get("GPUPROV_CACHE") or f"{home}/gpuprov",
        "locks": scratch,
        "envs": {ENV: {"file": file, **keys}},
    }

    def site(**hardware: Any) -> Site:
        compute = {CLASS: {"nodes": LOCAL, **hardware}}
        return validated(Site, data | {"compute": compute}, lambda _: "arguments")

    named = site(gpu=_gpu_keys(supposed.gpu), driver=supposed.driver, glibc=supposed.glibc)
    state = _this_machine(named)
    target = _target(named.compute[CLASS], state)
    if not supposed.gpu and target.gpus:
        named = site(gpu={"model": state.stack().gpus[0].model, "arch": target.gpus[0]})
    return EnvRequest(named, ENV, CLASS, target)


def describe(request: EnvRequest) -> str:
    gpu, target = request.site.compute[CLASS].gpu, request.target
    archs = ", ".join(target.gpus or ())
    parts = [
        f"{gpu.model} ({archs})" if gpu and gpu.model else archs or "no GPU",
        target.driver and f"driver {target.driver}",
        f"glibc {target.glibc}",
        target.cpu,
    ]
    return ", ".join(filter(None, parts))


def _gpu_keys(name: str | None) -> dict[str, str] | None:
    if name is None:
        return None
    if re.fullmatch(r"sm_\d+|gfx\w+", name):
        return {"arch": name}
    if not SHIPPED.find_card(name):
        hint = did_you_mean(name.upper(), (card.model for card in SHIPPED.cards))
        raise InputError(
            f'--gpu: no GPU is known as "{name}".{hint} Name a model, such as A100, or an '
            "architecture, such as sm_80 or gfx90a."
        )
    return {"model": name}


def _this_machine(site: Site) -> NodeState:
    with connect(site) as fleet:
        states, unreached = fleet.probe(lambda _: HARDWARE)
    if LOCAL not in states:
        raise GpuprovError(f"this machine could not be read: {unreached[LOCAL].reason}")
    return states[LOCAL]


def _target(supposed: NodeClass, state: NodeState) -> Target:
    target = replace(state.target, glibc=supposed.glibc or state.target.glibc)
    if supposed.gpu:
        target = replace(target, gpus=supposed.declared.gpus, driver=None, cuda=None)
    if supposed.driver and target.gpu_vendor == "nvidia":
        return replace(target, driver=supposed.driver, cuda=SHIPPED.native_cuda(supposed.driver))
    if supposed.driver:
        raise InputError("--driver is NVIDIA's, and there is no such GPU. Name one with --gpu.")
    if supposed.gpu and target.gpu_vendor == "nvidia":
        raise InputError("--gpu needs --driver, such as --driver 580.65.06. nvidia-smi shows it.")
    if target.gpus is None or (target.gpu_vendor == "nvidia" and not target.driver):
        raise InputError(
            "this machine's GPU or its driver could not be read. Name them with --gpu and --driver."
        )
    return target
