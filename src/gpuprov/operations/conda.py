"""The base conda installation."""

import shlex
from typing import Any

from pyinfra.api import operation

from gpuprov import node
from gpuprov.checks.installed import check_conda
from gpuprov.connectors.shell import Shell
from gpuprov.envs.site_files import condarc
from gpuprov.facts.observe import observe
from gpuprov.operations.root import file_steps, read_root, root_script, root_steps
from gpuprov.operations.scope import Scope, standalone
from gpuprov.operations.step import Commands, Failure, Step, failing_alone
from gpuprov.probe.frame import Section
from gpuprov.resources.conda.probe import conda_section, parse_conda
from gpuprov.resources.root import bootstrap
from gpuprov.resources.root.agent_client import AgentClient
from gpuprov.resources.root.delivery import cached_path, deliver
from gpuprov.resources.root.probe import installed_section
from gpuprov.site import Site

_BASHRC = Section("bashrc", """grep -as '# gpuprov$' "$HOME/.bashrc" || :""")


@operation()
@failing_alone
def installed(root: str, network: dict[str, Any] | None = None, **settings: Any) -> Commands:
    """Install conda in ROOT/conda. Hosts that share the root install it once between them.

    + root: a new or empty folder, or one that gpuprov has used
    + network: the keys of the site file's `network`
    + settings: the keys of the site file's `conda`, such as `distribution` and `version`

    **Example:**

    .. code:: python

        conda.installed(root="/shared/gpuprov", version="26.7")
    """
    scope = standalone(root, conda=settings, network=network)
    yield from root_steps(scope)
    yield from conda_steps(scope)


def conda_steps(scope: Scope) -> Commands:
    site = scope.site
    prefix = site.conda.prefix or f"{site.root}/conda"
    if site.conda.prefix:
        section = conda_section(prefix)
        if parse_conda(observe(scope.host, [section])[section.name]).status != "ok":
            yield Failure(f"there is no working conda at {prefix}. Correct conda's prefix.")
    elif finding := check_conda(scope.host.name, site, read_root(scope)):
        description = f"install {finding.expected.split()[0]} in {prefix} (now {finding.actual})"
        yield Step(description, lambda shell: _install(shell, site), [installed_section(site.root)])
    yield from file_steps(scope, condarc(site))
    if site.conda.init_shell:
        # Interactive shells alone: anything slow or chatty here breaks scp.
        script = shlex.quote(f"{prefix}/etc/profile.d/conda.sh")
        line = f"case $- in *i*) . {script} ;; esac # gpuprov"
        if observe(scope.host, [_BASHRC])["bashrc"].text.strip() != line:
            edit = node.script("install/bashrc.sh", line=line)
            yield Step("add conda to ~/.bashrc", lambda shell: shell.run(edit), [_BASHRC])


def _install(shell: Shell, site: Site) -> None:
    agent = AgentClient(shell, site)
    if site.conda.uses_installer:
        installer = bootstrap.installer(site, agent.cpu)
        deliver(shell, site, [installer])
        variables = {"installer": cached_path(site, installer)}
    else:
        packages = bootstrap.Bootstrap(site, agent.cpu).base(agent.system.glibc)
        variables = {"installer": "", **agent.fetch_for_mamba(packages, agent.cpu)}
    recipe = bootstrap.conda_recipe(site.conda)
    for line in shell.run(root_script(site, "lock", "mamba", "conda", recipe=recipe, **variables)):
        shell.log(f"installed {line}")
