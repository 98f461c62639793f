import click

from gpuprov.cli.arguments import site_argument
from gpuprov.envs.locking import staleness
from gpuprov.envs.projects import read_spec
from gpuprov.envs.spec import EnvSpec
from gpuprov.errors import InputError, redact
from gpuprov.site import Site
from gpuprov.site.nodes import fold
from gpuprov.site.root_length import refuse_long_root


@click.command("validate")
@site_argument
def command(site: Site) -> None:
    """Read a site and its env files, contacting nothing."""
    refuse_long_root(site)
    lines, problems = [], []
    for arch, classes in site.archs.items():
        lines.append(f"{arch}: {fold(site.nodes_of(arch))} ({', '.join(classes)})")
        for name, env in site.envs_on(arch).items():
            try:
                if not env.file.is_file():
                    place = site.place("envs", name, "file")
                    raise InputError(f"{place}: no such file: {env.file}")
                spec = read_spec(env, site.platform_of(arch))
            except InputError as error:
                problems.append(str(error))
                continue
            lines.append(f"  {name}_{arch}: {_summary(spec)}")
            if "defaults" in spec.channels:
                lines[-1] += f"; {', '.join(site.conda.channels)} takes the place of defaults"
            lines += [f"    {note}" for note in spec.notes]
            if cause := staleness(site, name, arch):
                lines.append(f"    {cause} Run `gpuprov lock`.")
    if problems:
        raise InputError(*dict.fromkeys(problems))
    click.echo(redact("\n".join([*lines, f"Site {site.name} is valid."])))


def _summary(spec: EnvSpec) -> str:
    conda, pip = len(spec.conda), len(spec.pip) + len(spec.project.folders if spec.project else ())
    if lock := spec.foreign_lock:
        conda = len(lock.conda)
        pip = len({entry["name"] for entry in (lock.pylock or {}).get("packages", ())})
    return f"{conda} from conda, {pip} from pip{', as locked' if lock else ''}"
