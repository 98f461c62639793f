"""Installing the base conda: from conda-forge's packages, or with an installer."""

from pathlib import Path

from gpuprov.envs.digest import digest
from gpuprov.envs.downloads import Artifact, file_name
from gpuprov.envs.root_locks import RootRequest
from gpuprov.errors import InputError
from gpuprov.hardware.cpu import family
from gpuprov.resources import Node
from gpuprov.resources.root.agent_client import AgentClient
from gpuprov.resources.root.bootstrap import locked_packages
from gpuprov.resources.root.delivery import cached_path, deliver
from gpuprov.resources.root.scripts import root_script
from gpuprov.site import RootSettings
from gpuprov.site.conda import Conda

_INSTALLER_URLS = {
    "miniconda": "https://repo.anaconda.com/miniconda/Miniconda3-{version}-Linux-{machine}.sh",
    "miniforge": "https://github.com/conda-forge/miniforge/releases/download/"
    "{version}/Miniforge3-{version}-Linux-{machine}.sh",
}


def conda_recipe(conda: Conda) -> str:
    """Names a base installation. A new mirror or channel is no reason to install it again."""
    checksums = conda.sha256.values() if isinstance(conda.sha256, dict) else [conda.sha256]
    pins = f" {digest(sorted(map(str, checksums)))}" if conda.uses_installer else ""
    return f"{conda.distribution}-{conda.version or 'any'}{pins}"


def install_conda(node: Node, site: RootSettings) -> None:
    agent = AgentClient(node, site)
    if site.conda.uses_installer:
        installer = _installer(site, agent.cpu)
        deliver(node, site, [installer], verify=True)
        variables = {"installer": cached_path(site, installer)}
    else:
        packages = locked_packages(node, RootRequest.base(site, agent.cpu, agent.system.glibc))
        variables = {"installer": "", **agent.fetch_for_mamba(packages, agent.cpu)}
    scripts = "lock", "damage", "mamba", Path(__file__).with_name("install.sh")
    recipe = conda_recipe(site.conda)
    for line in node.run(root_script(site.root, *scripts, recipe=recipe, **variables)):
        node.log(f"installed {line}")


def _installer(site: RootSettings, cpu: str) -> Artifact:
    conda, machine = site.conda, family(cpu)
    checksums: dict[str, str] = {}
    checksums.update(conda.sha256.items() if isinstance(conda.sha256, dict) else ())
    sha256 = conda.sha256 if isinstance(conda.sha256, str) else checksums.get(machine)
    if not sha256:
        raise InputError(f"{site.place('conda', 'sha256')}: there is no sha256 for {machine}")
    origin = str(conda.file or conda.url or _INSTALLER_URLS[conda.distribution])
    origin = origin.replace("{version}", conda.version or "").replace("{machine}", machine)
    # An installer refuses to run under a name that does not end in .sh.
    name = file_name(origin).removesuffix(".sh") + ".sh"
    return Artifact(name, sha256, lambda: Path(origin) if conda.file else origin)
