"""The small files that a site installs under its root: commands, profiles and modulefiles."""

import hashlib
import json
import shlex
from collections import Counter
from dataclasses import dataclass

from gpuprov import node
from gpuprov.errors import redact
from gpuprov.resources.commands.texts import NOTICE, command_texts, own_folder_function
from gpuprov.resources.profiles.script import profile_function, runtime
from gpuprov.site import Site
from gpuprov.site.nodes import LOCAL


@dataclass(frozen=True)
class File:
    text: str
    mode: str = "644"

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()


Files = dict[str, File]
"""By their paths under the root."""


def root_files(site: Site, archs: list[str]) -> Files:
    """All but conda's own. `archs` are those whose nodes see this root."""
    envs = [name for name in site.envs if any(name in site.envs_on(arch) for arch in archs)]
    commands = {
        path: File(text, "755" if text.startswith("#!") else "644")
        for path, text in command_texts(site, next(iter(envs), "")).items()
    }
    return profile_files(site, archs) | activation_files(site, archs, envs) | commands


def condarc(site: Site) -> Files:
    """For users of the base conda. Everyone can read it, so URLs with a secret stay out."""
    if site.conda.distribution == "existing":
        return {}
    network = site.network
    channels = [name for name in site.conda.channels if name != "defaults" and redact(name) == name]
    settings = {
        "channels": channels,
        "default_channels": channels,
        "pkgs_dirs": [f"{site.root}/cache/users/$USER"],
        "channel_alias": network.conda_mirror,
        "proxy_servers": network.proxy and {"http": network.proxy, "https": network.proxy},
        "ssl_verify": network.ca_bundle,
    }
    lines = [f"{key}: {json.dumps(value)}" for key, value in settings.items() if value]
    return {"conda/.condarc": _file(NOTICE, *(line for line in lines if redact(line) == line))}


def profile_files(site: Site, archs: list[str]) -> Files:
    files = {}
    for name, profile in site.profiles.items():
        lines = [NOTICE, runtime(), *profile_function(site, name, "")]
        if overridden := [arch for arch in archs if arch in profile.arch]:
            lines.append(f"gpuprov_arch=$({site.root}/libexec/node_arch) || return")
        for arch in overridden:
            lines.append(f'if [ "$gpuprov_arch" = {arch} ]; then')
            lines += [*(f"    {line}" for line in profile_function(site, name, arch)), "fi"]
        lines += ["unset gpuprov_pins", "gpuprov_leniently gpuprov_profile"]
        files[f"profiles/{name}.profile"] = _file(*lines)
    return files


def activation_files(site: Site, archs: list[str], envs: list[str]) -> Files:
    """The first of `envs` is the default."""
    activate = node.script(
        "activation/activate_gpu_env.sh",
        gpuprov_root=site.root,
        gpuprov_default_env=next(iter(envs), ""),
    )
    node_arch = node.script("activation/node_arch.sh", root=site.root, archs=" ".join(archs))
    files = {
        "bin/activate_gpu_env": _file(
            "#!/bin/bash", NOTICE, own_folder_function(site), activate, mode="755"
        ),
        "libexec/node_arch": _file(
            "#!/bin/sh", NOTICE, *_listed(site, archs), node_arch, mode="755"
        ),
    }
    for name in envs:
        settings = [f"set root {site.root}", f"set name {name}"]
        modulefile = node.source("activation/modulefile.tcl")
        files[f"modulefiles/{name}"] = _file("#%Module", NOTICE, *settings, modulefile)
    return files


def _listed(site: Site, archs: list[str]) -> list[str]:
    """A shell function from a host's name to its architecture."""
    if not site.is_shared or LOCAL in site.class_of:
        return [f"listed() {{ echo {archs[0]}; }}"]
    short_names = Counter(name.partition(".")[0] for name in site.class_of)
    cases = []
    for arch in archs:
        names = list(site.nodes_of(arch))
        names += [s for name in names if short_names[s := name.partition(".")[0]] == 1]
        cases.append(
            f"        {' | '.join(map(shlex.quote, dict.fromkeys(names)))}) echo {arch} ;;"
        )
    return ["listed() {", '    case "$1" in', *cases, "        *) return 1 ;;", "    esac", "}"]


def _file(*lines: str, mode: str = "644") -> File:
    return File("\n".join(lines).rstrip("\n") + "\n", mode)
