"""The files by which a shell or a module system enters a generation."""

import re
import shlex

from gpuprov import node
from gpuprov.node.agent.context import BuildContext, Environment

# Stand-ins for what differs between users, which the modulefile looks up as it is loaded.
_PERSONAL = {"HOME": "/@home@", "USER": "@user@", "LOGNAME": "@logname@"}
_SHELL_STATE = re.compile(r"_ModuleTable.*|__(LMOD|MODULES)_.*|_LMFILES_|LOADEDMODULES|MODULEPATH")


def write_activate_script(context: BuildContext, modules: Environment) -> None:
    """`modules` is the environment that the profile gives."""
    plan = context.plan
    variables = {"CONDA_DEFAULT_ENV": str(context.prefix), **plan.contents.variables}
    scripts = sorted(context.prefix.glob("etc/conda/activate.d/*.sh"))
    lines = [
        node.script("activation/enter.sh", gpuprov_prefix=context.prefix),
        plan.contents.profile,
        f"gpuprov_pins={shlex.quote(modules.get('LOADEDMODULES', ''))}",
        "gpuprov_scripts() {",
        *(f"    . {shlex.quote(str(script))}" for script in scripts),
        *(f"    export {name}={_value(name, value, context)}" for name, value in variables.items()),
        "}",
        "gpuprov_leniently gpuprov_enter",
    ]
    (context.own / "activate.sh").write_text("\n".join(lines) + "\n")
    needs = [plan.gpu_vendor or "none", *plan.cpu_needs]
    (context.own / "needs").write_text(" ".join(needs) + "\n")


def _value(name: str, text: str, context: BuildContext) -> str:
    """Text, as it is to conda. Only the library path can name the generation's own folders."""
    if name != "LD_LIBRARY_PATH" or "${CONDA_PREFIX}" not in text:
        return shlex.quote(text)
    own = shlex.quote(text.replace("${CONDA_PREFIX}", str(context.prefix)))
    return own + '"${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"'


def write_modulefile(context: BuildContext) -> None:
    """The profile's module commands, then all else that activation changes, as it is today."""
    anyone = "export " + " ".join(f"{name}={mark}" for name, mark in _PERSONAL.items())

    def after(*commands: str) -> Environment:
        return context.environment_after("writing the modulefile", " && ".join([anyone, *commands]))

    active = after(f". {context.own}/activate.sh", 'export gpuprov_loaded="$gpuprov_loaded"')
    still_loaded = active.get("LOADEDMODULES", "").split(":")
    loads = [name for name in active.pop("gpuprov_loaded").split() if name in still_loaded]
    base, uses = after(), []
    if "MODULEPATH" in active:
        begin = f"{{\n{context.plan.contents.profile}\ngpuprov_begin purge\n}}"
        standard = after(begin)["MODULEPATH"].split(":")
        uses = [path for path in reversed(active["MODULEPATH"].split(":")) if path not in standard]
        replay = [f"gpuprov_module use {shlex.quote(folder)}" for folder in uses]
        replay += [f"gpuprov_load {shlex.quote(name)}" for name in loads]
        base = after(begin, *replay)
    lines = [f"module use {_tcl(folder)}" for folder in uses]
    lines += [f"module load {_tcl(name)}" for name in loads]
    lines += [f"unsetenv {name}" for name in ("PYTHONPATH", "PYTHONHOME", "EBPYTHONPREFIXES")]
    for name, value in sorted(active.items()):
        old = base.get(name)
        if value != old and not _SHELL_STATE.fullmatch(name):
            lines.append(_tcl_change(name, old, value))
    (context.own / "modulefile.tcl").write_text("\n".join(lines) + "\n")


def _tcl_change(name: str, old: str | None, new: str) -> str:
    if name.endswith("PATH"):
        added = [entry for entry in new.split(":") if entry not in (old or "").split(":")]
        return f"prepend-path {name} {_tcl(':'.join(added))}" if added else ""
    return f"setenv {name} {_tcl(new)}"


def _tcl(text: str) -> str:
    text = re.sub(r'([\\"$\[\]{}])', r"\\\1", text)
    for name, mark in _PERSONAL.items():
        text = text.replace(mark, f"$env({name})")
    return f'"{text}"'
