"""Building a user's own env from the login node, by the deploy's own code."""

from collections.abc import Sequence
from pathlib import Path

from pyinfra.api.host import Host

from gpuprov.connectors.shell import Shell
from gpuprov.envs.locking import request_for, valid_lock
from gpuprov.errors import GpuprovError
from gpuprov.node.agent import records
from gpuprov.node.layout import FORMAT, EnvPaths
from gpuprov.operations.root import root_script
from gpuprov.operations.scope import Scope
from gpuprov.resources.envs.builds import Build, run_builds
from gpuprov.resources.envs.planning import Planner
from gpuprov.resources.envs.refusal import refuse_incompatible
from gpuprov.site import Site
from gpuprov.solving import choose
from gpuprov.workflows import personal


class _UsersScope(Scope):
    """A user reaches no other node, except by a job."""

    def hosts(self, nodes: Sequence[str]) -> list[Host]:
        return [] if self.site.scheduler else [self.host]

    def witness(self, arch: str) -> Host | None:
        return None


def build_own(shell: Shell, site: Site, own: Site, arch: str, with_conda: bool) -> None:
    """`own` is the `personal_site` of `site`."""
    [name], scope = own.envs, _UsersScope(own, shell.host)
    conda = f"{site.conda.prefix or f'{site.root}/conda'}/bin/conda" if with_conda else ""
    if conda and not Path(conda).exists():
        raise GpuprovError(f"there is no {conda}. Leave out the last argument.")
    # Made first, since a site's own is writable by all.
    Path(own.root, "cache", "users").mkdir(parents=True, exist_ok=True)
    shell.run(root_script(own, "claim", group="", format=FORMAT))
    model = EnvPaths(Path(site.root), f"{personal.model_for(site, name, arch)}_{arch}")
    personal.start_from(model, own, name, arch)
    request = request_for(own, name, arch, scope.hardware)
    if not valid_lock(request):
        shell.log(f"{request.label}: solving")
    # Reading the binaries would put a second copy of the site's downloads in the user's quota.
    lock = choose(request, scope.hardware, None, may_move=False).lock
    refuse_incompatible(scope, request)
    personal.borrow(site, own, Planner(request, lock).artifacts)
    # Once the site's env has followed a change of its modules, so does this one.
    stamp = records.read(model.link / ".gpuprov" / "generation.json").get("module_stamp")
    nodes = list(site.nodes_of(arch))
    build = Build(request, "asked for", nodes, stamp, None, False, conda, reads_binaries=False)
    run_builds(shell, scope, [build], [])
