"""activate_gpu_env and the modulefiles."""

import shlex
from collections import Counter

from gpuprov import node
from gpuprov.resources.root.files import NOTICE, File, Files
from gpuprov.resources.root.routes import Routes

ACTIVATE, NODE_ARCH = "bin/activate_gpu_env", "libexec/node_arch"

_SCRIPTS = ("activation/lease.sh", "activation/locate.sh", "activation/activate_gpu_env.sh")


def activation_files(root: str, routes: Routes, personal_envs: str) -> Files:
    node_arch = "activation/node_arch.sh"
    variables = {
        "gpuprov_root": root,
        "gpuprov_default_env": routes.default,
        "gpuprov_offered": "" if routes.labels is None else f" {' '.join(routes.labels)} ",
    }
    switch_sh = node.script("activation/leave.sh", "activation/switch.sh")
    switch_tcl = node.source("activation/switch.tcl")
    files = {
        "libexec/switch_env.sh": File(switch_sh, boilerplate=switch_sh),
        "libexec/switch_env.tcl": File(switch_tcl, boilerplate=switch_tcl),
        ACTIVATE: File.of_lines(
            *("#!/bin/bash", NOTICE, _own_folder_function(personal_envs)),
            node.script(*_SCRIPTS, **variables),
            mode="755",
            boilerplate=node.script(*_SCRIPTS),
        ),
        NODE_ARCH: File.of_lines(
            *("#!/bin/sh", NOTICE, *_arch_function(routes)),
            node.script(node_arch, root=root, archs=" ".join(routes.archs)),
            mode="755",
            boilerplate=node.source(node_arch),
        ),
    }
    code = node.source("activation/modulefile.tcl")
    for name in routes.envs:
        head = "#%Module", NOTICE, f"set root {root}", f"set name {name}"
        files[f"modulefiles/{name}"] = File.of_lines(*head, code, boilerplate=code)
    return files


def _own_folder_function(personal_envs: str) -> str:
    """The site's pattern holds nothing that a shell would read."""
    folder = personal_envs.replace("~", "${HOME-}")
    folder = folder.replace("{user}", "${USER:-$(id -un)}").replace("{group}", "$(id -gn)")
    return f'gpuprov_find_own() {{ own="{folder}"; }}'


def _arch_function(routes: Routes) -> list[str]:
    """A shell function from a host's name to its architecture. root/probe.sh reads it back."""
    archs = routes.archs
    if routes.is_one_arch:
        return [f"listed() {{ echo {next(iter(archs))}; }}"]
    nodes = [name for names in archs.values() for name in names]
    short_names = Counter(name.partition(".")[0] for name in nodes)
    cases = []
    for arch, names in archs.items():
        unique = (s for name in names if short_names[s := name.partition(".")[0]] == 1)
        patterns = map(shlex.quote, dict.fromkeys([*names, *unique]))
        cases.append(f"        {' | '.join(patterns)}) echo {arch} ;;")
    return ["listed() {", '    case "$1" in', *cases, "        *) return 1 ;;", "    esac", "}"]
