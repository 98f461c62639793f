"""pixi.lock, as `pixi install --frozen` would install it."""

import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import rattler
from packaging.utils import canonicalize_name
from rattler.exceptions import ParseCondaLockError
from rattler.lock import CondaLockedBinaryPackage, PypiLockedPackage

from gpuprov.envs.project import CondaFile, Entry, ForeignLock, Project
from gpuprov.envs.projects import pylock
from gpuprov.envs.projects.choices import chosen, chosen_platform
from gpuprov.envs.projects.conda_lists import channels_of, check_url, conda_names
from gpuprov.envs.projects.pixi import CONDA_TABLES, is_manifest, pypi_settings
from gpuprov.envs.projects.pixi_environment import DEFAULT, PixiEnvironment
from gpuprov.envs.projects.toml import read_toml
from gpuprov.envs.requirements import requirement_name
from gpuprov.envs.spec import EnvSpec
from gpuprov.errors import InputError
from gpuprov.site.envs import Env
from gpuprov.site.yamlfile import MAX_LOCK_BYTES, read_text


def read(env: Env, platform: str) -> EnvSpec:
    files, entries = [], []
    packages, platform_name, on_platforms = _packages(env, platform)
    for package in packages:
        if isinstance(package, PypiLockedPackage):
            entries.append(_entry(package, env.file.parent))
        elif isinstance(package, CondaLockedBinaryPackage):
            record = package.repo_data_record()
            check_url(record.url, platform, str(env.file))
            sha256, md5 = (each.hex() if each else None for each in (record.sha256, record.md5))
            files.append(CondaFile(record.url, sha256, md5, record.size or 0))
        else:
            raise InputError(
                f"{env.file}: {package.name} is a conda package that pixi builds from source. "
                "gpuprov takes conda packages only from channels."
            )
    data = pylock.usable({"lock-version": "1.0", "created-by": "pixi", "packages": entries}, env)
    lock = ForeignLock("run `pixi lock`", conda=tuple(files), pylock=data)
    conda = conda_names(files, env.file)
    pip = [entry["name"] for entry in data["packages"] if "directory" not in entry]
    pixi = _manifest(env, platform, platform_name)
    variables, notes = pixi.activation() if pixi else ({}, [])
    asked = _asked_for(pixi) if pixi else {*conda, *pip}
    return EnvSpec(
        channels=channels_of(files),
        conda=pylock.worth_naming(name for name in conda if name in asked),
        pip=pylock.worth_naming(name for name in pip if name in asked),
        pip_options=tuple(pypi_settings(pixi).options(env.file.parent)) if pixi else (),
        variables=variables,
        project=Project(
            lock=lock, files=(pixi.path,) if pixi else (), notes=(*on_platforms, *notes)
        ),
    )


def _packages(env: Env, platform: str) -> tuple[list[rattler.LockedPackage], str, list[str]]:
    """With the name of their platform, and any note on that choice."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as plain:
        plain.write(read_text(env.file, MAX_LOCK_BYTES))
        plain.flush()
        try:
            environments = dict(rattler.LockFile.from_path(Path(plain.name)).environments())
        except ParseCondaLockError as error:
            raise InputError(f"{env.file}: not a valid pixi.lock: {error}") from None
    [name] = chosen(env.file, "environment", [env.environment or DEFAULT], sorted(environments))
    listed = [each for each in environments[name].platforms() if str(each.subdir) == platform]
    listed.sort(key=lambda each: ("__cuda" not in str(each.virtual_packages), each.name))
    platforms = {each.name: each for each in listed}
    best, notes = chosen_platform(env, platform, list(platforms))
    packages = environments[name].packages(platforms[best]) or []
    return sorted(packages, key=lambda package: package.name), best, notes


def _entry(package: PypiLockedPackage, folder: Path) -> Entry:
    entry: Entry = {"name": canonicalize_name(package.name)}
    location = package.location
    if location.startswith("git+"):
        url = urlsplit(location.removeprefix("git+"))
        vcs = {"type": "git", "url": url._replace(query="", fragment="").geturl()}
        inner = {key: value for key, value in parse_qsl(url.query) if key == "subdirectory"}
        return entry | {"vcs": vcs | inner | {"commit-id": url.fragment}}
    is_url = "://" in location
    if not is_url and not (folder / location).is_file():
        return entry | {"directory": {"path": location}}
    sha256 = None
    with suppress(AttributeError):  # py-rattler wraps even the absence of hashes.
        sha256 = package.hashes.sha256 if package.hashes else None
    file: Entry = {"hashes": {"sha256": sha256.hex()} if sha256 else {}}
    file["url" if is_url else "path"] = location.removeprefix("direct+")
    entry["version"] = package.version
    if not is_url or location.startswith("direct+"):
        return entry | {"archive": file}
    return entry | ({"wheels": [file]} if ".whl" in location else {"sdist": file})


def _manifest(env: Env, platform: str, platform_name: str) -> PixiEnvironment | None:
    for path in map(env.file.with_name, ("pixi.toml", "pyproject.toml")):
        if path.is_file() and is_manifest(path, read_toml(path)):
            pixi = PixiEnvironment.read(path, env.environment, platform)
            return replace(pixi, platform_name=platform_name)
    return None


def _asked_for(pixi: PixiEnvironment) -> set[str]:
    names = {name.lower() for key in CONDA_TABLES for name, _ in pixi.merged(key)}
    texts = [name for name, _ in pixi.merged("pypi_dependencies")]
    if (project := pixi.pyproject) and project.data.project:
        texts += project.data.project.dependencies
        for feature in pixi.python_features:
            texts += project.data.project.optional_dependencies.get(feature, ())
            texts += project.group(feature)
    return names | {canonicalize_name(requirement_name(text) or "") for text in texts}
