"""Environments: deciding which need building."""

from collections.abc import Mapping
from typing import Any

from pyinfra.api import operation

from gpuprov.checks.installed import check_env
from gpuprov.envs.locking import request_for, valid_lock
from gpuprov.envs.site_files import activation_files
from gpuprov.errors import GpuprovError
from gpuprov.facts.observe import observe
from gpuprov.operations import profiles
from gpuprov.operations.root import file_steps, read_root, root_steps
from gpuprov.operations.scope import Scope, standalone
from gpuprov.operations.step import Commands, Failure, Step, failing_alone, warn_once
from gpuprov.resources.envs.builds import Build, run_builds
from gpuprov.resources.envs.placement import usable_nodes
from gpuprov.resources.envs.planning import Planner
from gpuprov.resources.envs.refusal import refuse_incompatible
from gpuprov.resources.root.probe import PublishedEnv, edits_section, installed_section, parse_edits


@operation()
@failing_alone
def built(
    root: str,
    env: str,
    file: str,
    arch: str = "default",
    modules: list[str] | None = None,
    scheduler: dict[str, Any] | None = None,
    network: dict[str, Any] | None = None,
    **settings: Any,
) -> Commands:
    """Lock an env for this host's hardware, build it here, and publish it as ROOT/envs/ENV_ARCH.

    + root: a new or empty folder, or one that gpuprov has used
    + env: its name
    + file: an environment.yml. Its lock is kept in `locks/`, under the working directory.
    + arch: the name of this host's kind of hardware
    + modules: loaded before the env
    + scheduler: the keys of the site file's `scheduler`, to build in a job on this host
    + network: the keys of the site file's `network`
    + settings: the other keys of an env in the site file, such as `sources` and `checks`

    **Example:**

    .. code:: python

        envs.built(root="/shared/gpuprov", env="train", file="train.yml", arch="rome")
    """
    scope = standalone(
        root,
        arch,
        scheduler=scheduler,
        network=network,
        profiles=modules and {env: {"modules": modules}},
        envs={env: {"file": file, "profile": env if modules else None, **settings}},
    )
    yield from root_steps(scope)
    yield from env_steps(scope)


@operation()
@failing_alone
def activation(root: str, envs: list[str], archs: Mapping[str, Any] | None = None) -> Commands:
    """Install ROOT/bin/activate_gpu_env, and a modulefile for each env.

    + root: the root of `built`
    + envs: their names, the default first
    + archs: the nodes of each architecture, where there are several

    **Example:**

    .. code:: python

        envs.activation(root="/shared/gpuprov", envs=["train"], archs={"rome": "gpu[11-20]"})
    """
    classes = {arch: {"nodes": nodes} for arch, nodes in (archs or {}).items()}
    keys: dict[str, Any] = {"compute": classes, "shared_root": True} if classes else {}
    scope = standalone(root, envs={name: {"file": name} for name in envs}, **keys)
    yield from root_steps(scope)
    yield from file_steps(scope, activation_files(scope.site, scope.archs, envs))


def env_steps(scope: Scope) -> Commands:
    """One step for all builds, so that they run side by side and none stops another."""
    site = scope.site
    published = read_root(scope).envs
    sections = [installed_section(site.root), edits_section(site.root)]
    search = observe(scope.host, sections)["edits"]
    if search.status == "timeout":
        warn_once(scope.host, "the envs were not searched whole for edits. Raise probe_timeout.")
    edits = parse_edits(search)
    builds, problems = [], []
    for arch in scope.archs:
        for name in site.envs_on(arch):
            label = f"{name}_{arch}"
            try:
                if build := _due(scope, name, arch, published.get(label), edits.get(label, [])):
                    builds.append(build)
            except GpuprovError as error:
                problems.append(f"{label}: {error}")
    if builds:
        lines = [f"build {build.request.label} ({build.why})" for build in builds]
        description = "\n".join([*lines, *(f"fail: {problem}" for problem in problems)])
        yield Step(description, lambda shell: run_builds(shell, scope, builds, problems), sections)
    elif problems:
        yield Failure("\n".join(problems))


def _due(
    scope: Scope, name: str, arch: str, published: PublishedEnv | None, edits: list[str]
) -> Build | None:
    site, label = scope.site, f"{name}_{arch}"
    if not scope.includes(arch):
        return None
    witness, profile_name = scope.witness(arch), site.envs_on(arch)[name].profile
    profile = profiles.load(witness, site, profile_name, arch) if witness and profile_name else None
    if profile_name and not witness:
        warn_once(
            scope.host, f"{label}: its modules are unchecked, as no {arch} node is in this run"
        )
    if profile and profile.problem:
        raise GpuprovError(f"profile {profile_name}: {profile.problem}")
    request = request_for(site, name, arch, scope.hardware)
    lock = valid_lock(request)
    spec = Planner(request, lock).spec if lock else None
    finding = check_env(scope.host.name, label, spec, published, profile, edits)
    # What the last build found in a module says nothing of the one that replaces it.
    judge_by_tables = not (finding and published and request.env.from_module)
    if judge_by_tables:
        refuse_incompatible(scope, request)
    if finding and not finding.mendable:
        warn_once(scope.host, f"{label} is {finding.actual}. {finding.fix}")
    if not (finding and finding.mendable):
        return None
    nodes = usable_nodes(scope, arch)
    if not nodes:
        warn_once(scope.host, f"{label} is {finding.actual}, and skipped: its nodes are all down")
        return None
    tampered = published.generation if published and edits else None
    stamp = profile.stamp if profile else None
    return Build(request, finding.actual, nodes, stamp, tampered, judge_by_tables)
