"""Requirements files and pyproject.toml: pip's packages alone, on a Python from conda."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from gpuprov.envs.project import Project, UvSettings
from gpuprov.envs.projects.choices import PYTHON_VERSION, chosen, python_limits
from gpuprov.envs.projects.gathering import Gathered
from gpuprov.envs.projects.pyproject import Pyproject
from gpuprov.envs.projects.toml import read_toml, table
from gpuprov.envs.projects.uv_tables import Uv
from gpuprov.envs.requirements import PipList, checked_requirement
from gpuprov.envs.spec import EnvSpec
from gpuprov.errors import InputError
from gpuprov.site.envs import Env

UV_TOML = "uv.toml"


def read_requirements(env: Env, platform: str) -> EnvSpec:
    lines, gathered = PipList(is_hashed=True), Gathered(env, platform)
    lines.include(env.file, str(env.file))
    if not lines.requirements:  # as a failed export leaves it
        raise InputError(f"{env.file}: it lists no packages")
    for line in lines.requirements:
        gathered.add_line(line, env.file)
    spec = gathered_spec(gathered, Uv(), env.file.parent, lines.files)
    assert spec.project
    return replace(
        spec,
        pip_options=(*lines.options, *spec.pip_options),
        pip_constraints=tuple(lines.constraints),
        project=replace(spec.project, hashes=lines.hashes),
    )


def read_pyproject(env: Env, platform: str) -> EnvSpec:
    gathered = Gathered(env, platform)
    project = gathered.read(env.file)
    if not (project.name or project.groups or project.uv.workspace is not None):
        raise InputError(
            f"{env.file}: it has no [project] table, so it does not list its dependencies in the "
            "standard way. Name the project's requirements.txt, or export one."
        )
    extras = chosen(env.file, "extra", env.extras, project.extras)
    asked = project.default_groups if env.groups is None else env.groups
    groups = chosen(env.file, "group", asked, project.groups)
    gathered.add_project(project, extras, groups, install=project.is_package)
    if not project.name and project.uv.workspace is not None:
        for folder in project.members.values():
            gathered.add_folder(folder, (), "", env.file)
    root = project.workspace
    notes = lock_beside(root.path.with_name("uv.lock"))
    files = [root.path, root.path.with_name(UV_TOML)]
    return gathered_spec(gathered, uv_settings(root), root.path.parent, files, notes)


def uv_settings(project: Pyproject) -> Uv:
    path = project.path.with_name(UV_TOML)
    if not path.is_file():
        return project.uv
    given = table(Uv, read_toml(path), path)
    return project.uv.model_copy(update={k: getattr(given, k) for k in given.model_fields_set})


def lock_beside(path: Path) -> list[str]:
    return [f"{path} is not used. Name it instead, to install exactly that."] * path.is_file()


def gathered_spec(
    gathered: Gathered, uv: Uv, folder: Path, files: Sequence[Path], notes: Sequence[str] = ()
) -> EnvSpec:
    """`folder` is the one that paths in `uv` are relative to."""
    env = gathered.env
    for text in uv.constraint_dependencies:
        checked_requirement(text, str(env.file))
    for text in uv.override_dependencies:
        name = canonicalize_name(checked_requirement(text, str(env.file)).name)
        if name in gathered.sources:  # `uv pip compile` would drop the source without a word.
            raise InputError(
                f"{env.file}: {name} has both an override and a source of its own, which only the "
                "project's own tool can combine. Lock the project with it, and name the lock."
            )
    metadata = (m.model_dump(by_alias=True, exclude_none=True) for m in uv.dependency_metadata)
    settings = UvSettings(
        sources=gathered.sources,
        indexes=tuple(gathered.indexes.values()),
        overrides=uv.override_dependencies,
        excludes=uv.exclude_dependencies,
        metadata=tuple(metadata),
    )
    project = Project(
        python=python_limits(env, gathered.pythons),
        folders=tuple(dict.fromkeys(gathered.folders)),
        uv=settings,
        files=(*files, *gathered.files, env.file.with_name(PYTHON_VERSION)),
        notes=tuple(notes),
    )
    return EnvSpec(
        pip=tuple(dict.fromkeys(gathered.pip)),
        pip_options=(*uv.options(folder), *(f"--only-binary={name}" for name in gathered.archives)),
        pip_constraints=uv.constraint_dependencies,
        project=project,
    )
