"""The script by which a shell enters a generation."""

import shlex

from gpuprov import node
from gpuprov.node.agent.context import BuildContext, Environment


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
