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

from gpuprov.node.atomic import replacing
from gpuprov.node.commands import CommandError, RefusalError, envs
from gpuprov.node.commands.settings import Settings
from gpuprov.node.layout import FORMAT

_KEPT_FOR_RUNNING_JOBS_SECONDS = 30 * 86400


def change(settings: Settings, name: str, add: Sequence[str], remove: Sequence[str] | None) -> int:
    """On every architecture that has the env. An empty `remove` removes all."""
    prefixes = {arch: p for arch in settings.archs if (p := envs.generation(settings, name, arch))}
    if not prefixes:
        built = sorted({env for arch in settings.archs for env in envs.built_for(settings, arch)})
        raise RefusalError(f'there is no env "{name}". Built: {", ".join(built) or "none"}.')
    links = {arch: envs.layer_link(settings, name, arch) for arch in prefixes}
    wanted = {_key(text): text for link in links.values() for text in _packages(link)}
    if absent := [text for text in remove or () if _key(text) not in wanted]:
        held = ", ".join(wanted) or "nothing"
        raise RefusalError(f"your layer has no {absent[0]}. It has: {held}.")
    for key in list(wanted) if remove == [] else map(_key, remove or ()):
        wanted.pop(key, None)
    wanted |= {_key(text): os.path.abspath(text) if _is_path(text) else text for text in add}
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


def _key(requirement: str) -> str:
    text = Path(requirement).name.partition("-")[0] if requirement.endswith(".whl") else requirement
    name = re.match(r"[\w.-]+(?=$|[\s\[<>=!~;@])", text)
    return re.sub(r"[-_.]+", "-", name[0]).lower() if name else requirement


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
    command = [f"{prefix}/bin/python", "-m", "pip", "install", *options, "--", *packages]
    try:
        return subprocess.run(command, env=env, cwd=folder).returncode == 0
    except OSError as error:
        print(f"{prefix}/bin/python does not run on this node: {error.strerror}", file=sys.stderr)
        return False


def _use_python_from_path(script: Path, prefix: Path) -> None:
    content = script.read_bytes() if script.is_file() else b""
    if content.startswith(b"#!"):
        own = re.escape(bytes(prefix)) + rb"/bin/python[\d.]*"
        script.write_bytes(re.sub(own, b"/usr/bin/env python", content, count=1))
