"""A generation's own modulefile. bash and zsh take only the modules from it."""

import os
import re
import shlex
from collections.abc import Iterator

from gpuprov.node.agent.context import BuildContext, Environment

# Stand-ins for what differs between users, which the modulefile looks up as it is loaded.
_PERSONAL = {"HOME": "/@home@", "USER": "@user@", "LOGNAME": "@logname@"}
_SHELL_STATE = re.compile(r"_ModuleTable.*|__(LMOD|MODULES)_.*|_LMFILES_|LOADEDMODULES|MODULEPATH")
_SENTINEL = "/@old@"
# Lmod tidies an entry as a path, and does not escape it.
_UNFIT_ENTRY = re.compile(r'["\\]|//')


def write_modulefile(context: BuildContext) -> None:
    """The profile's module commands, then all else that activation changes, as it is today."""

    def after(given: Environment, *commands: str) -> Environment:
        export = shlex.join(["export", *map("=".join, (given | _PERSONAL).items())])
        return context.environment_after("writing the modulefile", " && ".join([export, *commands]))

    activate = f". {context.own}/activate.sh"
    active = after({}, activate, 'export gpuprov_loaded="$gpuprov_loaded"')
    still_loaded = active.get("LOADEDMODULES", "").split(":")
    loads = [name for name in active.pop("gpuprov_loaded").split() if name in still_loaded]
    uses, replay = [], []
    if "MODULEPATH" in active:
        replay = [f"{{\n{context.plan.contents.profile}\ngpuprov_begin purge\n}}"]
        standard = after({}, *replay)["MODULEPATH"].split(":")
        uses = [path for path in reversed(active["MODULEPATH"].split(":")) if path not in standard]
        replay += [f"gpuprov_module use {shlex.quote(folder)}" for folder in uses]
        replay += [f"gpuprov_load {shlex.quote(name)}" for name in loads]
    base = after({}, *replay)
    changed = [
        n for n in sorted(active) if active[n] != base.get(n) and not _SHELL_STATE.fullmatch(n)
    ]
    # Only a user who already has a variable shows whether activation replaces it or adds to it.
    given = {name: _SENTINEL for name in changed if name not in context.bare}
    old, new = after(given, *replay), after(given, activate)
    lines = [f"module use {_tcl(folder)}" for folder in uses]
    lines += [f"module load {_tcl(name)}" for name in loads]
    lines += [f"unsetenv {name}" for name in ("PYTHONPATH", "PYTHONHOME", "EBPYTHONPREFIXES")]
    for name in changed:
        if "\n" not in active[name]:  # Lmod would have the shell run the second line.
            additions = list(_additions(name, old.get(name, ""), new.get(name, "")))
            lines += additions or [f"setenv {name} {_tcl(active[name])}"]
    (context.own / "modulefile.tcl").write_bytes(os.fsencode("\n".join(lines) + "\n"))


def _additions(name: str, old: str, new: str) -> Iterator[str]:
    """The commands that make `new` of `old`, if it is a list that has grown at its ends."""
    ends = re.fullmatch(rf"(?:(.+)([:;, ]))?{re.escape(old)}(?:([:;, ])(.+))?", new)
    if old and ends and not _UNFIT_ENTRY.search(new.replace(old, "")):
        for command, text, separator in (
            ("prepend", *ends.group(1, 2)),
            ("append", *ends.group(4, 3)),
        ):
            if text:
                option = "" if separator == ":" else f" --delim {_tcl(separator)}"
                yield f"{command}-path{option} {name} {_tcl(text)}"


def _tcl(text: str) -> str:
    text = re.sub(r'([\\"$\[\]{}])', r"\\\1", text)
    for name, mark in _PERSONAL.items():
        text = text.replace(mark, f"$env({name})")
    return f'"{text}"'
