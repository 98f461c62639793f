"""Python packages that come from the site's modules.

They are linked into a private folder, named by a .pth file, and announced by a dist-info with no
RECORD. Linked into site-packages itself, pip, uv and conda would delete the site's own files.
"""

import re
import shutil
from collections.abc import Iterable, Iterator
from importlib.metadata import Distribution, EntryPoint, distributions
from pathlib import Path

from gpuprov.node.agent import AgentError
from gpuprov.node.agent.context import BuildContext, Environment
from gpuprov.node.agent.package_files import canonical

# The first libstdc++ to load serves the whole process, and a module's is often too old for conda.
_PRELOAD = "import ctypes; ctypes.CDLL({!r}, ctypes.RTLD_GLOBAL)"
_ABI_TAG = re.compile(r"\.cpython-(\d)(\d+)[a-z]*-")

Packages = dict[str, Distribution]


def installed(folders: Iterable[Path]) -> Packages:
    """By canonical name. The first folder wins, as on sys.path."""
    found = list(distributions(path=list(map(str, folders))))
    return {canonical(d.name): d for d in reversed(found) if "Name" in d.metadata}


def top_level(package: Distribution) -> list[Path]:
    """The folders and files that a package puts on sys.path, such as torch, torchgen, functorch."""
    names = {file.parts[0] for file in package.files or []}
    names |= {*(package.read_text("top_level.txt") or "").split(), package.name.replace("-", "_")}
    names |= {f"{name}.py" for name in names}
    names = {n for n in names if not re.fullmatch(r"\.\.|__pycache__|bin|.*-info|.*\.pth|/", n)}
    paths = (Path(str(package.locate_file(name))) for name in sorted(names))
    return [path for path in paths if path.exists()]


def link_module_packages(context: BuildContext, modules: Environment) -> Packages:
    """Also takes those of their dependencies that the env lacks. Returns the named packages."""
    wanted = list(map(canonical, context.plan.contents.from_module))
    if not wanted:
        return {}
    offered = installed(_search_path(context, modules))
    if missing := [name for name in wanted if name not in offered]:
        loaded = modules.get("LOADEDMODULES", "").replace(":", ", ")
        raise AgentError(f"the modules ({loaded}) offer no Python package {', '.join(missing)}")
    taken = list(_with_needs(wanted, offered, set(installed([context.site_packages]))))
    for package in taken:
        _check_abi(context, package)
    private = context.own / "module-packages"
    private.mkdir()
    for package in taken:
        for path in top_level(package):
            if not (private / path.name).exists():
                (private / path.name).symlink_to(path)
        _write_dist_info(context, package)
    lines = [str(private)]
    if (libstdcxx := context.prefix / "lib" / "libstdc++.so.6").exists():
        lines.append(_PRELOAD.format(str(libstdcxx)))
    (context.site_packages / "gpuprov-modules.pth").write_text("\n".join(lines) + "\n")
    return {name: offered[name] for name in wanted}


def _search_path(context: BuildContext, modules: Environment) -> list[Path]:
    folders = [Path(entry) for entry in modules.get("PYTHONPATH", "").split(":") if entry]
    prefixes = [Path(entry) for entry in modules.get("EBPYTHONPREFIXES", "").split(":") if entry]
    python = shutil.which("python3", path=modules["PATH"])
    if python and python != shutil.which("python3", path=context.bare["PATH"]):
        prefixes.append(Path(python).parent.parent)
    return folders + [f for prefix in prefixes for f in prefix.glob("lib*/python3*/site-packages")]


def _with_needs(names: list[str], offered: Packages, seen: set[str]) -> Iterator[Distribution]:
    for name in names:
        if name in offered and name not in seen:
            seen.add(name)
            yield offered[name]
            requirements = offered[name].requires or []
            needs = [text for text in requirements if "extra" not in text.partition(";")[2]]
            dependencies = [canonical(re.split(r"[^\w.-]", text)[0]) for text in needs]
            yield from _with_needs(dependencies, offered, seen)


def _check_abi(context: BuildContext, package: Distribution) -> None:
    """Left to the import, a mismatch gives an error that points somewhere else."""
    ours = context.site_packages.parent.name.removeprefix("python")
    files = [file for path in top_level(package) for file in (path, *path.rglob("*.so"))]
    theirs = {".".join(tag.groups()) for file in files if (tag := _ABI_TAG.search(file.name))}
    if theirs and ours not in theirs:
        raise AgentError(
            f"the module's {package.name} is built for Python {max(theirs)}, but the env has "
            f"Python {ours}. Put python={max(theirs)} in the env file."
        )


def _write_dist_info(context: BuildContext, package: Distribution) -> None:
    stem = f"{canonical(package.name).replace('-', '_')}-{package.version}"
    info = context.site_packages / f"{stem}.dist-info"
    info.mkdir()
    metadata = package.read_text("METADATA") or package.read_text("PKG-INFO") or ""
    (info / "METADATA").write_text(metadata)
    (info / "INSTALLER").write_text("gpuprov\n")
    (info / "entry_points.txt").write_text(package.read_text("entry_points.txt") or "")
    for entry in package.entry_points.select(group="console_scripts"):
        script = context.prefix / "bin" / Path(entry.name).name
        if entry.attr and not script.exists():
            script.write_text(console_script(context.python, entry))
            script.chmod(0o755)


def console_script(python: Path, entry: EntryPoint) -> str:
    """Guarded, since each process that multiprocessing spawns imports it again."""
    return (
        f"#!{python}\nfrom {entry.module} import {entry.attr.partition('.')[0]}\n"
        f'if __name__ == "__main__":\n    raise SystemExit({entry.attr}())\n'
    )
