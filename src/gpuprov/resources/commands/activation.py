"""activate_gpu_env and the modulefiles."""

import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence

from gpuprov import node
from gpuprov.resources.root.files import NOTICE, File, Files
from gpuprov.site.nodes import LOCAL

ACTIVATE = "bin/activate_gpu_env"

Archs = Mapping[str, Sequence[str]]
"""The nodes of each architecture. With no nodes, or the local one, every host is the first."""


def activation_files(root: str, envs: Sequence[str], archs: Archs, personal_envs: str) -> Files:
    """The first of `envs` is the default."""
    activate, node_arch = "activation/activate_gpu_env.sh", "activation/node_arch.sh"
    switch_sh = node.script("activation/leave.sh", "activation/switch.sh")
    switch_tcl = node.source("activation/switch.tcl")
    files = {
        "libexec/switch_env.sh": File(switch_sh, boilerplate=switch_sh),
        "libexec/switch_env.tcl": File(switch_tcl, boilerplate=switch_tcl),
        ACTIVATE: File.of_lines(
            *("#!/bin/bash", NOTICE, _own_folder_function(personal_envs)),
            node.script(activate, gpuprov_root=root, gpuprov_default_env=next(iter(envs), "")),
            mode="755",
            boilerplate=node.source(activate),
        ),
        "libexec/node_arch": File.of_lines(
            *("#!/bin/sh", NOTICE, *_arch_function(archs)),
            node.script(node_arch, root=root, archs=" ".join(archs)),
            mode="755",
            boilerplate=node.source(node_arch),
        ),
    }
    code = node.source("activation/modulefile.tcl")
    for name in envs:
        head = "#%Module", NOTICE, f"set root {root}", f"set name {name}"
        files[f"modulefiles/{name}"] = File.of_lines(*head, code, boilerplate=code)
    return files


def default_env_in(activate_script: str) -> str | None:
    match = re.search(r"^gpuprov_default_env=([\w.-]+)$", activate_script, re.MULTILINE)
    return match[1] if match else None


def _own_folder_function(personal_envs: str) -> str:
    """The site's pattern holds nothing that a shell would read."""
    folder = personal_envs.replace("~", "${HOME-}")
    folder = folder.replace("{user}", "${USER:-$(id -un)}").replace("{group}", "$(id -gn)")
    return f'gpuprov_find_own() {{ own="{folder}"; }}'


def _arch_function(archs: Archs) -> list[str]:
    """A shell function from a host's name to its architecture."""
    nodes = [name for names in archs.values() for name in names]
    if not nodes or LOCAL in nodes:
        return [f"listed() {{ echo {next(iter(archs))}; }}"]
    short_names = Counter(name.partition(".")[0] for name in nodes)
    cases = []
    for arch, names in archs.items():
        unique = (s for name in names if short_names[s := name.partition(".")[0]] == 1)
        patterns = map(shlex.quote, dict.fromkeys([*names, *unique]))
        cases.append(f"        {' | '.join(patterns)}) echo {arch} ;;")
    return ["listed() {", '    case "$1" in', *cases, "        *) return 1 ;;", "    esac", "}"]
