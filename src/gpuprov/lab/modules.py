"""A module tree for each architecture, laid out as EasyBuild does, for Lmod or Tcl Modules."""

import json
import re
from collections.abc import Iterator

from gpuprov.lab.disks import Disks
from gpuprov.lab.folder import link, remove, write
from gpuprov.lab.plan import MODULES
from gpuprov.lab.settings import Module, Settings
from gpuprov.lab.software import Software, digest
from gpuprov.site import Site
from gpuprov.site.profiles import Step

TCL_MODULES = f"{MODULES}/environment-modules"

_SEARCH_PATHS = {"PATH": "bin", "PYTHONPATH": "lib/python3.*/site-packages"}
_LUA = {
    "head": "-- A stand-in, made by gpuprov lab.",
    "depend": "depends_on({})",
    "set": "setenv({}, {})",
    "prepend": "prepend_path({}, {})",
}
_TCL = {
    "head": "#%Module\n# A stand-in, made by gpuprov lab.",
    "depend": "module load {}",
    "set": "setenv {} {}",
    "prepend": "prepend-path {} {}",
}


def install_modules(disks: Disks, site: Site, settings: Settings, software: Software) -> None:
    lua = settings.module_system == "lmod"
    if not lua:
        software.place(["environment-modules"], TCL_MODULES, disks.path(TCL_MODULES))
    for step in _steps(site):
        for used in step.use:
            for path in disks.everywhere(used):
                path.mkdir(parents=True, exist_ok=True)
    modules = stand_ins(site) if settings.modules is None else settings.modules
    archs = sorted({node.arch for node in disks.plan.nodes.values()})
    for arch in archs:
        disks.make(f"{MODULES}/{arch}/modules")
        for name, module in modules.items():
            if module.only and arch not in module.only:
                continue
            root = f"{MODULES}/{'common' if module.tree else arch}/software/{name}"
            _install_software(disks, module, root, software)
            text = _modulefile(name, module, root, _search_paths(disks, root), lua)
            for tree in disks.everywhere(module.tree or f"{MODULES}/{arch}/modules"):
                remove(tree / (name if lua else f"{name}.lua"))  # That of the other system.
                file = tree / (f"{name}.lua" if lua else name)
                write(file, text)
                disks.accounts.chown(file)
                disks.accounts.chown(file.parent)
                if module.default and "/" in name:
                    version = name.rpartition("/")[2]
                    write(file.with_name(".version"), f'#%Module\nset ModulesVersion "{version}"\n')


def stand_ins(site: Site) -> dict[str, Module]:
    """An empty module for each that the site names. One with no version gets 1.0."""
    names = [name for step in _steps(site) for name in (*step.load, *step.unload)]
    for arch in site.archs:
        for env in site.envs_on(arch).values():
            names += [name for source in env.sources.values() for name in source.modules]
    return {
        name if "/" in name else f"{name}/1.0": Module()
        for name in names
        if ".." not in name and not any(other.startswith(f"{name}/") for other in names)
    }


def _steps(site: Site) -> Iterator[Step]:
    recipes = [r for profile in site.profiles.values() for r in (profile, *profile.arch.values())]
    pending = [step for recipe in recipes for step in recipe.all_steps]
    while pending:
        step = pending.pop()
        pending += step.steps
        yield step


def _install_software(disks: Disks, module: Module, root: str, software: Software) -> None:
    if module.conda:
        # One prefix for every architecture and lab, so that one installation serves them all.
        prefix = f"{MODULES}/conda/{digest(sorted(module.conda))}"
        software.place(module.conda, prefix, disks.path(root))
        link(disks.path(prefix), root)
    disks.make(root)
    for name, text in module.files.items():
        write(disks.path(root) / name, text.replace("${root}", root))


def _search_paths(disks: Disks, root: str) -> list[tuple[str, str]]:
    folder = disks.path(root)
    return [
        (variable, f"{root}/{path.relative_to(folder)}")
        for variable, pattern in _SEARCH_PATHS.items()
        for path in folder.glob(pattern)
        if not path.parent.is_symlink()  # conda links python3.1 to python3.11.
    ]


def _modulefile(
    name: str, module: Module, root: str, paths: list[tuple[str, str]], lua: bool
) -> str:
    def line(action: str, *words: str) -> str:
        quoted = [json.dumps(word.replace("${root}", root), ensure_ascii=False) for word in words]
        if lua:
            return _LUA[action].format(*quoted)
        return _TCL[action].format(*(re.sub(r"([$\[\]])", r"\\\1", word) for word in quoted))

    software, _, version = name.partition("/")
    key = re.sub(r"\W", "", software.upper().replace("-", "MIN").replace("+", "PLUS"))
    variables = {f"EBROOT{key}": root, f"EBVERSION{key}": version} | module.variables
    lines = [
        line("head"),
        *(line("depend", other) for other in module.depends_on),
        *(line("set", *pair) for pair in variables.items()),
        *(line("prepend", *pair) for pair in (*paths, *module.prepend_path.items())),
    ]
    return "\n".join(lines) + "\n"
