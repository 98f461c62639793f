"""The users' commands and ROOT/tool's own small files, as texts by their paths under the root."""

import json
from dataclasses import asdict, replace

from gpuprov import node
from gpuprov.node.commands.main import INTERNAL, MODULES
from gpuprov.node.commands.settings import Settings
from gpuprov.node.layout import FORMAT
from gpuprov.resources.commands import tool
from gpuprov.resources.commands.site_copy import site_copy, without_secrets
from gpuprov.resources.root.bootstrap import tools_folder
from gpuprov.resources.root.files import NOTICE
from gpuprov.site import Site

_SOURCES = (
    *("__init__.py", "atomic.py", "gpu_use.py", "layout.py", "lease.py", "maintenance.py"),
    *("commands/*.py", "commands/*.sh", "binaries/*.py", "agent/__init__.py"),
    *("agent/entry_points.py", "agent/loader.py", "agent/package_files.py", "agent/symbols.py"),
)
_PLATFORM = "${platform}"


def command_texts(site: Site, default_env: str) -> dict[str, str]:
    settings = {"format": FORMAT, **asdict(_settings(site, default_env))}
    return {
        **{f"libexec/{path}": text for path, text in node.program("commands", *_SOURCES).items()},
        "libexec/site.json": json.dumps(settings, indent=1) + "\n",
        **{
            f"{'libexec' if name in INTERNAL else 'bin'}/{name}": _launcher(
                site, f"{site.root}/libexec {name}"
            )
            for name in MODULES
        },
        **(_tool(site) if site.tool else {}),
    }


def _settings(site: Site, default_env: str) -> Settings:
    scheduler = None
    if slurm := site.scheduler:
        partitions = {spec.partition or slurm.partition or "" for spec in site.compute.values()}
        gpus = _gpus_by_node(site) if slurm.gpu_request == "none" else {}
        scheduler = replace(slurm.client, partitions=sorted(partitions), gpus=gpus)
    network = site.network
    variables = network.variables | {
        "PIP_INDEX_URL": network.pip_index,
        "PIP_CERT": network.ca_bundle,
    }
    return Settings(
        root=site.root,
        login=next(iter(site.login_nodes), None),
        scheduler=scheduler,
        archs={arch: list(site.nodes_of(arch)) for arch in site.archs},
        default_env=default_env,
        personal_envs=site.personal_envs,
        tool=site.tool,
        network={name: without_secrets(value) for name, value in variables.items() if value},
        jobs=site.jobs.model_dump() | {"qos": site.jobs.qos or (slurm and slurm.qos)},
        sshd=site.sshd.model_dump()
        | {"alias": sshd_alias(site), "qos": site.sshd.qos or (slurm and slurm.qos)},
        gpus={arch: _gpus(site, arch) for arch in site.archs},
    )


def _gpus(site: Site, arch: str) -> dict[str, str | None]:
    """By the name that --gpu_type takes, where there is one."""
    return {
        name: next(iter(spec.declared.gpus or ()), None)
        for spec in site.archs[arch].values()
        if spec.gpu and (name := spec.gpu.type or spec.gpu.model)
    }


def _gpus_by_node(site: Site) -> dict[str, dict[str, int]]:
    return {
        node: {spec.gpu.type or "": spec.gpu.count}
        for spec in site.compute.values()
        if spec.gpu and spec.gpu.count
        for node in spec.nodes
    }


def sshd_alias(site: Site) -> str:
    return site.sshd.alias or f"{site.name}-job"


def _tool(site: Site) -> dict[str, str]:
    libraries = tool.libraries_folder(site.root, _PLATFORM)

    def launcher(module: str) -> str:
        cache = (
            'export GPUPROV_CACHE="${GPUPROV_CACHE:-${XDG_CACHE_HOME:-${HOME-}/.cache}/gpuprov}"'
        )
        return _launcher(site, f'{tool.code_folder(site.root)} "{libraries}" {module}', cache)

    return {
        **{f"tool/site/{name}": text for name, text in site_copy(site).items()},
        "tool/bin/gpuprov": launcher("gpuprov.cli"),
        "tool/bin/setup_env": launcher("gpuprov.cli.setup_env"),
        "bin/gpu_health": f"#!/bin/sh\n{NOTICE}\n{node.script('gpu_health.sh', root=site.root)}",
    }


def _launcher(site: Site, arguments: str, *first: str) -> str:
    before, _, after = tools_folder(site.root, _PLATFORM).partition(_PLATFORM)
    find = node.script("commands/python.sh", tools_before=before, tools_after=after)
    lines = ["#!/bin/sh", NOTICE, find, *first, f'exec "$python" -IB {arguments} "$@"']
    return "\n".join(lines) + "\n"
