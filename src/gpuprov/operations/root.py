"""The root folder, and the small files in it."""

import base64
import shlex

from gpuprov import node
from gpuprov.checks.installed import check_files, check_root
from gpuprov.connectors.shell import Shell
from gpuprov.envs.site_files import Files
from gpuprov.errors import GpuprovError
from gpuprov.facts.observe import observe
from gpuprov.node.layout import FORMAT
from gpuprov.operations.scope import Scope
from gpuprov.operations.step import Commands, Step
from gpuprov.resources.root.probe import Installed, installed_section, parse_installed
from gpuprov.site import RootSettings


def root_script(site: RootSettings, *names: str, **variables: object) -> str:
    """Scripts of node/install, set up to change the site's root."""
    paths = [f"install/{name}.sh" for name in ("root", *names)]
    return node.script(*paths, root=site.root, **variables)


def read_root(scope: Scope) -> Installed:
    """Raises an error if the root is not gpuprov's to change."""
    section = installed_section(scope.site.root)
    installed = parse_installed(observe(scope.host, [section])[section.name])
    finding = check_root(scope.host.name, scope.site, installed)
    if finding and not finding.mendable:
        raise GpuprovError(f"{finding.actual}. {finding.fix}")
    return installed


def root_steps(scope: Scope) -> Commands:
    site = scope.site
    if check_root(scope.host.name, site, read_root(scope)):
        script = root_script(site, "claim", group=site.group or "", format=FORMAT)
        yield Step(
            f"set up {site.root}", lambda shell: shell.run(script), [installed_section(site.root)]
        )


def file_steps(scope: Scope, wanted: Files) -> Commands:
    site = scope.site
    findings = list(check_files(scope.host.name, wanted, read_root(scope)))

    def write(shell: Shell) -> None:
        files = {finding.check: wanted[finding.check] for finding in findings}
        calls = [
            f"put {shlex.quote(path)} {file.mode} {base64.b64encode(file.text.encode()).decode()}"
            for path, file in files.items()
        ]
        shell.run("\n".join([root_script(site, "put"), *calls]))

    if findings:
        description = "\n".join(f"write {site.root}/{f.check} ({f.actual})" for f in findings)
        yield Step(description, write, [installed_section(site.root)])
