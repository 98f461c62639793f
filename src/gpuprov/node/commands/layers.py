"""A user's own pip packages over a sealed env, as that env's user site-packages."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from importlib.metadata import distributions
from itertools import pairwise
from pathlib import Path

from gpuprov.node.agent.package_files import canonical
from gpuprov.node.atomic import replacing
from gpuprov.node.commands import CommandError, RefusalError, envs, layer_checks, note
from gpuprov.node.commands.settings import Settings
from gpuprov.node.layout import FORMAT

_KEPT_FOR_RUNNING_JOBS_SECONDS = 30 * 86400
# As `-m pip`, but without the current folder's modules.
_PIP = "import sys; del sys.path[0]; import runpy; runpy.run_module('pip', run_name='__main__')"


def change(settings: Settings, name: str, add: Sequence[str], remove: Sequence[str] | None) -> int:
    """On every architecture that has the env. An empty `remove` removes all.

    Besides requirements, a layer holds `-r FILE` and `-e FOLDER`, which pip reads at each change.
    """
    prefixes = {a: envs.folders(settings, name, a)[0] for a in envs.archs_with(settings, name)}
    links = {arch: envs.layer_link(settings, name, arch) for arch in prefixes}
    wanted = {_key(text): text for link in links.values() for text in _packages(link)}
    if absent := [text for text in remove or () if _key(text) not in wanted]:
        held = ", ".join(wanted) or "nothing"
        raise RefusalError(f"your layer has no {absent[0]}. It has: {held}.")
    for key in list(wanted) if remove == [] else map(_key, remove or ()):
        wanted.pop(key, None)
    wanted |= {_key(text): os.path.abspath(text) if _is_path(text) else text for text in add}
    _check_paths(list(wanted.values()), add)
    failed = []
    for arch, link in links.items():
        if not wanted:
            link.unlink(missing_ok=True)
        elif not _make(settings, link, prefixes[arch], list(wanted.values())):
            failed.append(link.name)
    if failed:
        raise CommandError(
            f"your layer over {', '.join(failed)} stays as it was. A layer takes ready wheels, and "
            "changes no package of the env. For more, build an env of your own. See --help."
        )
    print(f"Your layer over {name} holds: {', '.join(wanted.values()) or 'nothing'}.")
    print(f"New jobs have it, and so does this shell after: source activate_gpu_env {name}")
    return 0


def _is_path(text: str) -> bool:
    return text.startswith((".", "/")) or (text.endswith(".whl") and "://" not in text)


def _check_paths(packages: Sequence[str], new: Sequence[str]) -> None:
    for text in packages:
        path = re.sub(r"(?<!/)\[[\w, .-]*\]$", "", text[3:])  # without its extras
        if text.startswith(("-r /", "-e /")) and not os.path.exists(path):
            cure = f" Take it out with: setup_env.sh --remove {text[:2]} {shlex.quote(text[3:])}"
            raise RefusalError(f"there is no {path}.{'' if text in new else cure}")


def _key(requirement: str) -> str:
    if requirement.startswith("-"):
        return requirement
    text = Path(requirement).name.partition("-")[0] if requirement.endswith(".whl") else requirement
    name = re.match(r"[\w.-]+(?=$|[\s\[<>=!~;@])", text)
    return canonical(name[0]) if name else requirement


def _packages(link: Path) -> list[str]:
    if not (link / "layer.json").exists():
        return []
    record = json.loads((link / "layer.json").read_bytes())
    if record["format"] != FORMAT:
        raise CommandError(f"{link} was made by a newer gpuprov")
    return list(record["packages"])


def _make(settings: Settings, link: Path, prefix: Path, packages: list[str]) -> bool:
    """A new folder each time, so that running jobs keep theirs."""
    print(f"{link.name}: installing {', '.join(packages)} over generation {prefix.name}")
    versions = link.with_name(f".{link.name}")
    versions.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=versions, prefix=f"{time.time():.0f}-"))
    if not _install(settings, folder, prefix, packages):
        shutil.rmtree(folder)
        return False
    for script in folder.glob("bin/*"):
        _use_python_from_path(script, prefix)
    library = next(prefix.glob("lib/python[0-9]*/site-packages")).resolve().parent.name
    (folder / "lib" / library).mkdir(parents=True, exist_ok=True)
    for problem in layer_checks.problems(folder, prefix):
        note(f"warning: on {link.name.rpartition('_')[2]} nodes, {problem}.")
    (folder / "layer.json").write_text(json.dumps({"format": FORMAT, "packages": packages}))
    facts = {"folder": str(folder), "base": str(prefix), "library": library}
    (folder / "layer.sh").write_text("".join(f"{k}={shlex.quote(v)}\n" for k, v in facts.items()))
    with replacing(link) as draft:
        draft.symlink_to(folder.relative_to(link.parent))
    finished = sorted(path.parent for path in versions.glob("*/layer.sh"))
    for old, successor in pairwise(finished):
        if time.time() - int(successor.name.partition("-")[0]) > _KEPT_FOR_RUNNING_JOBS_SECONDS:
            shutil.rmtree(old)
    return True


def _install(settings: Settings, folder: Path, prefix: Path, packages: list[str]) -> bool:
    """pip counts the env's packages as installed, those from modules too, and may replace none."""
    there = distributions(path=[str(p) for p in prefix.glob("lib/python[0-9]*/site-packages")])
    pins = {
        f"{d.name}=={d.version}\n" for d in there if re.fullmatch(r"\d[\w.+!]*", d.version or "")
    }
    (folder / "constraints.txt").write_text("".join(sorted(pins)))
    # If PIP_CONFIG_FILE exists, pip skips the user's pip.conf, and still reads /etc/pip.conf.
    # --isolated would also drop the site's PIP_* variables.
    (folder / "pip.conf").touch()
    unwanted = ("PYTHON", "PIP_", "XDG_CONFIG_DIRS")
    env = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
    env["PIP_CONFIG_FILE"] = f"{folder}/pip.conf"
    env = settings.network | env | {"PYTHONUSERBASE": str(folder), "PIP_BREAK_SYSTEM_PACKAGES": "1"}
    options = ["--user", "--quiet", "--only-binary=:all:", f"--constraint={folder}/constraints.txt"]
    options += ["--no-warn-script-location", "--disable-pip-version-check", "--no-cache-dir"]
    plain = [text for text in packages if not text.startswith(("-r ", "-e "))]
    options += [word for text in packages if text not in plain for word in text.split(" ", 1)]
    # A requirements file's paths, as in `-e .`, are meant from its own folder.
    lists = [Path(text[3:]).parent for text in packages if text.startswith("-r /")]
    command = [f"{prefix}/bin/python", "-c", _PIP, "install", f"--src={folder}/src", *options]
    command += ["--", *plain]
    try:
        return subprocess.run(command, env=env, cwd=[folder, *lists][-1]).returncode == 0
    except OSError as error:
        print(f"{prefix}/bin/python does not run on this node: {error.strerror}", file=sys.stderr)
        return False


def _use_python_from_path(script: Path, prefix: Path) -> None:
    content = script.read_bytes() if script.is_file() else b""
    if content.startswith(b"#!"):
        own = re.escape(bytes(prefix)) + rb"/bin/python[\d.]*"
        script.write_bytes(re.sub(own, b"/usr/bin/env python", content, count=1))
