"""What must hold between the parts of a site file."""

from collections.abc import Iterator

from gpuprov.errors import did_you_mean
from gpuprov.hardware.cpu import lowest_cpu
from gpuprov.site.drivers import declared_cards, install_problems
from gpuprov.site.envs import EnvSettings
from gpuprov.site.filesystems import is_within
from gpuprov.site.model import Site
from gpuprov.site.nodes import fold
from gpuprov.site.software import Software
from gpuprov.site.yamlfile import Location

RESERVED_GROUPS = ("all", "login", "compute", "storage", "override_data", "names_data", "self")

Problems = Iterator[tuple[Location, str]]


def inconsistencies(site: Site) -> Problems:
    yield from software_inconsistencies(site)
    yield from _account_problems(site)
    yield from _install_problems(site)
    yield from _scheduler_problems(site)
    for name, profile in site.profiles.items():
        for arch in profile.arch:
            yield from _unknown_arch(site, arch, ("profiles", name, "arch", arch))
    for index, accepted in enumerate(site.accepted):
        if unknown := set(accepted.nodes or ()).difference(site.nodes, site.compute):
            yield ("accepted", index, "nodes"), f"the site has no node or class {fold(unknown)}"
    if site.scheduler and not site.is_shared:
        yield ("shared_root",), "builds in Slurm jobs need a root that all nodes share"
    if site.connection.via == "slurm" and not (site.scheduler and site.login):
        yield ("connection", "via"), 'srun needs a "scheduler" and a "login" node to run on'


def software_inconsistencies(site: Software) -> Problems:
    yield from _class_problems(site)
    yield from _arch_problems(site)
    yield from _env_problems(site)


def _class_problems(site: Software) -> Problems:
    for name, spec in site.compute.items():
        at = ("compute", name)
        for word in {name, site.arch_of(name)} & set(RESERVED_GROUPS):
            yield at, f'"{word}" is reserved. Give the class or arch another name.'
        if spec.arch is None and "_" in name:
            yield at, f'class {name} needs an "arch", because an arch holds no _'
        if name in site.archs and set(site.nodes_of(name)) != set(spec.nodes):
            yield at, f'"{name}" names both a class and an arch, with different nodes'
        if twice := [node for node in spec.nodes if site.class_of[node] != name]:
            yield (*at, "nodes"), f"{fold(twice)} is in both {name} and {site.class_of[twice[0]]}"


def _arch_problems(site: Software) -> Problems:
    for arch, classes in site.archs.items():
        at = ("compute", list(classes)[-1], "arch")
        cure = "Give them different archs."
        if len({spec.gpu.vendor for spec in classes.values() if spec.gpu} - {None}) > 1:
            yield at, f"arch {arch} has both NVIDIA and AMD GPUs. {cure}"
        cpus = sorted({spec.cpu for spec in classes.values() if spec.cpu})
        if cpus and not lowest_cpu(cpus):
            yield at, f"arch {arch} has CPUs that cannot run one build: {', '.join(cpus)}. {cure}"


def _env_problems(site: Software) -> Problems:
    for name, env in site.envs.items():
        for arch in env.only:
            yield from _unknown_arch(site, arch, ("envs", name, "only"))
        yield from _unknown_profile(site, env, ("envs", name, "profile"))
        for arch, changes in env.arch.items():
            yield from _unknown_arch(site, arch, ("envs", name, "arch", arch))
            yield from _unknown_profile(site, changes, ("envs", name, "arch", arch, "profile"))
        variants = [site.env_on(name, arch) for arch in site.archs]
        if any(variant and variant.from_module and not variant.profile for variant in variants):
            yield ("envs", name, "from_module"), f"env {name} needs a profile to load that module"


def _install_problems(site: Site) -> Problems:
    for name, spec in site.compute.items():
        if not spec.install:
            continue
        at = ("compute", name, "install")
        if "compute" not in site.system.sudo:
            yield at, '"install" needs root. Allow it with "system: {sudo: true}".'
        if site.connection.via == "slurm":
            yield at, '"install" needs ssh to the nodes, since srun cannot reach a drained one.'
        for problem in install_problems(spec, declared_cards(spec), site.hardware):
            yield at, f"class {name}: {problem}"
    include = site.scheduler.include if site.scheduler else None
    if include and include.node and include.node not in site.nodes:
        hint = did_you_mean(include.node, site.nodes)
        yield ("scheduler", "include", "node"), f"the site has no node {include.node}.{hint}"
    if include and not (include.node or site.login):
        yield ("scheduler", "include"), 'there is no login node to write them on. Name a "node".'
    if include and include.slurm_conf == include.gres_conf:
        yield ("scheduler", "include"), "slurm_conf and gres_conf must be two files"


def _scheduler_problems(site: Site) -> Problems:
    if not (scheduler := site.scheduler):
        return
    for key, defaults in {"jobs": site.jobs, "sshd": site.sshd}.items():
        if defaults.memory and not scheduler.request_memory:
            yield (key, "memory"), 'no job may ask for it, since "request_memory" is false'
    for name, spec in site.compute.items():
        if spec.gpu and not spec.gpu.count and scheduler.gpu_request == "none":
            yield (
                ("compute", name, "gpu"),
                'it needs a "count", since Slurm does not count the GPUs',
            )


def _account_problems(site: Site) -> Problems:
    ids = {("users", name, "uid"): user.uid for name, user in site.users.items()}
    ids |= {("groups", name, "gid"): group.gid for name, group in site.groups.items()}
    holders: dict[tuple[str, int], str] = {}
    for (kind, name, key), number in ids.items():
        if number and (holder := holders.setdefault((key, number), name)) != name:
            yield (kind, name, key), f"{holder} and {name} both have {key} {number}"
    for path, filesystem in site.filesystems.items():
        at = ("filesystems", path)
        if others := set(filesystem.nodes or ()) - set(site.nodes):
            yield (*at, "nodes"), f"the site has no node {fold(others)}"
        if server := filesystem.server:
            if server.node not in site.nodes:
                hint = did_you_mean(server.node, site.nodes)
                yield (*at, "server"), f"the site has no node {server.node}.{hint}"
            if server.mount and not is_within(server.path or path, server.mount):
                yield (*at, "server"), f"{server.path or path} is not under {server.mount}"


def _unknown_arch(site: Software, arch: str, at: Location) -> Problems:
    if arch not in site.archs:
        yield at, f'no class has the arch "{arch}".{did_you_mean(arch, site.archs)}'


def _unknown_profile(site: Software, env: EnvSettings, at: Location) -> Problems:
    if env.profile and env.profile not in site.profiles:
        yield at, f'there is no profile "{env.profile}".{did_you_mean(env.profile, site.profiles)}'
