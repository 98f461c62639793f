"""Known problems of particular releases that no binary shows, from limits.toml and pypi.toml."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from packaging.requirements import Requirement

from gpuprov.compatibility.contents import EnvContents
from gpuprov.compatibility.nvidia import Machine
from gpuprov.compatibility.packages import PIP, Package, satisfies
from gpuprov.compatibility.verdicts import Hold, Result
from gpuprov.hardware.tables import table
from gpuprov.hardware.toolkits import capability
from gpuprov.hardware.versions import older, version_key

Row = Mapping[str, Any]

_GPU_KEYS = {"gpu_from", "gpu_below", "gpus_from", "driver_below", "toolkit", "own_cuda_only"}


def judge_limits(contents: EnvContents, machine: Machine) -> Iterator[Result]:
    frameworks = {name: Package(name, b.version, b.origin) for name, b in contents.builds.items()}
    for name, package in {**contents.packages, **frameworks}.items():
        for row in (row for row in table("limits")["limits"] if row["package"] == name):
            if _matches_env(row, package, contents) and _matches_machine(row, contents, machine):
                yield _result(row, package, contents)
    if (torch := contents.packages.get("torch")) and torch.version and not contents.lock:
        yield from _mismatched_add_ons(torch.version.partition("+")[0], contents)


def _mismatched_add_ons(torch: str, contents: EnvContents) -> Iterator[Result]:
    """No solver would accept these pins."""
    for name, package in contents.packages.items():
        own = (package.version or "").partition("+")[0]
        wanted = torch_of(name).get(own) if package.origin == PIP else None
        if wanted and not f"{wanted}.".startswith(f"{torch}."):
            fitting = release_for_torch(name, torch, own)
            pin = f"{name}=={fitting}" if fitting else f"torch=={wanted}"
            reason = f"{package} was built for torch {wanted}, not {torch}."
            yield Result("fails", reason, edit=f"Use {pin}.")


def torch_of(package: str) -> dict[str, str]:
    """Each release of a package, such as torchvision, that pins one version of torch: its pin."""
    rows: dict[str, str] = table("pypi")["torch_pins"].get(package, {})
    return {release: pin for pin in rows if pin != "none" for release in rows[pin].split()}


def release_for_torch(package: str, torch: str, preferred: str) -> str | None:
    """A release that pins this torch: the preferred one if it does, or else the newest."""
    fitting = [release for release, pin in torch_of(package).items() if pin == torch]
    return preferred if preferred in fitting else max(fitting, key=version_key, default=None)


def _matches_env(row: Row, package: Package, contents: EnvContents) -> bool:
    if "beside" in row:
        other = Requirement(row["beside"])
        if not satisfies(contents.packages.get(other.name), str(other.specifier)):
            return False
    cuda = contents.cuda_of(package.name)
    return (
        satisfies(package, row.get("versions", ""))
        and row.get("origin", package.origin) == package.origin
        and ("cuda" not in row or satisfies(Package("cuda", cuda, ""), row["cuda"]))
        and row.get("unless_set") not in contents.toolchain.variables
    )


def _matches_machine(row: Row, contents: EnvContents, machine: Machine) -> bool:
    if _GPU_KEYS.isdisjoint(row):
        return True
    gpus = [capability(gpu) for gpu in machine.gpus if gpu.startswith("sm_")]
    lowest = capability(row.get("gpu_from", "sm_0"))
    beyond = capability(row.get("gpu_below", "sm_999"))
    driver, toolkit = machine.target.driver, contents.toolchain.loaded("cuda")
    offered = machine.libraries.release_of("cuda") or machine.libraries.has_env_folder()
    return (
        any(lowest <= gpu < beyond for gpu in gpus)
        and machine.gpu_count >= row.get("gpus_from", 0)
        and ("driver_below" not in row or older(driver, row["driver_below"]))
        and ("toolkit" not in row or satisfies(Package("cuda", toolkit, ""), row["toolkit"]))
        and not ("own_cuda_only" in row and offered)
        and not ("driver_below" in row and machine.compat)
    )


def _result(row: Row, package: Package, contents: EnvContents) -> Result:
    result, hold = Result(row["verdict"], f"{package} {row['reason']}."), Hold(package.name)
    if "use" in row:
        use = Requirement(row["use"])
        hold = Hold(use.name, str(use.specifier))
        edit = f"Use {contents.as_written(use.name)}{row['use'].removeprefix(use.name)}."
        result = replace(result, edit=edit)
    elif "driver_below" in row:
        result = replace(result, fix=f"Upgrade the driver to {row['driver_below']} or newer.")
        hold = Hold.older_than(package.name, package.version)
    if contents.is_optional(package.name):
        result = Result("degraded", result.reason, result.fix)
        hold = hold if "driver_below" in row else Hold(package.name)
    return result.blaming(hold)
