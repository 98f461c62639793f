import click

from gpuprov.cli.arguments import site_argument
from gpuprov.envs.locking import staleness
from gpuprov.envs.spec import read_env_file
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
        platform = next(iter(classes.values())).declared.platform or "linux-64"
        for name, env in site.envs_on(arch).items():
            try:
                if not env.file.is_file():
                    place = site.place("envs", name, "file")
                    raise InputError(f"{place}: no such file: {env.file}")
                spec = read_env_file(env.file, platform)
            except InputError as error:
                problems.append(str(error))
                continue
            lines.append(f"  {name}_{arch}: {len(spec.conda)} from conda, {len(spec.pip)} from pip")
            if "defaults" in spec.channels:
                lines[-1] += f"; {', '.join(site.conda.channels)} takes the place of defaults"
            if cause := staleness(site, name, arch):
                lines.append(f"    {cause} Run `gpuprov lock`.")
    if problems:
        raise InputError(*dict.fromkeys(problems))
    click.echo(redact("\n".join([*lines, f"Site {site.name} is valid."])))
